// Package status says how every schedule and runner of a workspace stands. It only reads.
package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// State is the one word that sums up a schedule.
type State string

// The states of a schedule. The first three need a person.
const (
	Blocked State = "blocked"
	Failing State = "failing"
	Suspect State = "suspect"
	Running State = "running"
	Paused  State = "paused"
	Waiting State = "waiting"
	OK      State = "ok"
)

// Schedule is how one schedule stands.
type Schedule struct {
	Name    string           `json:"name"`
	Source  string           `json:"source"`
	Runner  string           `json:"runner"`
	State   State            `json:"state"`
	Problem string           `json:"problem,omitzero"`
	Latest  *catalog.Summary `json:"latest"`
	LastRun *queue.Run       `json:"last_run"`
	NextDue *time.Time       `json:"next_due"`
}

// Runner is how one runner stands.
type Runner struct {
	Name string `json:"name"`
	// Hosts has an entry for each running daemon.
	Hosts []string `json:"hosts"`
}

// Report is how a workspace stands.
type Report struct {
	Schedules []Schedule `json:"schedules"`
	Runners   []Runner   `json:"runners"`
	// Problems need a person. Notices may not.
	Problems []string `json:"problems"`
	Notices  []string `json:"notices"`
}

// Read returns a workspace's report.
func Read(ctx context.Context, w store.Workspace) (Report, error) {
	r := Report{[]Schedule{}, []Runner{}, []string{}, []string{}}
	set, err := declared.Load(ctx, w)
	if err != nil {
		return r, err
	}
	if set.Unusable != nil {
		r.Problems = append(r.Problems, set.Unusable.Error())
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return r, err
	}
	for schedule := range set.Schedules.Current() {
		s, err := readSchedule(ctx, w, set, artifacts, schedule)
		if err != nil {
			return r, err
		}
		if r.Schedules = append(r.Schedules, s); s.Problem != "" {
			r.Problems = append(r.Problems, fmt.Sprintf("schedule %q: %s", s.Name, s.Problem))
		}
	}
	err = errors.Join(r.readRunners(ctx, w, set), r.readCopies(ctx, w, artifacts), r.readRestores(ctx, w),
		readProbes(ctx, w, set.Sources, &r), readProbes(ctx, w, set.Destinations, &r))
	return r, err
}

func readSchedule(ctx context.Context, w store.Workspace, set declared.Set, artifacts *catalog.Catalog, schedule spec.Schedule) (Schedule, error) {
	job, jobErr := set.Job(schedule.Name)
	s := Schedule{Name: schedule.Name, Source: schedule.Source, Runner: job.Source.Runner, State: Waiting}
	slot, err := queue.LoadSlot(ctx, w, schedule.Name)
	if errors.Is(err, store.ErrBadRecord) {
		jobErr = err
	} else if err != nil {
		return s, err
	}
	slot = slot.For(job.Record.Created().Revision)
	latest, passedOver, err := artifacts.Latest(ctx, spec.Selector{Schedule: schedule.Name})
	if err != nil {
		return s, err
	}
	if s.LastRun = slot.Last; latest != nil {
		s.Latest, s.State = new(latest.Summary()), OK
	}
	if jobErr == nil && !schedule.IsPaused() {
		s.NextDue = new(queue.Due(job, slot, w.Installation, time.Now()).UTC().Truncate(time.Second))
	}
	suspect := slices.IndexFunc(passedOver, func(a catalog.Artifact) bool { return a.Listed() })
	switch last := slot.Last; {
	case jobErr != nil:
		s.State, s.Problem = Blocked, jobErr.Error()
	case last != nil && (last.Status == queue.Failed || last.Status == queue.Interrupted):
		s.State, s.Problem = Failing, last.Error
	case suspect >= 0:
		a := passedOver[suspect]
		s.State, s.Problem = Suspect, fmt.Sprintf("%s is suspect: %s; if that is as it should be, run: agecask accept %[1]s", a.ID, a.Suspicion())
	case len(passedOver) > 0 && passedOver[0].Proof.Standing != catalog.Proven:
		s.State, s.Problem = Failing, fmt.Sprintf("%s is not proven: %s", passedOver[0].ID, passedOver[0].Proof.Reason)
	case slot.Active != nil:
		s.State = Running
	case schedule.IsPaused():
		s.State = Paused
	}
	return s, nil
}

func (r *Report) readRunners(ctx context.Context, w store.Workspace, set declared.Set) error {
	for runner := range set.Runners.Current() {
		daemons, err := queue.Daemons(ctx, w, runner.Name)
		if err != nil {
			return err
		}
		hosts := []string{}
		for _, lease := range daemons {
			hosts = append(hosts, lease.Host)
		}
		r.Runners = append(r.Runners, Runner{runner.Name, hosts})
		slot, err := queue.LoadSlot(ctx, w, queue.UpkeepSlot(runner.Name))
		if err != nil {
			return err
		}
		if slot.Last != nil && slot.Last.Status == queue.Failed {
			r.Problems = append(r.Problems, fmt.Sprintf("upkeep by runner %q: %s", runner.Name, slot.Last.Error))
		}
	}
	return nil
}

func (r *Report) readCopies(ctx context.Context, w store.Workspace, artifacts *catalog.Catalog) error {
	unsettled, err := catalog.Unsettled(ctx, w)
	for _, id := range unsettled {
		a, getErr := artifacts.Get(ctx, id)
		if getErr != nil && !errors.Is(getErr, catalog.ErrUnknown) {
			r.Problems = append(r.Problems, getErr.Error())
		}
		for _, c := range a.Copies {
			switch c.Status {
			case catalog.Pending, catalog.Damaged, catalog.Missing:
				r.Problems = append(r.Problems, fmt.Sprintf("the copy of %s in destination %q is %s: %s", id, c.Destination, c.Status, c.Reason))
			case catalog.Deleting:
				r.Notices = append(r.Notices, fmt.Sprintf("the copy of %s in destination %q is still to be deleted", id, c.Destination))
			}
		}
	}
	return err
}

func (r *Report) readRestores(ctx context.Context, w store.Workspace) error {
	requests, err := review.Requests(ctx, w)
	for _, request := range requests {
		receipt, _, findErr := review.Find(ctx, w, request.ID)
		if err = errors.Join(err, findErr); findErr == nil && !receipt.Ended() {
			r.Notices = append(r.Notices, fmt.Sprintf("restore %q of %s is %s", request.ID, request.Review.Artifact.ID, receipt.Status))
		}
	}
	return err
}

func readProbes[T spec.Declaration](ctx context.Context, w store.Workspace, records declared.Records[T], r *Report) error {
	for d := range records.Current() {
		probes, err := queue.Probes(ctx, w, d.Kind(), d.DeclaredName(), records[d.DeclaredName()].Revision())
		if err != nil {
			return err
		}
		for _, p := range probes {
			if p.Error != "" {
				r.Notices = append(r.Notices, fmt.Sprintf("%s %q failed its probe by runner %q at %s: %s", p.Kind, p.Name, p.Runner, p.At.Format(time.RFC3339), p.Error))
			}
		}
	}
	return nil
}
