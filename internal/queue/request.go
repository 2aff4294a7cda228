package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Kind is what a run does.
type Kind string

// The kinds of run. All but Upkeep can be requested.
const (
	Backup  Kind = "backup"
	Drill   Kind = "drill"
	Prune   Kind = "prune"
	Delete  Kind = "delete"
	Hold    Kind = "hold"
	Release Kind = "release"
	Accept  Kind = "accept"
	Check   Kind = "check"
	Verify  Kind = "verify"
	Upkeep  Kind = "upkeep"
)

// Request is a person's wish for one run, which takes the request's id.
type Request struct {
	ID    string `json:"id"`
	Kind  Kind   `json:"kind"`
	Actor string `json:"actor"`
	// Runner is who must do it. Left empty, any runner may.
	Runner   string `json:"runner,omitzero"`
	Schedule string `json:"schedule,omitzero"`
	Artifact string `json:"artifact,omitzero"`
	Drill    string `json:"drill,omitzero"`
	// Destination narrows a Check to that one, whose failure then fails the run.
	Destination string `json:"destination,omitzero"`
	Reason      string `json:"reason,omitzero"`
}

func requestsKey(w store.Workspace) store.Key { return w.Client("request") }

func cancelsKey(w store.Workspace) store.Key { return w.Client("cancel") }

func cancelKey(w store.Workspace, id string) store.Key { return cancelsKey(w).Child(id) }

// Submit queues a request, and returns it with its id, which is new unless it has one.
func Submit(ctx context.Context, w store.Workspace, r Request) (Request, error) {
	if err := CheckRoom(ctx, w); err != nil {
		return r, err
	}
	r.ID = cmp.Or(r.ID, store.NewID(time.Now()))
	if err := store.Save(ctx, w, requestsKey(w).Child(r.ID), Waiting{r, time.Now().UTC()}, store.Absent); err != nil {
		return r, err
	}
	w.Announce(ctx)
	return r, nil
}

// Waiting is a request as it is stored. It adds the time, since ids order requests only to the second.
type Waiting struct {
	Request
	At time.Time `json:"at"`
}

// Requests returns those that are waiting or running, oldest first. It returns
// the usable ones also when it returns store.ErrBadRecord.
func Requests(ctx context.Context, w store.Workspace) ([]Request, error) {
	list, err := store.LoadAll[Waiting](ctx, w, requestsKey(w))
	slices.SortStableFunc(list, func(a, b Waiting) int { return a.At.Compare(b.At) })
	requests := make([]Request, len(list))
	for i, q := range list {
		requests[i] = q.Request
	}
	return requests, err
}

// Cancelled is why a run's context ends when a person cancels it.
type Cancelled struct {
	Actor string `json:"actor"`
}

func (c Cancelled) Error() string { return "cancelled by " + c.Actor }

// Cancel asks whoever has or takes a run to end it.
func Cancel(ctx context.Context, w store.Workspace, id, actor string) error {
	if err := store.Save(ctx, w, cancelKey(w, id), Cancelled{actor}, store.Any); err != nil {
		return err
	}
	w.Announce(ctx)
	return nil
}

// Cancellations returns the ids of the runs that someone wants ended, in order.
func Cancellations(ctx context.Context, w store.Workspace) ([]string, error) {
	return w.List(ctx, cancelsKey(w))
}

// Cancellation returns who has cancelled a run, or store.ErrNotFound.
func Cancellation(ctx context.Context, w store.Workspace, id string) (Cancelled, error) {
	cancelled, _, err := store.Load[Cancelled](ctx, w, cancelKey(w, id))
	return cancelled, err
}

const cancelPoll = 500 * time.Millisecond

// WatchCancel returns a context that ends with Cancelled when the run is
// cancelled, or when one of the actors behind it is a token that is revoked.
func WatchCancel(ctx context.Context, w store.Workspace, id string, actors ...string) (context.Context, func()) {
	return watch(ctx, func(ctx context.Context) error {
		if cancelled, err := Cancellation(ctx, w, id); err == nil {
			return cancelled
		}
		return revoked(ctx, w, actors)
	})
}

// ForgetCancel removes the wish to cancel a run that has ended.
func ForgetCancel(ctx context.Context, w store.Workspace, id string) error {
	return w.Delete(ctx, cancelKey(w, id), store.Any)
}

// Pause waits, unless the context ends first.
func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Pace is the Pause between the looks of a client that has waited since a moment.
// It grows to a second, so that a wait of hours does not flood a remote store.
func Pace(ctx context.Context, since time.Time) error {
	return Pause(ctx, min(max(time.Since(since)/20, 50*time.Millisecond), time.Second))
}
