package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// MaxRequests is the most requests that may wait in one workspace.
const MaxRequests = 1000

// ErrFull refuses a request that the queue has no room for.
var ErrFull = errors.New("the queue is full")

// CheckRoom refuses one more request when the strictest quota has been reached.
func CheckRoom(ctx context.Context, w store.Workspace) error {
	quota, quotaErr := declared.LoadQuota(ctx, w)
	waiting, err := w.List(ctx, requestsKey(w))
	if err := errors.Join(err, quotaErr); err != nil {
		return err
	}
	limit := MaxRequests
	if quota.QueuedRuns != nil {
		limit = min(limit, *quota.QueuedRuns)
	}
	if len(waiting) >= limit {
		return fmt.Errorf("%w: %d requests are waiting already, and this workspace may have %d; is a daemon running?", ErrFull, len(waiting), limit)
	}
	return nil
}
