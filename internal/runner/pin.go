package runner

import (
	"context"
	"crypto/rand"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// Pin keeps an artifact from deletion until release is called or the process ends.
// If the store is away at the release, the process keeps trying in the background.
func (p *Process) Pin(ctx context.Context, artifact, purpose string) (release func(), err error) {
	pin := catalog.Pin{Process: p.Lease.Process, Purpose: purpose, Nonce: rand.Text()}
	unpin := func() error { return catalog.RemovePin(p.living, p.Workspace, artifact, pin) }
	release = func() {
		if unpin() == nil {
			return
		}
		go func() {
			for queue.Pause(p.living, renewEvery) == nil {
				if unpin() == nil {
					return
				}
			}
		}()
	}
	if err := catalog.AddPin(ctx, p.Workspace, artifact, pin); err != nil {
		release() // only the reply may have been lost
		return nil, err
	}
	return release, nil
}
