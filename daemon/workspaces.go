package daemon

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/runner"
)

// RunEach is Run for several workspaces. What ends one, such as a retired key, ends all.
func RunEach(stop, abort context.Context, processes runner.Processes) error {
	group, stop := errgroup.WithContext(stop)
	for _, p := range processes {
		group.Go(func() error { return Run(stop, abort, p) })
	}
	return group.Wait()
}

// OnceEach is Once for several workspaces. A failure in one stops no other.
func OnceEach(stop, abort context.Context, processes runner.Processes) error {
	var group errgroup.Group
	for _, p := range processes {
		group.Go(func() error { return Once(stop, abort, p) })
	}
	return group.Wait()
}
