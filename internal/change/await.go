package change

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// AwaitHold returns when a runner has put a declared hold in force.
func AwaitHold(ctx context.Context, w store.Workspace, hold spec.Hold) error {
	for since := time.Now(); ; {
		entry, err := catalog.Load(ctx, w, hold.Artifact)
		if err != nil || slices.ContainsFunc(entry.Holds, func(h catalog.Hold) bool { return h.Declaration == hold.Name }) {
			return err
		}
		if err := entry.CheckKept(); err != nil {
			return err
		}
		if err := queue.Pace(ctx, since); err != nil {
			return fmt.Errorf("no daemon has put hold %q in force yet; is one running? (%w)", hold.Name, err)
		}
	}
}

// ErrNoProbe means that no runner reported in time.
var ErrNoProbe = errors.New("no daemon has probed it yet; is one running?")

// AwaitProbe returns the failures of the first probes of a revision.
func AwaitProbe(ctx context.Context, w store.Workspace, kind spec.Kind, name string, revision int) error {
	for since := time.Now(); ; {
		probes, err := queue.Probes(ctx, w, kind, name, revision)
		for _, probe := range probes {
			if probe.Error != "" {
				err = errors.Join(err, fmt.Errorf("runner %q cannot use %s %q: %s", probe.Runner, kind, name, probe.Error))
			}
		}
		if err != nil || len(probes) > 0 {
			return err
		}
		if queue.Pace(ctx, since) != nil {
			return fmt.Errorf("%s %q: %w", kind, name, ErrNoProbe)
		}
	}
}
