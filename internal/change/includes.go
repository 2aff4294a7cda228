package change

import (
	"context"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// costOfIncludes counts the backups that leave retention or return to it, as a source stays in its place.
func costOfIncludes(ctx context.Context, w store.Workspace, before, after spec.Source) (warnings []string, _ error) {
	record, err := declared.Get[spec.Source](ctx, w, before.Name)
	affected := func(then spec.Source) bool {
		return then.Place() == after.Place() && before.IncludesOtherData(then) != after.IncludesOtherData(then)
	}
	if err != nil || !slices.ContainsFunc(record.History, func(r declared.Revision[spec.Source]) bool { return r.Spec != nil && affected(*r.Spec) }) {
		return nil, err
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return nil, err
	}
	var leaving, returning int
	for a, err := range artifacts.All(ctx, spec.Selector{Source: before.Name}) {
		switch then, known := record.At(a.Facts.SourceRevision); {
		case err != nil:
			return nil, err
		case !known || !affected(then):
		case after.IncludesOtherData(then):
			leaving++
		default:
			returning++
		}
	}
	if leaving > 0 {
		warnings = append(warnings, fmt.Sprintf("Source %q now includes other data than %d of its backups hold. They stay restorable, and leave retention for as long as it does.", after.Name, leaving))
	}
	if returning > 0 {
		warnings = append(warnings, fmt.Sprintf("Source %q no longer includes other data than %d of its earlier backups hold. They return to retention, and may be deleted after the next run.", after.Name, returning))
	}
	return warnings, nil
}
