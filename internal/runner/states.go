package runner

import (
	"context"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/tfstate"
)

// Follow confines the process, before it does any work, to what Terraform's states have.
// With nil it records that the runner follows none, unless another of its daemons may.
func (p *Process) Follow(ctx context.Context, states *tfstate.Follower) error {
	if states == nil {
		daemons, err := queue.Daemons(ctx, p.Workspace, p.Name())
		if err != nil || slices.ContainsFunc(daemons, func(l queue.Lease) bool { return l.Process != p.Lease.Process }) {
			return err
		}
		return tfstate.Forget(ctx, p.Workspace, p.Name())
	}
	if err := states.Start(ctx, p.Workspace, p.Name(), p.Log); err != nil {
		return err
	}
	p.States = states
	_, err := p.Declarations(ctx)
	return err
}

// Declarations reads the set that this process acts on. From then on, Admit refuses what that leaves out.
func (p *Process) Declarations(ctx context.Context) (declared.Set, error) {
	if p.States == nil {
		return declared.Load(ctx, p.Workspace)
	}
	p.listing.Lock() // so that an older reading cannot replace a newer
	defer p.listing.Unlock()
	set, err := declared.Load(ctx, p.Workspace)
	if err != nil {
		return set, err
	}
	set = p.States.Only(set)
	reported := map[declared.Listed]bool{}
	if earlier := p.listed.Swap(&set); earlier != nil {
		for _, l := range earlier.LeftOut() {
			reported[l.Listed] = true
		}
	}
	for _, l := range set.LeftOut() {
		if !reported[l.Listed] {
			p.Log.Warn(l.Error())
		}
	}
	return set, nil
}

// DeclarationsNow is Declarations after a new look at the states, for a request that may have come straight after an apply.
func (p *Process) DeclarationsNow(ctx context.Context) (declared.Set, error) {
	if p.States != nil {
		if err := p.States.Look(ctx); err != nil {
			return declared.Set{}, err
		}
	}
	return p.Declarations(ctx)
}
