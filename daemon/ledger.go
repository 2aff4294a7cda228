package daemon

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

const (
	// ledgerBatch is the fewest revisions that are recorded between two notes of the progress.
	ledgerBatch = 20
	// ledgerBatches is the most such notes, as each has the size of all declarations.
	ledgerBatches = 100
)

// recordChanges puts the declarations' revisions in the trail. One process does it for all, or each would record them.
func (p *performer) recordChanges() error {
	if events, err := p.Trail.Unrecorded(p.ctx, p.set); err != nil || len(events) == 0 {
		return err
	}
	err := queue.Alone(p.ctx, p.Workspace, "ledger", p.Lease.Process, func(fence queue.Fence) error {
		events, err := p.Trail.Unrecorded(p.ctx, p.set)
		replicas, replicasErr := queue.Daemons(p.ctx, p.Workspace, p.Name())
		if err := cmp.Or(err, replicasErr); err != nil {
			return err
		}
		for batch := range slices.Chunk(events, max(ledgerBatch, len(events)/ledgerBatches)) {
			if err := fence(p.ctx); err != nil {
				return err
			}
			started := time.Now()
			if err := p.Trail.RecordChanges(p.ctx, batch); err != nil {
				return err
			}
			// Whoever appends without a break wins every race for the next place, and the others' backups would wait.
			if len(replicas) > 1 {
				_ = queue.Pause(p.ctx, time.Since(started)/2)
			}
		}
		return nil
	})
	if errors.Is(err, queue.ErrTaken) || errors.Is(err, queue.ErrLeaseLost) {
		return nil
	}
	return err
}
