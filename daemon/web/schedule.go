package web

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const maxTroubles, maxActivities = 5, 5

type schedulePage struct {
	Declared   spec.Schedule
	Health     status.Schedule
	Problems   []status.Problem
	Drills     []status.Drill
	Activities []activity
	Plots      []plot
	// Troubles are the latest runs that did not succeed, newest first.
	Troubles []queue.Run
	List     listing
}

func (v *visit) schedule() error {
	ctx, name := v.request.Context(), v.request.PathValue("name")
	set, err := declared.Load(ctx, v.Workspace)
	if err != nil {
		return err
	}
	report, err := status.Read(ctx, v.Workspace)
	if err != nil {
		return err
	}
	if report = report.Of(name); len(report.Schedules) == 0 {
		return declared.Undeclared{Kind: spec.KindSchedule, Name: name}
	}
	job, blocked := set.Job(name)
	page := schedulePage{Declared: job.Schedule, Health: report.Schedules[0], Problems: report.Problems}
	page.Drills = slices.DeleteFunc(report.Drills, func(d status.Drill) bool { return d.Schedule != name })
	if runs := page.Health.Recent; len(runs) > 0 {
		page.Plots = []plot{
			newPlot("Size", runs, func(o queue.Outcome) int64 { return o.Size }, size),
			newPlot("Duration", runs, func(o queue.Outcome) time.Duration { return o.Took }, took),
		}
	}
	if page.Activities, err = v.activities(page.Health); err != nil {
		return err
	}
	if page.Troubles, err = v.troubles(page.Health.Recent); err != nil {
		return err
	}
	var newest []catalog.Artifact
	if page.List, newest, err = v.list(spec.Selector{Schedule: name}); err != nil {
		return err
	}
	if blocked == nil {
		page.List.Verdicts = verdicts(catalog.DecideNewest(job, job.Schedule.Policy(), newest))
	}
	shown := view[schedulePage]{Template: "schedule", Title: name, Section: "schedules", Page: page}
	switch {
	case page.List.Pager.Previous != "": // a later page costs all that comes before it
	case len(page.Activities) > 0:
		shown.Refresh = busy
	default:
		shown.Refresh = calm
	}
	return v.render(shown)
}

// activities are the schedule's run and the first requests that wait for it.
func (v *visit) activities(s status.Schedule) (list []activity, err error) {
	var runs []queue.Run
	if s.Running != nil {
		runs = append(runs, *s.Running)
	}
	requests, err := queue.Requests(v.request.Context(), v.Workspace)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return nil, err
	}
	for _, r := range requests {
		if r.Schedule == s.Name && (s.Running == nil || r.ID != s.Running.ID) && len(runs) < maxActivities {
			runs = append(runs, queue.Run{Request: r, Manual: true, Status: queue.Queued})
		}
	}
	for _, run := range runs {
		a, err := v.activityOf(run)
		if err != nil {
			return nil, err
		}
		list = append(list, a)
	}
	return list, nil
}

func (v *visit) troubles(recent []queue.Outcome) (runs []queue.Run, err error) {
	for _, outcome := range slices.Backward(recent) {
		if outcome.Status == queue.Succeeded || len(runs) == maxTroubles {
			continue
		}
		run, err := queue.FindRun(v.request.Context(), v.Workspace, outcome.Run)
		if err == nil {
			runs = append(runs, run)
		} else if !errors.Is(err, queue.ErrUnknown) && !errors.Is(err, store.ErrBadRecord) { // its record may have expired
			return nil, err
		}
	}
	return runs, nil
}

// verdict is why the copies in some destinations stay. Without reasons, they go.
type verdict struct {
	Destinations []string
	Reasons      string
}

// verdicts joins the decisions on an artifact's copies where they agree.
func verdicts(decisions []catalog.Decision) map[string][]verdict {
	byArtifact := map[string][]verdict{}
	for _, d := range decisions {
		list, reasons := byArtifact[d.Artifact], strings.Join(d.Reasons, ", ")
		if i := slices.IndexFunc(list, func(v verdict) bool { return v.Reasons == reasons }); i >= 0 {
			list[i].Destinations = append(list[i].Destinations, d.Destination)
		} else {
			byArtifact[d.Artifact] = append(list, verdict{[]string{d.Destination}, reasons})
		}
	}
	return byArtifact
}
