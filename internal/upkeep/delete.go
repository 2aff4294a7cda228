package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// protected is why an artifact may not be deleted now.
type protected string

func (p protected) Error() string { return "it is " + string(p) }

// Prune deletes the copies that a schedule's retention does not keep.
func Prune(ctx context.Context, p *runner.Process, job declared.Job, actor string, fence queue.Fence, notes *queue.Notes) error {
	// A long run's declarations may be old, and a retention that was lengthened meanwhile must hold.
	now, err := declared.Get[spec.Schedule](ctx, p.Workspace, job.Schedule.Name)
	if err != nil || job.Schedule.Retention == nil || now.Revision() != job.Record.Revision() {
		return err
	}
	k, err := newKeeper(ctx, p, declared.Set{}, notes)
	if err != nil {
		return err
	}
	k.fence = fence
	decisions, err := k.catalog.Decide(ctx, job, job.Schedule.Policy())
	if err != nil {
		return err
	}
	for _, d := range job.Destinations {
		here := slices.DeleteFunc(slices.Clone(decisions), func(x catalog.Decision) bool { return x.Destination != d.Name })
		if pruneErr := k.pruneDestination(ctx, d, here, actor); pruneErr != nil {
			err = errors.Join(err, fmt.Errorf("destination %q: %w", d.Name, pruneErr))
		}
	}
	return err
}

func (k *keeper) pruneDestination(ctx context.Context, d spec.Destination, decisions []catalog.Decision, actor string) error {
	if !slices.ContainsFunc(decisions, func(x catalog.Decision) bool { return !x.Keep }) {
		return nil
	}
	for _, x := range decisions {
		if !x.Keep || !x.Counted {
			continue
		}
		if err := k.checkPresent(ctx, x.Artifact, d); err != nil {
			return fmt.Errorf("nothing was pruned, as the kept backup %s cannot be confirmed: %w", x.Artifact, err)
		}
	}
	for _, x := range slices.Backward(decisions) {
		if x.Keep {
			continue
		}
		err := k.delete(ctx, x.Artifact, actor, func(c catalog.Copy) bool { return c.Location == d.Location() })
		if why, kept := errors.AsType[protected](err); kept {
			k.notes.Add("kept %s: %v", x.Artifact, why)
		} else if err != nil && !errors.Is(err, catalog.ErrUnknown) {
			return err
		} else if err == nil {
			k.notes.Add("pruned %s from destination %q", x.Artifact, d.Name)
		}
	}
	return nil
}

func (k *keeper) checkPresent(ctx context.Context, id string, d spec.Destination) error {
	a, err := k.catalog.Get(ctx, id)
	if err != nil {
		return err
	}
	stored := a.CopyAt(d.Location())
	if stored == nil || stored.Status != catalog.Good {
		return errors.New("it has just been deleted or found damaged")
	}
	r, _, err := k.open(ctx, a, *stored)
	if err != nil {
		return err
	}
	err = r.CheckSize(ctx, a.Facts.Contents)
	return errors.Join(err, Report(ctx, k.Process, r, err))
}

// Delete removes every copy of an artifact, as a person asked.
func Delete(ctx context.Context, p *runner.Process, id, actor string, fence queue.Fence, notes *queue.Notes) error {
	k, err := newKeeper(ctx, p, declared.Set{}, notes)
	if err != nil {
		return err
	}
	k.fence = fence
	if err := k.delete(ctx, id, actor, func(catalog.Copy) bool { return true }); err != nil {
		return fmt.Errorf("deleting %s: %w", id, err)
	}
	return nil
}

// delete marks the chosen copies first. From then on no restore or hold can be
// accepted against them, and upkeep finishes what fails here.
func (k *keeper) delete(ctx context.Context, id, actor string, chosen func(catalog.Copy) bool) error {
	k.Deleting.Store(id, true)
	defer k.Deleting.Delete(id)
	if err := k.fence.Do(ctx, func(ctx context.Context) error { return k.markDeleting(ctx, id, actor, chosen) }); err != nil {
		return err
	}
	return k.finishDeletion(ctx, id, chosen)
}

