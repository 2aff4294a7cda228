// Package change says what a change of a declaration would cost, and refuses
// those that would strand backups. It only reads.
package change

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Rule judges the change from before to after. Both are valid; before is nil
// for a creation, and after for a deletion. A rename is one of each.
type Rule[T spec.Declaration] func(ctx context.Context, w store.Workspace, before, after *T) (warnings []string, err error)

// Runner is the Rule for runners.
func Runner(ctx context.Context, w store.Workspace, before, after *spec.Runner) (warnings []string, err error) {
	if after == nil {
		return nil, nil
	}
	checker, err := audit.NewChecker(ctx, w)
	if err != nil {
		return nil, err
	}
	if checker.Revoked(after.Key()) {
		return nil, errors.New("this key has been revoked, and a revocation is for ever; make a new key")
	}
	if before != nil && before.Key() != after.Key() {
		warnings = append(warnings, fmt.Sprintf("Runner %q gets a new key. Print the recovery kit again (agecask kit): the old kit cannot prove new backups. A daemon may use the old key, unless it is revoked, for another %s.", after.Name, after.Overlap()))
	}
	for _, revoked := range after.RevokedKeys {
		if before != nil && slices.Contains(before.RevokedKeys, revoked) {
			continue
		}
		if revoked.LastTrustedRecord == "" {
			warnings = append(warnings, fmt.Sprintf("Without last_trusted_record, every backup that %s ever signed becomes unproven. This cannot be undone.", revoked.Key()))
			continue
		}
		known, err := checker.Knows(ctx, revoked.LastTrustedRecord)
		if err != nil {
			return nil, err
		}
		if !known {
			return nil, fmt.Errorf("last_trusted_record %s is the hash of no record in an unbroken audit trail; see: agecask audit log --json", revoked.LastTrustedRecord)
		}
	}
	return warnings, nil
}

// Destination is the Rule for destinations.
func Destination(ctx context.Context, w store.Workspace, before, after *spec.Destination) ([]string, error) {
	if after != nil {
		if err := errors.Join(declared.CheckApart(*after, w.String()), checkStagings(ctx, w, *after)); err != nil {
			return nil, err
		}
	}
	if before == nil || after != nil && after.Location() == before.Location() {
		return nil, nil
	}
	use, err := useOf(ctx, w, before.Location())
	switch {
	case err != nil || use == "":
		return nil, err
	case after != nil:
		return nil, fmt.Errorf("destination %q cannot move from %s, as it %s; declare the new place as another destination", before.Name, before.Location(), use)
	case !before.Forgettable():
		return nil, fmt.Errorf("destination %q %s. To remove the declaration and leave the objects where they are, first apply forget_on_destroy = true", before.Name, use)
	}
	return []string{fmt.Sprintf("The backups at %s stay where they are. They are not listed, checked or pruned until a destination is declared there again.", before.Location())}, nil
}

// useOf completes "the destination …", or is empty for one that is not in use.
func useOf(ctx context.Context, w store.Workspace, location spec.Location) (string, error) {
	// Runs come first: a run's artifact is catalogued before its slot is freed.
	slots, err := queue.Slots(ctx, w)
	if err != nil {
		return "", err
	}
	for _, slot := range slots {
		if slot.Active != nil && slot.Active.Intent.Entry.CopyAt(location) != nil {
			return fmt.Sprintf("is being written by run %s", slot.Active.Run.ID), nil
		}
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return "", err
	}
	for a, err := range artifacts.All(ctx, spec.Selector{}) {
		if err != nil {
			return "", err
		}
		if stored := a.CopyAt(location); stored != nil && stored.Status != catalog.Pending {
			return fmt.Sprintf("holds backups, such as %s", a.ID), nil
		}
	}
	return "", nil
}

// Source is the Rule for sources.
func Source(ctx context.Context, w store.Workspace, before, after *spec.Source) ([]string, error) {
	warnings, err := costOfStaging(ctx, w, after)
	if err != nil {
		return nil, err
	}
	more, err := costOfMove(ctx, w, before, after)
	return append(warnings, more...), err
}

