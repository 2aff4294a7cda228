// Package upkeep is what a runner does to artifacts after they are made: it
// prunes, holds, checks, repairs and adopts them.
package upkeep

import (
	"context"
	"errors"
	"path"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const abandonPatience = 20 * time.Second

// leftover is a copy that never became a backup, and could not be removed at once.
type leftover struct {
	Stem archive.Stem `json:"stem"`
	Copy catalog.Copy `json:"copy"`
}

func leftoversKey(p *runner.Process) store.Key { return p.Workspace.Runner("leftover").Child(p.Name()) }

func (l leftover) key(p *runner.Process) store.Key {
	return leftoversKey(p).Child(l.Stem.ID() + "-" + l.Copy.Destination)
}

// Abandon removes a failed run's keys, or has a later upkeep do so. A nil bucket is one that could not be opened.
func Abandon(ctx context.Context, p *runner.Process, r *replica.Replica, notes *queue.Notes) error {
	removing, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonPatience)
	defer cancel()
	if r.Bucket != nil && r.Remove(removing) == nil {
		return nil
	}
	notes.Add("whatever the run left in destination %q will be removed when that works again", r.Destination)
	return AbandonLater(ctx, p, r)
}

// AbandonLater has upkeep remove a run's keys, unless they become a backup after all.
func AbandonLater(ctx context.Context, p *runner.Process, r *replica.Replica) error {
	l := leftover{r.Stem, r.Copy}
	return runner.Persist(ctx, func(ctx context.Context) error { return store.Save(ctx, p.Workspace, l.key(p), l, store.Any) })
}

// removeLeftovers only notes a destination's failure: the runs that left them have been reported.
func (k *keeper) removeLeftovers(ctx context.Context) error {
	leftovers, err := store.LoadAll[leftover](ctx, k.Workspace, leftoversKey(k.Process))
	failed := map[spec.Location]bool{}
	for _, l := range leftovers {
		if !failed[l.Copy.Location] {
			err = errors.Join(err, k.removeLeftover(ctx, l, failed))
		}
	}
	return err
}

func (k *keeper) removeLeftover(ctx context.Context, l leftover, failed map[spec.Location]bool) error {
	// The slot is read first: a run reaches the catalogue before it lets go of that.
	slot, err := queue.LoadSlot(ctx, k.Workspace, path.Base(path.Dir(string(l.Stem))))
	if err != nil || slot.Active != nil && slot.Active.Intent.Stem == l.Stem && (slot.Active.Intent.Entry.Sidecar != "" || slot.Active.Intent.Delegation.Errand != "") {
		return err
	}
	_, err = catalog.Load(ctx, k.Workspace, l.Stem.ID())
	if err != nil && !errors.Is(err, catalog.ErrUnknown) {
		return err
	}
	catalogued := err == nil
	if d, declaredNow := declared.DestinationAt(k.set.Destinations, l.Copy.Destination, l.Copy.Location); declaredNow && !catalogued {
		bucket, err := k.bucket(ctx, d)
		if err == nil {
			err = (&replica.Replica{Copy: l.Copy, Bucket: bucket, Stem: l.Stem}).Remove(ctx)
		}
		if failed[l.Copy.Location] = err != nil; err != nil {
			k.notes.Add("what a failed run left in destination %q cannot be removed yet: %v", d.Name, err)
			return nil
		}
	}
	return k.Workspace.Delete(ctx, l.key(k.Process), store.Any)
}
