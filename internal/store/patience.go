package store

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// ErrNoAnswer marks a call that a store's server has kept waiting for too long.
var ErrNoAnswer = errors.New("no answer")

// Within gives one call to a store's server so much time, and says if it failed for want of more.
func Within(ctx context.Context, patience time.Duration, call func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := call(limited)
	if err != nil && limited.Err() != nil && ctx.Err() == nil {
		return fmt.Errorf("%w within %s: %w", ErrNoAnswer, patience, err)
	}
	return err
}
