package cli

import (
	"context"

	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/tfstate"
)

// followingStates runs a daemon whose process is confined to the states, if any are named.
func followingStates(ctx context.Context, p *runner.Process, addresses []string, run func() error) (err error) {
	var states *tfstate.Follower
	if len(addresses) > 0 {
		if states, err = tfstate.Open(ctx, addresses); err != nil {
			return usagef("--terraform-state: %w", err)
		}
		defer states.Close()
	}
	if err := p.Follow(ctx, states); err != nil {
		return err
	}
	return run()
}
