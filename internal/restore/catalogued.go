package restore

import (
	"context"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// Catalogued returns a runner's means to read an artifact, which record what they find out about its copies.
func Catalogued(ctx context.Context, p *runner.Process, c *catalog.Catalog, a catalog.Artifact, env engine.Env) (Stored, error) {
	copies, err := Copies(ctx, c, a, p.OpenBucket)
	if len(copies) > 0 {
		err = nil
	}
	return Stored{
		Sidecar: a.Facts, Copies: copies, Identities: p.Identities, Env: env, OnProgress: func(queue.Progress) {},
		OnRead: func(stored *replica.Replica, readErr error) { reportRead(ctx, p, a, stored, readErr) },
	}, err
}

// reportRead lets only a runner that writes a destination call its copy missing:
// on another host, the same path may simply be another place.
func reportRead(ctx context.Context, p *runner.Process, a catalog.Artifact, stored *replica.Replica, readErr error) {
	if status, _ := replica.Verdict(readErr); status == catalog.Missing && a.Facts.Runner != p.Name() {
		return
	}
	if err := upkeep.Report(ctx, p, stored, readErr); err != nil {
		p.Log.Warn("the verdict on a copy could not be recorded", "artifact", a.ID, "error", err)
	}
}

// MarkRestored records that an artifact has been restored whole.
func MarkRestored(ctx context.Context, w store.Workspace, id string) error {
	return catalog.Update(context.WithoutCancel(ctx), w, id, func(e *catalog.Entry) error {
		e.RestoredAt = time.Now().UTC()
		return nil
	})
}
