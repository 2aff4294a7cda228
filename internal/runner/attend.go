package runner

import (
	"context"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Fingerprint is that of a source's engine, and ends also when the source's mount is dead.
func Fingerprint(ctx context.Context, source spec.Source, e engine.Engine) (string, error) {
	return fsys.Attend(ctx, source.Needs().Paths, func() (string, error) { return e.Fingerprint(ctx) })
}

// Prepare is that of a source's engine, and ends also when the source's mount is dead.
func Prepare(ctx context.Context, source spec.Source, e engine.Engine) (engine.Dump, error) {
	return fsys.Attend(ctx, source.Needs().Paths, func() (engine.Dump, error) { return e.Prepare(ctx) })
}
