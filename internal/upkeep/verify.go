package upkeep

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Verify checks an artifact's proof, hashes each of its copies now, and records the verdicts.
func Verify(ctx context.Context, p *runner.Process, set declared.Set, id string, notes *queue.Notes) error {
	k, err := newKeeper(ctx, p, set, notes)
	if err != nil {
		return err
	}
	a, err := k.catalog.Get(ctx, id)
	if err != nil {
		return err
	}
	if !a.Proof.Genuine() {
		return fmt.Errorf("artifact %s is not proven: %s", id, a.Proof.Reason)
	}
	for _, stored := range a.Copies {
		if copyErr := k.verify(ctx, a, stored); copyErr != nil {
			err = errors.Join(err, fmt.Errorf("the copy in destination %q: %w", stored.Destination, copyErr))
		} else {
			notes.Add("the copy in destination %q is %s", stored.Destination, a.Verified())
		}
	}
	return err
}

func (k *keeper) verify(ctx context.Context, a catalog.Artifact, stored catalog.Copy) error {
	if stored.Status == catalog.Pending || stored.Status == catalog.Deleting {
		return fmt.Errorf("it is %s", stored.Status)
	}
	r, d, err := k.open(ctx, a, stored)
	if err != nil {
		return err
	}
	if !d.Readable() {
		return errors.New("it cannot be hashed, as the destination has read_back = false")
	}
	err = r.Check(ctx, a.Facts.Contents, true)
	return errors.Join(err, Report(ctx, k.Process, r, err))
}

// Test probes one destination, and fails if that does.
func Test(ctx context.Context, p *runner.Process, destination string, notes *queue.Notes) error {
	set, err := declared.Load(ctx, p.Workspace) // the request may be newer than the daemon's view
	if err != nil {
		return err
	}
	subject := queue.Probe{Kind: spec.KindDestination, Name: destination, Runner: p.Name(), Revision: set.Destinations[destination].Revision()}
	result := ProberOf(p, set).Probe(ctx, subject)
	if ctx.Err() != nil {
		return context.Cause(ctx) // an interrupted probe has found out nothing
	}
	if result.Note != "" {
		notes.Add("%s", result.Note)
	}
	if err = result.Publish(ctx, p.Workspace); result.Error != "" {
		err = errors.Join(errors.New(result.Error), err)
	}
	return err
}
