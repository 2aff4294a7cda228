package review

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const maxRecent = 100

// Outcome is a restore that ran, in brief. Receipts lie by hash, so the last outcomes are also kept in order.
type Outcome struct {
	// Number counts the workspace's outcomes from 1.
	Number     int64     `json:"number"`
	ID         string    `json:"request_id"`
	Status     Status    `json:"status"`
	FinishedAt time.Time `json:"finished_at"`
}

func recentKey(w store.Workspace) store.Key { return w.Runner("recent-restores") }

// Recent returns the last outcomes, oldest first.
func Recent(ctx context.Context, w store.Workspace) ([]Outcome, error) {
	outcomes, _, err := store.LoadOrZero[[]Outcome](ctx, w, recentKey(w))
	return outcomes, err
}

// noteOutcome may be repeated. An unusable record must not keep a request in the queue.
func noteOutcome(ctx context.Context, w store.Workspace, id string) error {
	r, _, err := store.LoadOrZero[Receipt](ctx, w, receiptKey(w, id))
	if err == nil && (r.Status == Succeeded || r.Status == Failed) {
		_, err = store.Update(ctx, w, recentKey(w), func(recent *[]Outcome) error {
			if slices.ContainsFunc(*recent, func(o Outcome) bool { return o.ID == id && o.Status == r.Status }) {
				return store.ErrUnchanged
			}
			outcome := Outcome{1, id, r.Status, r.FinishedAt}
			if count := len(*recent); count > 0 {
				outcome.Number += (*recent)[count-1].Number
			}
			*recent = append((*recent)[max(0, len(*recent)+1-maxRecent):], outcome)
			return nil
		})
	}
	if errors.Is(err, store.ErrBadRecord) {
		return nil
	}
	return err
}