func costOfMove(ctx context.Context, w store.Workspace, before, after *spec.Source) ([]string, error) {
	if before == nil || after == nil {
		return nil, nil
	}
	if before.Place() == after.Place() {
		return costOfIncludes(ctx, w, *before, *after)
	}
	count, err := countArtifacts(ctx, w, spec.Selector{Source: before.Name})
	if count == 0 {
		return nil, err
	}
	what := "now points at other data"
	if before.IsDirect() != after.IsDirect() {
		what = "changes its mode"
	}
	return []string{fmt.Sprintf("Source %q %s. Its backups so far (%d) stay restorable, and leave retention: only agecask delete removes them.", before.Name, what, count)}, err
}

// Schedule is the Rule for schedules.
func Schedule(ctx context.Context, w store.Workspace, before, after *spec.Schedule) ([]string, error) {
	if after != nil {
		warnings, err := blockedByDirectMode(ctx, w, *after)
		if err == nil && after.Retention != nil {
			var doubts []string
			doubts, err = doubtsOfPruning(ctx, w, *after)
			warnings = append(warnings, doubts...)
		}
		if before == nil || err != nil {
			return warnings, err
		}
		more, err := costOfRetention(ctx, w, *before, *after)
		return append(warnings, more...), err
	}
	count, err := countArtifacts(ctx, w, spec.Selector{Schedule: before.Name})
	if count == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("The backups of schedule %q (%d) stay listed and restorable, and leave retention: only agecask delete removes them.", before.Name, count)}, err
}

// doubtsOfPruning is a guess: credentials that cannot read mostly cannot delete either.
func doubtsOfPruning(ctx context.Context, w store.Workspace, s spec.Schedule) (warnings []string, err error) {
	destinations, err := usable[spec.Destination](ctx, w)
	for _, name := range s.Destinations {
		if d, exists := destinations[name].Current(); exists && !d.Readable() {
			warnings = append(warnings, fmt.Sprintf("Schedule %q has a retention, and destination %q has read_back = false. "+
				"Unless its credentials may delete, the backups that retention drops stay there, can no longer be restored, and make upkeep fail.", s.Name, name))
		}
	}
	return warnings, err
}

func countArtifacts(ctx context.Context, w store.Workspace, selector spec.Selector) (count int, err error) {
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return 0, err
	}
	for _, err := range artifacts.All(ctx, selector) {
		if err != nil {
			return 0, err
		}
		count++
	}
	return count, nil
}

func costOfRetention(ctx context.Context, w store.Workspace, before, after spec.Schedule) ([]string, error) {
	old, next := before.Policy(), after.Policy()
	if before.Timezone == after.Timezone {
		old.Zone = next.Zone
	}
	if before.SameAs(after.Timing) && old.Within == next.Within {
		old.Due = next.Due
	}
	if after.Retention == nil || old == next {
		return nil, nil
	}
	set, err := declared.Load(ctx, w)
	if err != nil {
		return nil, err
	}
	job, _ := set.Job(before.Name) // a dangling reference leaves enough to count with, or no source
	if job.Source.Name == "" {
		return nil, nil
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return nil, err
	}
	was, err := artifacts.Decide(ctx, job, old)
	if err != nil {
		return nil, err
	}
	will, err := artifacts.Decide(ctx, job, next)
	kept, lost := map[string]bool{}, map[string]bool{}
	for _, d := range was {
		kept[d.Artifact] = kept[d.Artifact] || d.Keep
	}
	for _, d := range will {
		if !d.Keep && kept[d.Artifact] {
			lost[d.Artifact] = true
		}
	}
	if len(lost) == 0 {
		return nil, err
	}
	return []string{fmt.Sprintf("This retention costs %d of the %d backups of schedule %q. They are deleted after its next successful run.", len(lost), len(kept), after.Name)}, err
}

// Hold is the Rule for holds.
func Hold(ctx context.Context, w store.Workspace, before, after *spec.Hold) ([]string, error) {
	if after == nil || before != nil && before.Artifact == after.Artifact {
		return nil, nil
	}
	entry, err := catalog.Load(ctx, w, after.Artifact)
	if err != nil {
		return nil, err
	}
	return nil, entry.CheckKept()
}
