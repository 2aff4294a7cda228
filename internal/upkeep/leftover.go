// Package upkeep is what a runner does to artifacts after they are made: it
// prunes, holds, checks, repairs and adopts them.
package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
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
	l := leftover{r.Stem, r.Copy}
	return runner.Persist(ctx, func(ctx context.Context) error { return store.Save(ctx, p.Workspace, l.key(p), l, store.Any) })
}

// removeLeftovers only notes a failure: the runs that left them have been reported.
func (k *keeper) removeLeftovers(ctx context.Context) error {
	leftovers, err := store.LoadAll[leftover](ctx, k.Workspace, leftoversKey(k.Process))
	failed := map[string]bool{}
	for _, l := range leftovers {
		d, declaredNow := declared.DestinationAt(k.set.Destinations, l.Copy.Destination, l.Copy.Location)
		if failed[d.Name] {
			continue
		}
		if declaredNow {
			bucket, removeErr := k.bucket(ctx, d)
			if removeErr == nil {
				removeErr = (&replica.Replica{Copy: l.Copy, Bucket: bucket, Stem: l.Stem}).Remove(ctx)
			}
			if failed[d.Name] = removeErr != nil; removeErr != nil {
				k.notes.Add("what a failed run left in destination %q cannot be removed yet: %v", d.Name, removeErr)
				continue
			}
		}
		err = errors.Join(err, k.Workspace.Delete(ctx, l.key(k.Process), store.Any))
	}
	return err
}
