package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Distrust is a reason not to believe a signature. Any other error from a
// Checker means that the store could not be read.
type Distrust string

func (d Distrust) Error() string { return string(d) }

// Checker knows which keys to believe. It is for a short time.
type Checker struct {
	workspace store.Workspace
	history   map[string][]keys.PublicKey
	revoked   map[keys.PublicKey][]digest.SHA256
	// chains holds the hashes of each runner's unbroken chain, once a revocation has called for it.
	chains map[string][]digest.SHA256
	mu     sync.Mutex
}

// NewChecker reads the runners' keys. It fails on a bad record, which could hold a revocation.
func NewChecker(ctx context.Context, w store.Workspace) (*Checker, error) {
	runners, err := declared.All[spec.Runner](ctx, w)
	if err != nil {
		return nil, fmt.Errorf("reading the runners' keys: %w", err)
	}
	c := &Checker{workspace: w, history: map[string][]keys.PublicKey{}, revoked: declared.Revocations(runners), chains: map[string][]digest.SHA256{}}
	for name, runner := range runners {
		c.history[name] = declared.KeyHistory(runner)
	}
	return c, nil
}

// Owns reports whether a runner has ever had a key.
func (c *Checker) Owns(runner string, key keys.PublicKey) bool {
	return slices.Contains(c.history[runner], key)
}

// IsRunnerKey reports whether any runner has ever had a key.
func (c *Checker) IsRunnerKey(key keys.PublicKey) bool {
	for runner := range c.history {
		if c.Owns(runner, key) {
			return true
		}
	}
	return false
}

// Revoked reports whether a key has ever been revoked.
func (c *Checker) Revoked(key keys.PublicKey) bool { return len(c.revoked[key]) > 0 }

// Check says whether a record is what its runner wrote in this installation.
func (c *Checker) Check(ctx context.Context, r Record) error {
	key, err := r.signed.signer()
	switch {
	case err != nil:
		return Distrust(err.Error())
	case !c.Owns(r.Runner, key):
		return Distrust(fmt.Sprintf("it is signed by a key that runner %q never had", r.Runner))
	case r.Installation != c.workspace.Installation:
		return Distrust("it belongs to another installation")
	}
	return c.CheckRevocation(ctx, key, r)
}

// CheckRevocation says whether key was still trusted when a record was written.
// That is decided by the chain and not by times, which a thief can choose.
func (c *Checker) CheckRevocation(ctx context.Context, key keys.PublicKey, r Record) error {
	if !c.Revoked(key) {
		return nil
	}
	chain, err := c.chain(ctx, r.Runner)
	if err != nil {
		return err
	}
	last := slices.IndexFunc(chain, func(hash digest.SHA256) bool { return slices.Contains(c.revoked[key], hash) })
	if slices.Contains(c.revoked[key], "") || !slices.Contains(chain[:last+1], r.Hash) {
		return Distrust("it is signed by a revoked key, after the last record that is still trusted")
	}
	return nil
}

func (c *Checker) chain(ctx context.Context, runner string) ([]digest.SHA256, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if chain, ok := c.chains[runner]; ok {
		return chain, nil
	}
	list, err := sequences(ctx, c.workspace, runner)
	if err != nil {
		return nil, err
	}
	var chain []digest.SHA256
	previous := digest.SHA256("")
	for r, err := range readEach(ctx, c.workspace, runner, list) {
		if err != nil && !errors.Is(err, store.ErrNotFound) && !errors.Is(err, store.ErrBadRecord) {
			return nil, err
		}
		if err != nil || r.Sequence != int64(len(chain))+1 || r.Previous != previous {
			break
		}
		chain, previous = append(chain, r.Hash), r.Hash
	}
	c.chains[runner] = chain
	return chain, nil
}

// Knows reports whether a record with this hash is in some runner's unbroken chain.
func (c *Checker) Knows(ctx context.Context, hash digest.SHA256) (bool, error) {
	for runner := range c.history {
		if chain, err := c.chain(ctx, runner); err != nil || slices.Contains(chain, hash) {
			return err == nil, err
		}
	}
	return false, nil
}
