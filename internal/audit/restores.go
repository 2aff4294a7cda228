package audit

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// LastOfRestore returns what a runner last recorded of a restore that it claimed at a time, or the zero Event.
func LastOfRestore(ctx context.Context, w store.Workspace, runner, requestID string, claimed time.Time) (Event, error) {
	last, err := head(ctx, w, runner)
	if err != nil {
		return Event{}, err
	}
	for r, err := range backwards(ctx, w, position{runner, last.Sequence}) {
		switch {
		case errors.Is(err, store.ErrBadRecord):
		case err != nil || r.Time.Before(claimed):
			return Event{}, err
		case r.Workspace == w.Name && r.Restore != nil && r.Restore.RequestID == requestID:
			return r.Event, nil
		}
	}
	return Event{}, nil
}
