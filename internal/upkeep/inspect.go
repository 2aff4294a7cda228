package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// InspectionInterval is how often a runner looks at all its copies.
func InspectionInterval(set declared.Set) time.Duration {
	interval := 24 * time.Hour
	for d := range set.Destinations.Current() {
		interval = min(interval, d.ScrubEvery.Or(interval))
	}
	return interval
}

// inspectAll gives up on a destination that is down: that says nothing about its copies.
func (k *keeper) inspectAll(ctx context.Context) error {
	failed := setbacks{}
	var errs error
	for a, err := range k.catalog.All(ctx, spec.Selector{}) {
		if err != nil {
			return errors.Join(errs, err)
		}
		if !k.responsibleFor(a) {
			continue
		}
		errs = errors.Join(errs, catalog.Enlist(ctx, k.Workspace, a.Entry))
		for _, stored := range a.Copies {
			if failed.down(stored.Location) || a.Facts.ID == "" || stored.Status != catalog.Good && stored.Status != catalog.Damaged {
				continue
			}
			err := k.inspect(ctx, a, stored)
			if err != nil {
				if pruned, _ := k.pruned(ctx, a.ID, stored.Location); pruned { // when in doubt, the finding stands
					continue
				}
			}
			if status, isVerdict := replica.Verdict(err); isVerdict {
				if stored.Status == catalog.Good {
					k.notes.Add("the copy of %s in destination %q is %s: %v", a.ID, stored.Destination, status, err)
				}
				err = nil
			}
			if failed.note(stored.Location, err); err != nil {
				errs = errors.Join(errs, fmt.Errorf("artifact %s: destination %q: %w", a.ID, stored.Destination, err))
			}
		}
	}
	return errors.Join(errs, errors.Join(k.catalog.Skipped...))
}

func (k *keeper) inspect(ctx context.Context, a catalog.Artifact, stored catalog.Copy) error {
	r, d, err := k.open(ctx, a, stored)
	if err != nil {
		return err
	}
	// A copy is hashed a little after its inspection began, so waiting out the whole time would skip one.
	scrubDue := d.ScrubEvery != "" && time.Since(stored.ReadBackAt) >= d.ScrubEvery.Or(0)-k.inspectionInterval/2
	hash := d.Readable() && (stored.ReadBackAt.IsZero() || scrubDue || stored.Status == catalog.Damaged)
	if !hash && stored.Status == catalog.Damaged {
		return nil // a right size does not clear it
	}
	err = r.Check(ctx, a.Facts.Contents, hash)
	if err == nil && a.Signature != "" {
		err = k.restoreSidecar(ctx, a, r, d)
	}
	if err == nil {
		err = k.uncover(ctx, a, r, d)
	}
	return errors.Join(err, Report(ctx, k.Process, r, err))
}

// restoreSidecar puts back a sidecar or signature, which the worst day depends on.
func (k *keeper) restoreSidecar(ctx context.Context, a catalog.Artifact, r *replica.Replica, d spec.Destination) error {
	err := r.Confirm(ctx, a.Entry, d.Readable())
	if _, isVerdict := replica.Verdict(err); !isVerdict || !a.Proof.Genuine() {
		return nil
	}
	return k.whilePinned(ctx, a, r.Location, func() error {
		k.notes.Add("the sidecar or signature of %s in destination %q was written anew: %v", a.ID, d.Name, err)
		k.Record(ctx, audit.Event{Type: audit.CopyDamaged, Actor: k.Actor(), Artifact: a.ID, Destination: d.Name, Detail: err.Error() + "; written anew"})
		r.Relock(d)
		return errors.Join(r.Abort(ctx), r.Publish(ctx, a.Entry))
	})
}

// uncover writes a hidden copy anew from its own earlier version, while the bucket still has that.
func (k *keeper) uncover(ctx context.Context, a catalog.Artifact, r *replica.Replica, d spec.Destination) error {
	hidden, err := r.Hidden(ctx)
	if err != nil || !hidden || !a.Proof.Genuine() {
		return err
	}
	if !d.Readable() {
		return fmt.Errorf("%s was deleted or overwritten, and with read_back = false its earlier version cannot be put back", a.ID)
	}
	return k.whilePinned(ctx, a, r.Location, func() error {
		const detail = "it was deleted or overwritten, and is written anew from its earlier version"
		k.notes.Add("%s in destination %q: %s", a.ID, d.Name, detail)
		k.Record(ctx, audit.Event{Type: audit.CopyDamaged, Actor: k.Actor(), Artifact: a.ID, Destination: d.Name, Detail: detail})
		anew := replica.New(r.Bucket, d, r.Stem)
		if err := k.copy(ctx, a, r, anew, d); err != nil {
			return err
		}
		*r = *anew
		return nil
	})
}
