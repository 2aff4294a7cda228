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

// Due returns when a schedule's next run is due, which may be long past: all
// missed runs coalesce into that one. It depends on records alone.
func Due(job declared.Job, slot Slot, seed string, now time.Time) time.Time {
	slot = slot.For(job.Record.Created().Revision)
	believed := func(t time.Time) bool { return !t.After(now.Add(wrongClock)) }
	timingSet := job.Record.Since(func(s spec.Schedule) bool { return s.SameAs(job.Schedule.Timing) }).At
	if !believed(timingSet) {
		timingSet = time.Unix(0, 0)
	}
	cadence := job.Schedule.Cadence(timingSet, seed+job.Schedule.Name)

	due := cadence.Next(later(slot.Served, timingSet))
	if slot.Served.IsZero() && job.Schedule.RunsOnCreate() || !believed(slot.Served) {
		due = now
	}
	justStopped := slot.Failures == 1 && slot.Last != nil && slot.Last.Status == Interrupted
	if slot.Failures == 0 || justStopped || slot.Generation != job.Generation || !believed(slot.FailedAt) {
		return due
	}
	retry, next := slot.FailedAt.Add(Backoff(slot.Failures)), cadence.Next(slot.FailedAt)
	if next.Before(retry) {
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
