package queue

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// WatchRevocation returns a context that ends with Cancelled when one of the actors is a token that is revoked.
func WatchRevocation(ctx context.Context, w store.Workspace, actors ...string) (context.Context, func()) {
	return watch(ctx, func(ctx context.Context) error { return revoked(ctx, w, actors) })
}

var errRevoked = errors.New("who revoked")

// revoked is nil also when the store cannot say: work outlives a short outage.
func revoked(ctx context.Context, w store.Workspace, actors []string) error {
	for _, actor := range actors {
		if r, _ := token.RevocationOf(ctx, w, actor); r != nil {
			return fmt.Errorf("%w, %w %s", Cancelled{r.By}, errRevoked, r.Actor)
		}
	}
	return nil
}

// watch returns a context that ends with the first reason that look finds. It has looked once when it returns.
func watch(ctx context.Context, look func(context.Context) error) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	check := func() {
		if reason := look(ctx); reason != nil {
			cancel(reason)
		}
	}
	check()
	go func() {
		for Pause(ctx, cancelPoll) == nil {
			check()
		}
	}()
	return ctx, func() { cancel(errors.New("the run has ended")) }
}
