package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// MaxRequests is the most requests that may wait in one workspace.
const MaxRequests = 1000

// ErrFull refuses a request that the queue has no room for.
var ErrFull = errors.New("the queue is full")

func quotasKey(w store.Workspace) store.Key { return w.Runner("quota") }

// SetQuota tells clients how many requests a runner's host lets the workspace queue. nil sets no limit of its own.
func SetQuota(ctx context.Context, w store.Workspace, runner string, limit *int) error {
	if limit == nil {
		return w.Delete(ctx, quotasKey(w).Child(runner), store.Any)
	}
	return store.Save(ctx, w, quotasKey(w).Child(runner), *limit, store.Any)
}

// CheckRoom refuses one more request when the strictest quota has been reached.
func CheckRoom(ctx context.Context, w store.Workspace) error {
	quotas, quotaErr := store.LoadAll[int](ctx, w, quotasKey(w))
	waiting, err := w.List(ctx, requestsKey(w))
	if err := errors.Join(err, quotaErr); err != nil {
		return err
	}
	if limit := slices.Min(append(quotas, MaxRequests)); len(waiting) >= limit {
		return fmt.Errorf("%w: %d requests are waiting already, and this workspace may have %d; is a daemon running?", ErrFull, len(waiting), limit)
	}
	return nil
}
