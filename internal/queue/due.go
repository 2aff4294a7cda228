package queue

import (
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	firstRetry = 30 * time.Second
	lastRetry  = time.Hour
	// A record from further ahead than this was written under a wrong clock.
	// Waiting for it would stop backups, so it is not believed.
	wrongClock = 24 * time.Hour
)

// Backoff is the pause after a number of failures in a row.
func Backoff(failures int) time.Duration {
	return min(firstRetry<<min(max(failures-1, 0), 10), lastRetry)
}

// timetable is what decides the due times of a schedule or a drill.
type timetable struct {
	timing spec.Timing
	// set is when the timing last changed.
	set                   time.Time
	seed                  string
	created, generation   int
	runsOnCreate, retries bool
}

// Due returns when a schedule's next run is due, which may be long past: all
// missed runs coalesce into that one. It depends on records alone.
func Due(job declared.Job, slot Slot, seed string, now time.Time) time.Time {
	s := job.Schedule
	set := job.Record.Since(func(earlier spec.Schedule) bool { return earlier.SameAs(s.Timing) })
	return timetable{s.Timing, set.At, seed + s.Name, job.Record.Created().Revision, job.Generation, s.RunsOnCreate(), true}.due(slot, now)
}

// DrillDue is Due for a drill. A failed one is not retried before its time:
// a retry that picked another backup would hide the one that does not load.
func DrillDue(job declared.DrillJob, slot Slot, seed string, now time.Time) time.Time {
	d := job.Drill
	set := job.Record.Since(func(earlier spec.Drill) bool { return earlier.SameAs(d.Timing) })
	return timetable{d.Timing, set.At, seed + DrillSlot(d.Name), job.Record.Created().Revision, job.Generation, d.RunsOnCreate(), false}.due(slot, now)
}

func (t timetable) due(slot Slot, now time.Time) time.Time {
	slot = slot.For(t.created)
	believed := func(moment time.Time) bool { return !moment.After(now.Add(wrongClock)) }
	if !believed(t.set) {
		t.set = time.Unix(0, 0)
	}
	cadence := t.timing.Cadence(t.set, t.seed)
	due := cadence.Next(later(slot.Served, t.set))
	if slot.Served.IsZero() && t.runsOnCreate || !believed(slot.Served) {
		due = now
	}
	justStopped := slot.Failures == 1 && slot.Last != nil && slot.Last.Status == Interrupted
	if slot.Failures == 0 || justStopped || slot.Generation != t.generation || !believed(slot.FailedAt) {
		return due
	}
	retry, next := slot.FailedAt.Add(Backoff(slot.Failures)), cadence.Next(slot.FailedAt)
	if next.Before(retry) || !t.retries {
		retry = next
	}
	return later(due, retry)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
