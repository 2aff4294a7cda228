package review

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// MaxRequests is the most restores that may wait or run in one workspace.
const MaxRequests = 100

// CheckRoom refuses one more restore when the queue is full.
func CheckRoom(ctx context.Context, w store.Workspace) error {
	open, err := w.List(ctx, requestsKey(w))
	if len(open) >= MaxRequests {
		return fmt.Errorf("%w: %d restores are waiting or running, which is the limit; is a daemon running?", queue.ErrFull, len(open))
	}
	return err
}

// All yields every restore whose Name comes after a given one, in that order.
func All(ctx context.Context, w store.Workspace, after string) iter.Seq2[Receipt, error] {
	return func(yield func(Receipt, error) bool) {
		requests, requestsErr := w.List(ctx, requestsKey(w))
		receipts, err := w.List(ctx, receiptsKey(w))
		if err := errors.Join(requestsErr, err); err != nil {
			yield(Receipt{}, err)
			return
		}
		names := slices.DeleteFunc(slices.Concat(requests, receipts), func(name string) bool { return name <= after })
		slices.Sort(names)
		for r, err := range store.ReadEach(slices.Compact(names), func(name string) (Receipt, error) {
			r, _, err := findNamed(ctx, w, name)
			return r, err
		}) {
			if !errors.Is(err, store.ErrBadRecord) && (err != nil || r.ID != "") && !yield(r, err) {
				return
			}
		}
	}
}
