package backup

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// suspicion compares a new backup with the last accepted one. Adopted backups
// count too: after a rebuild, the databases start out empty.
func suspicion(ctx context.Context, w store.Workspace, job declared.Job, now archive.Contents) (string, error) {
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return "", err
	}
	series := job.Series()
	for last, err := range artifacts.All(ctx, spec.Selector{Schedule: job.Schedule.Name}) {
		if err != nil {
			return "", err
		}
		if !last.Counts() || last.Series != series && (last.Series != "" || last.Facts.Source != job.Source.Name) {
			continue
		}
		was := humanize.IBytes(uint64(last.Facts.DataSize))
		if now.DataSize == 0 && last.Facts.DataSize > 0 || now.DataMembers == 0 && last.Facts.DataMembers > 0 {
			return fmt.Sprintf("it is empty, and %s held %s", last.ID, was), nil
		}
		if float64(now.DataSize) < job.Schedule.ShrinkFraction()*float64(last.Facts.DataSize) {
			return fmt.Sprintf("it holds %s, and %s held %s", humanize.IBytes(uint64(now.DataSize)), last.ID, was), nil
		}
		break
	}
	return "", nil
}
