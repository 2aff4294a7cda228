package fsys

import (
	"context"
	"errors"
	"time"
)

const (
	// patience is how long a network mount may be silent, and how long work may take to heed the end of its context.
	patience      = time.Minute
	knockInterval = 10 * time.Second
)

// Attend waits for work on some paths, which a dead mount would block beyond any cancellation. If a path
// falls silent, or work outlasts ctx, work is left behind: it may share nothing unguarded with its caller.
func Attend[T any](ctx context.Context, paths []string, work func() (T, error)) (none T, _ error) {
	var result T
	var workErr error
	if err := host.attend(ctx, paths, func() { result, workErr = work() }); err != nil {
		return none, err
	}
	return result, workErr
}

func (m *mounts) attend(ctx context.Context, paths []string, work func()) error {
	if err := m.reachAll(ctx, paths); err != nil {
		return err
	}
	done, finish := context.WithCancel(context.Background())
	go func() {
		defer finish()
		work()
	}()
	var overdue <-chan time.Time
	for ended := ctx.Done(); ; {
		select {
		case <-done.Done():
			return nil
		case <-ended:
			ended, overdue = nil, time.After(patience)
		case <-overdue:
			return context.Cause(ctx)
		case <-time.After(knockInterval):
			if err := m.reachAll(done, paths); errors.Is(err, ErrSilent) {
				return err
			}
		}
	}
}

func (m *mounts) reachAll(ctx context.Context, paths []string) error {
	for _, name := range paths {
		if err := m.reach(ctx, name, patience); err != nil {
			return err
		}
	}
	return nil
}
