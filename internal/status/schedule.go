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
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// lookBack is how many of a schedule's newest backups are searched for good copies, beside those that its slot names.
const lookBack = 32

// scheduleFacts is a schedule as it would stand without problems, and the problems that do not depend on the time.
type scheduleFacts struct {
	Schedule
	findings []finding
}

func (f *Facts) readSchedule(ctx context.Context, artifacts *catalog.Catalog, name string) (scheduleFacts, error) {
	job, jobErr := f.set.Job(name)
	if jobErr == nil {
		jobErr = f.leftOut(job)
	}
	schedule, seed := job.Schedule, f.workspace.Installation
	slot, err := queue.LoadSlot(ctx, f.workspace, name)
	if errors.Is(err, store.ErrBadRecord) {
		jobErr = err
	} else if err != nil {
		return scheduleFacts{}, err
	}
	slot = slot.For(job.Record.Created().Revision)
	found, err := findBackups(ctx, artifacts, f.set, schedule, slot)
	if err != nil {
		return scheduleFacts{}, err
	}

	s := Schedule{
		Name: name, Source: schedule.Source, Runner: job.Source.Runner, State: Waiting,
		LastRun: slot.Last, LastSuccess: slot.LastSuccess, LastFailure: slot.LastFailure, Totals: slot.Totals, Recent: slot.Recent,
	}
	if found.latest != nil {
		s.Latest, s.State = new(found.latest.Summary()), OK
	}
	if slot.Active != nil {
		s.Running, s.State = &slot.Active.Run, Running
	} else if schedule.IsPaused() {
		s.State = Paused
	}
	if jobErr == nil && !schedule.IsPaused() {
		s.NextDue = new(queue.Due(job, slot, seed, time.Now()).UTC().Truncate(time.Second))
	}
	for _, destination := range schedule.Destinations {
		d := Destination{Name: destination}
		if last, ok := found.newest[destination]; ok {
			d.LastGood = new(last.CreatedAt.Truncate(time.Second))
			d.OverdueAt = overdueAt(schedule, last.CreatedAt, last.FinishedAt.Sub(last.CreatedAt), seed+name)
		} else {
			wanted := job.Record.Since(func(s spec.Schedule) bool { return slices.Contains(s.Destinations, destination) })
			d.OverdueAt = overdueAt(schedule, wanted.At, 0, seed+name)
		}
		s.Destinations = append(s.Destinations, d)
	}
	return scheduleFacts{s, findingsOf(name, jobErr, slot, found.passedOver)}, nil
}

func findingsOf(name string, jobErr error, slot queue.Slot, passedOver []catalog.Artifact) (findings []finding) {
	switch {
	case jobErr != nil:
		findings = append(findings, about(name, Blocked, spec.EventFailure, jobErr.Error()))
	case slot.Failing:
		findings = append(findings, about(name, Failing, spec.EventFailure, slot.LastFailure.Error))
	case len(passedOver) > 0 && !passedOver[0].Proof.Genuine():
		findings = append(findings, about(name, Failing, spec.EventFailure, fmt.Sprintf("%s is not proven: %s", passedOver[0].ID, passedOver[0].Proof.Reason)))
	}
	if i := slices.IndexFunc(passedOver, catalog.Artifact.Listed); i >= 0 {
		a := passedOver[i]
		message := fmt.Sprintf("%s is suspect: %s", a.ID, a.Suspicion())
		if a.Suspicion() == a.Suspect {
			message += "; if that is as it should be, run: agecask accept " + a.ID
		}
		findings = append(findings, about(name, Suspect, spec.EventShrinkage, message))
	}
	return findings
}

// backups is the result of a search that is given artifacts newest first.
type backups struct {
	// wanted are the places of the schedule's destinations. A renamed one keeps its backups, and a moved one does not.
	wanted map[string]spec.Location
	latest *catalog.Artifact
	// passedOver are newer than latest, and not eligible.
	passedOver []catalog.Artifact
	newest     map[string]times
}

type times struct{ CreatedAt, FinishedAt time.Time }

func (b *backups) complete() bool { return b.latest != nil && len(b.newest) == len(b.wanted) }

func (b *backups) consider(a catalog.Artifact) {
	if !a.Counts() {
		if b.latest == nil {
			b.passedOver = append(b.passedOver, a)
		}
		return
	}
	if b.latest == nil {
		b.latest = &a
	}
	for name, location := range b.wanted {
		if stored := a.CopyAt(location); stored != nil && stored.Status == catalog.Good && a.Facts.CreatedAt.After(b.newest[name].CreatedAt) {
			b.newest[name] = times{a.Facts.CreatedAt, a.Facts.FinishedAt}
		}
	}
}

// findBackups lists nothing when the slot's newest backup is good everywhere, and never reads far.
func findBackups(ctx context.Context, artifacts *catalog.Catalog, set declared.Set, schedule spec.Schedule, slot queue.Slot) (backups, error) {
	wanted := map[string]spec.Location{}
	for _, name := range schedule.Destinations {
		if d, err := set.Destinations.Find(name); err == nil {
			wanted[name] = d.Location()
		}
	}
	found := backups{wanted: wanted, newest: map[string]times{}}
	lookUp := func(id string) error {
		if id == "" {
			return nil
		}
		a, err := artifacts.Judged(ctx, id)
		if err == nil && a.Facts.Schedule == schedule.Name && a.Counts() {
			found.consider(a)
		}
		if errors.Is(err, catalog.ErrUnknown) || errors.Is(err, store.ErrBadRecord) {
			return nil
		}
		return err
	}
	if err := lookUp(slot.Newest); err != nil || found.complete() {
		return found, err
	}

	found.latest = nil
	seen := 0
	for a, err := range artifacts.All(ctx, spec.Selector{Schedule: schedule.Name}) {
		if err != nil {
			return found, err
		}
		found.consider(a)
		if seen++; found.complete() || seen == lookBack {
			break
		}
	}
	var ids []string
	for name := range wanted {
		if _, ok := found.newest[name]; !ok {
			ids = append(ids, slot.Copied[name])
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Backward(slices.Compact(ids)) {
		if err := lookUp(id); err != nil {
			return found, err
		}
	}
	return found, nil
}
