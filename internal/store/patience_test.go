package store

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyTheServersDelayIsNoAnswer(t *testing.T) {
	wait := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for name, c := range map[string]struct {
		callerWaits time.Duration
		call        func(context.Context) error
		noAnswer    bool
	}{
		"a silent server":       {time.Hour, wait, true},
		"a caller that gave up": {time.Second, wait, false},
		"a refusal":             {time.Hour, func(context.Context) error { return ErrConflict }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), c.callerWaits)
			defer cancel()
			if err := Within(ctx, time.Minute, c.call); err == nil || errors.Is(err, ErrNoAnswer) != c.noAnswer {
				t.Errorf("%s: got %v", name, err)
			}
		})
	}
}