func (k *keeper) markDeleting(ctx context.Context, id, actor string, chosen func(catalog.Copy) bool) error {
	if err := k.checkUnwanted(ctx, id); err != nil {
		return err
	}
	return catalog.Update(ctx, k.Workspace, id, func(e *catalog.Entry) error {
		for _, pin := range e.Pins {
			if gone, err := queue.Gone(ctx, k.Workspace, pin.Process); !gone {
				return cmp.Or(err, error(protected("in use by "+pin.Purpose)))
			}
		}
		mark := func(c *catalog.Copy) { c.Status, c.DeletedBy, c.Reason = catalog.Deleting, actor, "" }
		for i := range e.Copies {
			if c := &e.Copies[i]; chosen(*c) {
				if why := catalog.Protection(*e, *c); why != "" {
					return protected(why)
				}
				mark(c)
			}
		}
		// Without a good copy, those that were never made or are lost can no longer be made.
		for i := range e.Copies {
			if c := &e.Copies[i]; !e.Has(catalog.Good) && (c.Status == catalog.Pending || c.Status == catalog.Missing) {
				mark(c)
			}
		}
		return nil
	})
}

// checkUnwanted covers the time before a declared hold or a requested restore reaches the catalogue.
func (k *keeper) checkUnwanted(ctx context.Context, id string) error {
	holds, err := declared.All[spec.Hold](ctx, k.Workspace)
	if err != nil {
		return err
	}
	for hold := range holds.Current() {
		if hold.Artifact == id {
			return protected(fmt.Sprintf("held by agecask_hold %q", hold.Name))
		}
	}
	requests, err := review.Requests(ctx, k.Workspace)
	for _, r := range requests {
		if r.Review.Artifact.ID == id && !r.Withdrawn && !r.Review.Expired() {
			return protected(fmt.Sprintf("wanted by restore %q", r.ID))
		}
	}
	return err
}

// finishDeletion leaves the other marked copies to upkeep: their destinations may be down.
func (k *keeper) finishDeletion(ctx context.Context, id string, chosen func(catalog.Copy) bool) error {
	a, err := k.catalog.Get(ctx, id)
	if errors.Is(err, catalog.ErrUnknown) {
		return nil // upkeep was quicker
	}
	if err != nil {
		return err
	}
	for _, stored := range a.Copies {
		if stored.DeletedBy != "" && chosen(stored) {
			err = errors.Join(err, k.removeCopy(ctx, a, stored))
		}
	}
	return errors.Join(err, catalog.Settle(ctx, k.Workspace, id))
}

// resumeDeletion looks again, as a deletion that was under way may have ended since the artifact was read.
func (k *keeper) resumeDeletion(ctx context.Context, a catalog.Artifact, stored catalog.Copy) error {
	if _, underWay := k.Deleting.Load(a.ID); underWay {
		return nil
	}
	entry, err := catalog.Load(ctx, k.Workspace, a.ID)
	if errors.Is(err, catalog.ErrUnknown) || err == nil && entry.CopyAt(stored.Location) == nil {
		return nil
	}
	if err != nil {
		return err
	}
	return k.removeCopy(ctx, a, stored)
}

// removeCopy records the deletion before the entry goes, so that no backup vanishes without a record.
func (k *keeper) removeCopy(ctx context.Context, a catalog.Artifact, stored catalog.Copy) error {
	event := audit.Event{Type: audit.BackupDeleted, Actor: stored.DeletedBy, Artifact: a.ID, Schedule: a.Facts.Schedule, Destination: stored.Destination}
	if stored.Status == catalog.Forgotten {
		event.Detail = fmt.Sprintf("its objects stay at %s, where no destination is declared", stored.Location)
		k.notes.Add("%s: %s", a.ID, event.Detail)
	} else {
		r, _, err := k.open(ctx, a, stored)
		if err == nil {
			err = r.Remove(ctx)
		}
		if err != nil {
			return fmt.Errorf("%s is marked for deletion, which will be tried again: %w", a.ID, err)
		}
	}
	if err := k.Trail.Append(ctx, event); err != nil {
		return err
	}
	err := catalog.Update(ctx, k.Workspace, a.ID, func(e *catalog.Entry) error {
		if e.CopyAt(stored.Location) == nil {
			return store.ErrUnchanged
		}
		e.Copies = slices.DeleteFunc(e.Copies, func(c catalog.Copy) bool { return c.Location == stored.Location })
		return nil
	})
	if errors.Is(err, catalog.ErrUnknown) {
		return nil
	}
	return err
}
