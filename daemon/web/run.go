package web

import (
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// activity is a run that waits or is under way.
type activity struct {
	queue.Run
	Progress queue.Progress
	// Cancelling is set once someone has asked for that.
	Cancelling bool
	// Unattended is set when no daemon is there to take it.
	Unattended bool
}

func (v *visit) activityOf(run queue.Run) (a activity, err error) {
	ctx := v.request.Context()
	a.Run = run
	if a.Progress, err = queue.ProgressOf(ctx, v.Workspace, run); err != nil {
		return a, err
	}
	_, err = queue.Cancellation(ctx, v.Workspace, run.ID)
	a.Cancelling = err == nil
	daemons, err := queue.Daemons(ctx, v.Workspace, run.Runner)
	a.Unattended = run.Status == queue.Queued && len(daemons) == 0
	return a, err
}

type runPage struct {
	Run queue.Run
	// Activities holds the run until it has ended.
	Activities []activity
}

func (v *visit) run() error {
	id, err := v.id()
	if err != nil {
		return err
	}
	run, err := queue.FindRun(v.request.Context(), v.Workspace, id)
	if err != nil {
		return err
	}
	page := view[runPage]{Template: "run", Title: "Run " + run.ID, Section: "schedules", Page: runPage{Run: run}}
	if !run.Ended() {
		a, err := v.activityOf(run)
		if err != nil {
			return err
		}
		page.Page.Activities, page.Refresh = []activity{a}, busy
	}
	return v.render(page)
}

func (v *visit) backUp() error {
	name := v.request.PathValue("name")
	if _, err := v.Submit(v.request.Context(), queue.Request{Kind: queue.Backup, Schedule: name}); err != nil {
		return err
	}
	return v.redirect("/schedules/" + name)
}

func (v *visit) drill() error {
	r, err := v.Submit(v.request.Context(), queue.Request{Kind: queue.Drill, Drill: v.request.PathValue("name")})
	if err != nil {
		return err
	}
	return v.redirect("/runs/" + r.ID)
}

func (v *visit) cancel() error {
	id, err := v.id()
	if err == nil {
		err = v.Cancel(v.request.Context(), id)
	}
	if err != nil {
		return err
	}
	return v.redirect("/runs/" + id)
}
