package queue

import (
	"context"
	"errors"
	"iter"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// History yields the waiting requests and the runs whose ids come before a given one, or all, by falling id.
func History(ctx context.Context, w store.Workspace, before string) iter.Seq2[Run, error] {
	return func(yield func(Run, error) bool) {
		for run, err := range store.ReadAhead(allIDs(ctx, w, before), func(id string) (Run, error) { return FindRun(ctx, w, id) }) {
			if !errors.Is(err, ErrUnknown) && !errors.Is(err, store.ErrBadRecord) && !yield(run, err) {
				return
			}
		}
	}
}

// allIDs lists the requests first, as each goes only after its run is there.
func allIDs(ctx context.Context, w store.Workspace, before string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		offer := func(id string) bool {
			if before != "" && id >= before || spec.CheckID(id) != nil {
				return true
			}
			before = id
			return yield(id, nil)
		}
		waiting, err := w.List(ctx, requestsKey(w))
		if err != nil {
			yield("", err)
			return
		}
		offerWaiting := func(downTo string) bool {
			for ; len(waiting) > 0 && waiting[len(waiting)-1] > downTo; waiting = waiting[:len(waiting)-1] {
				if !offer(waiting[len(waiting)-1]) {
					return false
				}
			}
			return true
		}
		for id, err := range store.NewestFirst(ctx, w, runsKey(w)) {
			if err != nil {
				yield("", err)
			}
			if err != nil || !offerWaiting(id) || !offer(id) {
				return
			}
		}
		offerWaiting("")
	}
}
