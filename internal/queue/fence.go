package queue

import (
	"cmp"
	"context"
	"errors"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Fence fails with ErrLeaseLost once a process's work has passed to another.
type Fence func(context.Context) error

// Do takes a short step that only the holder may. Its deadline stops a process that is frozen just behind the fence.
func (held Fence) Do(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, LeaseTime)
	defer cancel()
	if err := held(ctx); err != nil {
		return err
	}
	return step(ctx)
}

// Held is the Fence of a claimed run.
func (c *Claim) Held(ctx context.Context) error {
	slot, err := LoadSlot(ctx, c.workspace, c.name)
	if err == nil && !slot.heldBy(c.Active) {
		err = ErrLeaseLost
	}
	return err
}

// Fence returns that of a run which names its Process, and has begun.
func (r Run) Fence(w store.Workspace) Fence {
	return func(ctx context.Context) error {
		stored, _, err := store.Load[Run](ctx, w, runsKey(w).Dated(r.ID))
		if err == nil && stored.Process != r.Process {
			err = ErrLeaseLost
		}
		return err
	}
}

// Alone does a chore that any process could do, and returns ErrTaken while a living one is at it.
func Alone(ctx context.Context, w store.Workspace, chore, process string, do func(Fence) error) error {
	key := w.Runner("chore").Child(chore)
	_, err := store.Update(ctx, w, key, func(holder *string) error {
		if *holder != "" && *holder != process {
			if alive, err := Alive(ctx, w, *holder); alive || err != nil {
				return cmp.Or(err, ErrTaken)
			}
		}
		*holder = process
		return nil
	})
	if err != nil {
		return err
	}
	err = do(func(ctx context.Context) error {
		holder, _, err := store.Load[string](ctx, w, key)
		if err == nil && holder != process {
			err = ErrLeaseLost
		}
		return err
	})
	_, releaseErr := store.Update(context.WithoutCancel(ctx), w, key, func(holder *string) error {
		if *holder != process {
			return store.ErrUnchanged
		}
		*holder = ""
		return nil
	})
	return errors.Join(err, releaseErr)
}
