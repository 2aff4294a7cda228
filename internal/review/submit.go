package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// errUnconfirmed marks a failure after which a request may stand, and so may yet run.
var errUnconfirmed = errors.New("the request may stand")

func unconfirmed(id string, err error) error {
	if err != nil {
		return fmt.Errorf("%w; %w: ask again with the request id %q to rejoin it", err, errUnconfirmed, id)
	}
	return nil
}

// Submit requests a restore, unless its id has been used: then it starts
// nothing and returns that first receipt, whatever the review.
func Submit(ctx context.Context, w store.Workspace, id string, r Review, actor Actor) (Receipt, error) {
	if err := spec.CheckRequestID(id); err != nil {
		return Receipt{}, err
	}
	if first, found, err := Find(ctx, w, id); found || err != nil {
		return first, unconfirmed(id, err)
	}
	if _, err := Check(ctx, w, r, actor); err != nil {
		return Receipt{}, err
	}
	if err := CheckRoom(ctx, w); err != nil {
		return Receipt{}, err
	}
	if err := useUp(ctx, w, r, id); err != nil {
		return Receipt{}, err
	}
	// Neither an interrupt nor a lost reply undoes the write, so only reading it back tells.
	ctx = context.WithoutCancel(ctx)
	saveErr := store.Save(ctx, w, requestsKey(w).Child(Name(id)), Request{ID: id, Review: r, Actor: actor, RequestedAt: time.Now().UTC()}, store.Absent)
	w.Announce(ctx)
	receipt, found, err := Find(ctx, w, id)
	if saveErr != nil && err == nil && !found {
		return Receipt{}, saveErr
	}
	return receipt, unconfirmed(id, err)
}

// useUp gives a review to one request. The client of a daemon leaves that to it.
func useUp(ctx context.Context, w store.Workspace, r Review, id string) error {
	if _, scoped := store.ScopeOf(w); scoped {
		return nil
	}
	served, err := store.Update(ctx, w, reviewUseKey(w, r), func(served *string) error {
		if *served != "" {
			return store.ErrUnchanged
		}
		*served = id
		return nil
	})
	if err == nil && served != id {
		return refusef("this review has served request %q, and a review serves one request; give each restore its own", served)
	}
	return err
}

// Await follows a request until it has ended, and withdraws it if its review
// expires unclaimed. When ctx ends first, the restore goes on.
func Await(ctx context.Context, w store.Workspace, id string, onChange func(Receipt)) (Receipt, error) {
	var last Receipt
	var vigil queue.Vigil
	for since := time.Now(); ; {
		r, err := poll(ctx, w, id, &vigil)
		if err != nil || r.Ended() {
			return r, err
		}
		if r.Status != last.Status || r.Progress != last.Progress {
			onChange(r)
		}
		last = r
		if err := queue.Pace(ctx, since); err != nil {
			return r, err
		}
	}
}

func poll(ctx context.Context, w store.Workspace, id string, vigil *queue.Vigil) (Receipt, error) {
	r, found, err := Find(ctx, w, id)
	switch {
	case err != nil:
		return r, err
	case !found:
		return r, fmt.Errorf("there is no restore with the request id %q", id)
	case r.Status == Pending && r.Review.Expired():
		return r, withdraw(ctx, w, id)
	case r.Status != Running:
		return r, nil
	}
	if silent, err := vigil.Silent(ctx, w, r.Process); !silent {
		return r, err
	}
	if r, _, err = Find(ctx, w, id); err != nil || r.Ended() {
		return r, err
	}
	return r, Failure(fmt.Errorf("the daemon that ran restore %q has gone silent; it is never run again", id), r.Touched, r.Review.Options.Into)
}

func withdraw(ctx context.Context, w store.Workspace, id string) error {
	_, err := store.Update(ctx, w, requestsKey(w).Child(Name(id)), func(r *Request) error {
		if r.ID == "" || r.Withdrawn {
			return store.ErrUnchanged
		}
		r.Withdrawn = true
		return nil
	})
	w.Announce(ctx)
	return err
}

// Cancel withdraws a request, or has the runner that claimed it stop.
func Cancel(ctx context.Context, w store.Workspace, id, actor string) error {
	r, found, err := Find(ctx, w, id)
	switch {
	case err != nil:
		return err
	case !found:
		return fmt.Errorf("%q is neither the id of a run nor the request id of a restore", id)
	case r.Ended():
		return fmt.Errorf("restore %q has ended already: %s", id, r.Status)
	}
	return errors.Join(queue.Cancel(ctx, w, Name(id), actor), withdraw(ctx, w, id))
}
