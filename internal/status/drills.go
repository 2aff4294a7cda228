package status

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Drill is how one drill stands.
type Drill struct {
	Name        string     `json:"name"`
	Schedule    string     `json:"schedule"`
	State       State      `json:"state"`
	Problem     string     `json:"problem,omitzero"`
	LastRun     *queue.Run `json:"last_run"`
	LastSuccess *queue.Run `json:"last_success"`
	NextDue     *time.Time `json:"next_due"`
	// changesAt is when the clock alone would next make it a problem.
	changesAt time.Time
}

func (r *Report) readDrills(ctx context.Context, w store.Workspace, set declared.Set) error {
	r.Drills = []Drill{}
	for d := range set.Drills.Current() {
		job, jobErr := set.DrillJob(d.Name)
		slot, err := queue.LoadSlot(ctx, w, queue.DrillSlot(d.Name))
		if errors.Is(err, store.ErrBadRecord) {
			jobErr = err
		} else if err != nil {
			return err
		}
		judged := judgeDrill(job, jobErr, slot.For(job.Record.Created().Revision), w.Installation, time.Now())
		if r.Drills = append(r.Drills, judged); judged.Problem != "" {
			r.add(Problem{Event: spec.EventDrill, Kind: spec.KindDrill, Name: d.Name, Drilled: d.Schedule, Message: judged.Problem})
		}
	}
	return nil
}

func judgeDrill(job declared.DrillJob, jobErr error, slot queue.Slot, seed string, now time.Time) Drill {
	declaration := job.Drill
	d := Drill{Name: declaration.Name, Schedule: declaration.Schedule, State: Waiting, LastRun: slot.Last, LastSuccess: slot.LastSuccess}
	since := job.Record.Since(func(earlier spec.Drill) bool { return earlier.SameAs(declaration.Timing) && !earlier.IsPaused() }).At
	if slot.Served.After(since) {
		since = slot.Served
	}
	if jobErr == nil && !declaration.IsPaused() {
		d.NextDue = new(queue.DrillDue(job, slot, seed, now).UTC().Truncate(time.Second))
	}
	ended := slot.Active != nil && slot.Active.Run.Ended()
	if ended {
		d.changesAt = slot.Active.Run.FinishedAt.Add(leastGrace)
	} else if !declaration.IsPaused() {
		d.changesAt = *overdueAt(spec.Schedule{Timing: declaration.Timing}, since, 0, seed+queue.DrillSlot(d.Name))
	}
	switch {
	case jobErr != nil:
		d.State, d.Problem = Blocked, jobErr.Error()
	case ended && !now.Before(d.changesAt):
		d.State, d.Problem = Failing, fmt.Sprintf("%s is still to be removed from the target; see: agecask runs %s", slot.Active.Intent.Scratch.Name, slot.Active.Run.ID)
	case slot.Failing:
		d.State, d.Problem = Failing, slot.LastFailure.Error
	case slot.Active != nil:
		d.State = Running
	case declaration.IsPaused():
		d.State = Paused
	case !now.Before(d.changesAt):
		d.State = Overdue
		d.Problem = fmt.Sprintf("overdue: it needs a good backup, and a process of runner %q with --identity for a recipient of schedule %q", job.Target.Runner, d.Schedule)
	case slot.LastSuccess != nil:
		d.State = OK
	}
	return d
}
