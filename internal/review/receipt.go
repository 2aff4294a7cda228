package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Request is a person's order to run one review.
type Request struct {
	// ID is the person's key for this one restore.
	ID          string    `json:"request_id"`
	Review      Review    `json:"review"`
	Actor       Actor     `json:"actor"`
	RequestedAt time.Time `json:"requested_at"`
	// Withdrawn is set by the client. It counts only if no runner has started by then.
	Withdrawn bool `json:"withdrawn,omitzero"`
}

// Overtook reports whether the request was made, with another review, after the other was. No request overtakes the zero Review.
func (r Request) Overtook(other Review) bool {
	return other.Nonce != "" && r.Review.Nonce != other.Nonce && r.RequestedAt.After(other.ReviewedAt)
}

// Status is where a restore stands.
type Status string

// The states of a restore.
const (
	Pending   Status = "pending"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	Failed    Status = "failed"
	Withdrawn Status = "withdrawn"
)

// Receipt is what came of a request. Creating it is what claims the request,
// and it is never deleted, which is why a restore runs at most once.
type Receipt struct {
	Request
	Status     Status         `json:"status"`
	Process    string         `json:"process,omitzero"`
	StartedAt  time.Time      `json:"started_at,omitzero"`
	FinishedAt time.Time      `json:"finished_at,omitzero"`
	Progress   queue.Progress `json:"progress,omitzero"`
	// Touched is set before the target is first changed.
	Touched bool     `json:"target_touched"`
	Error   string   `json:"error,omitzero"`
	Notes   []string `json:"notes,omitempty"`
}

// Ended reports whether the receipt has its result.
func (r Receipt) Ended() bool { return r.Status != Pending && r.Status != Running }

// Err is nil for a restore that succeeded, and otherwise says whether the target was touched.
func (r Receipt) Err() error {
	if r.Status == Succeeded {
		return nil
	}
	return Failure(fmt.Errorf("restore %q %s: %s", r.ID, r.Status, r.Error), r.Touched, r.Review.Options.Into)
}

// Failure adds to a restore's error whether the target was touched, if that is known.
func Failure(err error, touched bool, into string) error {
	if errors.Is(err, errUnconfirmed) {
		return err
	}
	if touched {
		return fmt.Errorf("%w\nThe target was touched: look at %s before you use or remove it", err, into)
	}
	return fmt.Errorf("%w\nThe target was not touched", err)
}

// Name is a request id in a form that fits a key, whatever it holds.
func Name(requestID string) string { return string(digest.Of(requestID)) }

func requestsKey(w store.Workspace) store.Key { return w.Client("restore") }

func receiptsKey(w store.Workspace) store.Key { return w.Runner("receipt") }

func receiptKey(w store.Workspace, id string) store.Key { return receiptsKey(w).Child(Name(id)) }

func reviewUseKey(w store.Workspace, r Review) store.Key {
	return w.Client("review-use").Child(Name(r.Nonce))
}

// Requests returns the requests that have no final receipt, and may include some that just got one.
func Requests(ctx context.Context, w store.Workspace) ([]Request, error) {
	return store.LoadAll[Request](ctx, w, requestsKey(w))
}

// Find returns the receipt of a request id, or what stands for it before a runner has written one.
func Find(ctx context.Context, w store.Workspace, id string) (r Receipt, found bool, err error) {
	return findNamed(ctx, w, Name(id))
}

func findNamed(ctx context.Context, w store.Workspace, name string) (r Receipt, found bool, err error) {
	// The request is read first. It goes only after the receipt is final, and a
	// runner that creates the receipt after this read will see a withdrawal.
	request, requested, err := store.LoadOrZero[Request](ctx, w, requestsKey(w).Child(name))
	if err != nil {
		return r, false, err
	}
	r, _, err = store.Load[Receipt](ctx, w, receiptsKey(w).Child(name))
	switch {
	case !errors.Is(err, store.ErrNotFound):
		return r, err == nil, err
	case request.Withdrawn:
		return Receipt{Request: request, Status: Withdrawn, Error: request.whyUnclaimed()}, true, nil
	}
	return Receipt{Request: request, Status: Pending}, requested != store.Absent, nil
}

func (r Request) whyUnclaimed() string {
	if !r.Review.Expired() {
		return "it was cancelled before a runner claimed it"
	}
	return fmt.Sprintf("no process of runner %q claimed it before the review expired; one needs a matching identity and a free worker", r.Review.Target.Runner)
}

// Claim creates the receipt, and returns store.ErrConflict if there is one. The
// result is Running, or else Withdrawn: then the caller only has to Finish it.
func Claim(ctx context.Context, w store.Workspace, request Request, process string) (Receipt, error) {
	r := Receipt{Request: request, Status: Running, Process: process, StartedAt: time.Now().UTC()}
	if err := store.Save(ctx, w, receiptKey(w, r.ID), r, store.Absent); err != nil {
		return r, err
	}
	now, _, err := store.Load[Request](ctx, w, requestsKey(w).Child(Name(r.ID)))
	if err == nil && (now.Withdrawn || request.Review.Expired()) {
		r.Status, r.Error = Withdrawn, request.whyUnclaimed()
	}
	return r, err
}

// Amend changes the receipt of a running restore, and fails if it has been given up for dead.
func (r *Receipt) Amend(ctx context.Context, w store.Workspace, change func(*Receipt)) error {
	stored, err := store.Update(ctx, w, receiptKey(w, r.ID), func(stored *Receipt) error {
		if stored.Status != Running {
			return fmt.Errorf("%w and reported it as interrupted", queue.ErrLeaseLost)
		}
		change(stored)
		return nil
	})
	if err == nil {
		*r = stored
	}
	return err
}

// Finish stores the result and takes the request off the queue. The process
// that ran the restore has the last word, also after it was given up for dead.
func (r Receipt) Finish(ctx context.Context, w store.Workspace) error {
	r.FinishedAt, r.Progress = time.Now().UTC(), queue.Progress{}
	if err := store.Save(ctx, w, receiptKey(w, r.ID), r, store.Any); err != nil {
		return err
	}
	return Dequeue(ctx, w, r.ID)
}

// Dequeue removes a request whose receipt is final.
func Dequeue(ctx context.Context, w store.Workspace, id string) error {
	if err := noteOutcome(ctx, w, id); err != nil {
		return err
	}
	return w.Delete(ctx, requestsKey(w).Child(Name(id)), store.Any)
}
