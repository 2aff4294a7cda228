package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Chains is what a walk of all trails found.
type Chains struct {
	Records  int
	Findings []string
	hashes   map[position]digest.SHA256
}

// Holds reports whether a runner's trail still has the record that a head names.
func (c Chains) Holds(runner string, head archive.TrailHead) bool {
	return head.Sequence == 0 || c.hashes[position{runner, head.Sequence}] == head.Hash
}

func (c *Chains) findf(format string, args ...any) {
	c.Findings = append(c.Findings, fmt.Sprintf(format, args...))
}

// VerifyChains checks every signature and link, and shows each trusted record to visit.
func (c *Checker) VerifyChains(ctx context.Context, visit func(Record)) (Chains, error) {
	chains := Chains{hashes: map[position]digest.SHA256{}}
	runners, err := c.workspace.List(ctx, trailsKey)
	if err != nil {
		return chains, err
	}
	for runner := range c.history {
		runners = append(runners, runner)
	}
	slices.Sort(runners)
	for _, runner := range slices.Compact(runners) {
		if err := c.verifyChain(ctx, runner, &chains, visit); err != nil {
			return chains, err
		}
	}
	return chains, nil
}

func (c *Checker) verifyChain(ctx context.Context, runner string, chains *Chains, visit func(Record)) error {
	// The note of the head is read first, as a daemon may be appending.
	noted, _, err := store.LoadOrZero[archive.TrailHead](ctx, c.workspace, headsKey.Child(runner))
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return err
	}
	list, err := sequences(ctx, c.workspace, runner)
	if err != nil {
		return err
	}
	var previous archive.TrailHead
	for r, err := range readEach(ctx, c.workspace, runner, list) {
		sequence := list[0]
		list = list[1:]
		if err == nil {
			chains.hashes[position{runner, sequence}] = r.Hash
			err = c.Check(ctx, r)
		}
		if _, distrusted := errors.AsType[Distrust](err); distrusted || errors.Is(err, store.ErrBadRecord) {
			chains.findf("record %d of runner %q: %v", sequence, runner, err)
		} else if err != nil {
			return err
		} else {
			visit(r)
		}
		if sequence != previous.Sequence+1 {
			chains.findf("records %d to %d of runner %q are gone", previous.Sequence+1, sequence-1, runner)
		} else if err == nil && r.Previous != previous.Hash {
			chains.findf("record %d of runner %q does not follow from the one before it, which was changed", sequence, runner)
		}
		previous = archive.TrailHead{Sequence: sequence, Hash: r.Hash}
		chains.Records++
	}
	if noted.Sequence > previous.Sequence {
		chains.findf("the trail of runner %q was shortened: it ends at record %d, and had %d", runner, previous.Sequence, noted.Sequence)
	}
	return nil
}
