package storecopy

import (
	"cmp"
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// actor is who the new store's history says has paused.
const actor = "the restore of the store"

const unfinished = "it was running when the store was backed up, and the restored store does not know what came of it"

// putEnded writes a record, without the work that it shows as running.
func putEnded(ctx context.Context, s store.Store, key store.Key, data []byte) error {
	switch kindOf(key) {
	case "runner/slot":
		if slot, err := store.Decode[queue.Slot](key, data); err == nil && slot.Active != nil {
			slot.Active = nil
			return store.Save(ctx, s, key, slot, store.Absent)
		}
	case "runner/run":
		if run, err := store.Decode[queue.Run](key, data); err == nil && !run.Ended() {
			run.Status, run.Error, run.Process, run.FinishedAt = queue.Interrupted, unfinished, "", run.StartedAt
			return store.Save(ctx, s, key, run, store.Absent)
		}
	case "runner/receipt":
		if r, err := store.Decode[review.Receipt](key, data); err == nil && !r.Ended() {
			r.Status, r.Error, r.FinishedAt, r.Progress, r.Touched = review.Failed, unfinished, r.StartedAt, queue.Progress{}, true
			return store.Save(ctx, s, key, r, store.Absent)
		}
	}
	return s.Put(ctx, key, data, store.Absent)
}

// pauseAll pauses by a new revision, since the proof of each backup refers to the old ones.
func (c Copier) pauseAll(ctx context.Context, w store.Workspace) error {
	return cmp.Or(
		c.pause(ctx, w, func(s *spec.Schedule) **bool { return &s.Paused }),
		c.pause(ctx, w, func(d *spec.Drill) **bool { return &d.Paused }),
	)
}

// tolerate passes over records that this release cannot read, and so would not act on.
func (c Copier) tolerate(err error) error {
	if errors.Is(err, store.ErrBadRecord) {
		c.Note("this was copied as it is, and is not paused: %v", err)
		return nil
	}
	return err
}

func (c Copier) pause[T spec.Declaration](ctx context.Context, w store.Workspace, paused func(*T) **bool) error {
	records, err := declared.All[T](ctx, w)
	if c.tolerate(err) != nil {
		return err
	}
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(writesAtOnce)
	for d := range records.Current() {
		if flag := paused(&d); *flag == nil || !**flag {
			*flag = new(true)
			writes.Go(func() error {
				_, err := declared.Impose(ctx, w, d, records[d.DeclaredName()].Revision(), actor)
				return err
			})
		}
	}
	return writes.Wait()
}
