package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// maxNewerLooked bounds the search for newer backups that a reviewer should hear of.
const maxNewerLooked = 20

// Make reviews a valid wish, and only reads. What stands in the way of the
// restore is the review's Refusal, and not an error.
func Make(ctx context.Context, w store.Workspace, wish spec.Restore, actor Actor) (Review, error) {
	r := begin(wish.RestoreOptions, actor, wish.Validity())
	r.Installation, r.Workspace = w.Installation, w.Name
	err := r.fill(ctx, w, wish)
	if refusal, refused := errors.AsType[Refusal](err); refused {
		r.Refusal, err = string(refusal), nil
	}
	return r, err
}

// Refused returns the review of a wish that cannot even be looked into.
func Refused(wish spec.Restore, actor Actor, reason error) Review {
	r := begin(wish.RestoreOptions, actor, wish.Validity())
	r.Refusal = reason.Error()
	return r
}

func (r *Review) warnf(format string, args ...any) {
	r.Warnings = append(r.Warnings, fmt.Sprintf(format, args...))
}

func (r *Review) fill(ctx context.Context, w store.Workspace, wish spec.Restore) error {
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return err
	}
	a, err := choose(ctx, artifacts, wish)
	if err != nil {
		return err
	}
	r.Artifact = pin(a.Facts, a.Sidecar)
	r.Artifact.ID = a.ID
	target, pinned, err := findTarget(ctx, w, wish.Target)
	if r.Target = pinned; err != nil {
		return err
	}
	if r.NameGenerated = r.Options.Into == ""; r.NameGenerated {
		r.Options.Into = target.Settings().NewName(r.Options, r.ReviewedAt)
	}
	if r.Unverified, err = admit(a, r.Options); err != nil {
		return err
	}
	if r.Warnings, err = reviewEngine(ctx, w, a, target, r.Options); err != nil {
		return err
	}
	r.warnOfArtifact(a)
	r.warnOfNewer(ctx, artifacts, a)
	return r.warnOfRunner(ctx, w)
}

func choose(ctx context.Context, artifacts *catalog.Catalog, wish spec.Restore) (catalog.Artifact, error) {
	if wish.Artifact != "" {
		return findArtifact(ctx, artifacts, wish.Artifact)
	}
	latest, passedOver, err := artifacts.Latest(ctx, wish.Selector)
	switch {
	case err != nil:
		return catalog.Artifact{}, err
	case latest != nil:
		return *latest, nil
	case len(passedOver) > 0 && passedOver[0].Proof.Standing == catalog.Signed:
		return catalog.Artifact{}, refusef("a direct backup is never taken as the latest; to restore the newest, set artifact = %q, allow_unverified and recipients", passedOver[0].ID)
	case len(passedOver) > 0:
		return catalog.Artifact{}, refusef("no backup that matches is proven, undamaged and above suspicion; the newest, %s, is not: %s", passedOver[0].ID, shortcoming(passedOver[0]))
	}
	return catalog.Artifact{}, refusef("no backup matches; see those that exist with: agecask list")
}

func shortcoming(a catalog.Artifact) string {
	switch {
	case a.Proof.Standing != catalog.Proven:
		return a.Proof.Reason
	case a.Suspicion() != "":
		return a.Suspicion()
	}
	return "it has no good copy"
}

func (r *Review) warnOfProof(a catalog.Artifact) {
	if a.Proof.Standing == catalog.Signed {
		r.warnf("UNVERIFIED: %s. Anyone who can write the destination could have changed its rows.", r.Unverified)
	} else if r.Unverified != "" {
		r.warnf("UNVERIFIED: %s. Anyone who can write the destination could have made this backup.", r.Unverified)
	}
}

func (r *Review) warnOfArtifact(a catalog.Artifact) {
	r.warnOfProof(a)
	if r.Options.AllowUnaudited {
		r.warnf("The restore goes ahead even if the audit trail cannot be written.")
	}
	if a.Suspicion() != "" {
		r.warnf("This backup is suspect: %s.", a.Suspicion())
	}
	if a.Facts.Source != r.Target.Name {
		r.warnf("The backup is of source %q, and the target is %q.", a.Facts.Source, r.Target.Name)
	}
	for _, c := range a.Copies {
		if c.Status == catalog.Damaged || c.Status == catalog.Missing {
			r.warnf("The copy in destination %q is %s.", c.Destination, c.Status)
		}
	}
}

func (r *Review) warnOfNewer(ctx context.Context, artifacts *catalog.Catalog, chosen catalog.Artifact) {
	looked, good := 0, ""
	for a, err := range artifacts.All(ctx, spec.Selector{Source: chosen.Facts.Source}) {
		// A newer one that cannot be read is no reason to refuse the one that can.
		if err != nil {
			r.warnf("Newer backups could not be looked at: %v.", err)
		}
		if looked++; err != nil || looked > maxNewerLooked || !a.Facts.CreatedAt.After(chosen.Facts.CreatedAt) {
			break
		}
		if a.Suspicion() != "" {
			r.warnf("The newer backup %s is suspect: %s.", a.ID, a.Suspicion())
		} else if !a.Counts() {
			r.warnf("The newer backup %s cannot be used: %s.", a.ID, shortcoming(a))
		} else if good == "" {
			good = a.ID
		}
	}
	if good != "" {
		r.warnf("This is not the latest backup of its source: %s is.", good)
	}
	for _, skipped := range artifacts.Skipped {
		r.warnf("A record was passed over, and may be of a newer backup: %v.", skipped)
	}
}

func (r *Review) warnOfRunner(ctx context.Context, w store.Workspace) error {
	if r.Target.Fingerprint == "" {
		r.warnf("Runner %q has not yet reached this revision of the target, so the review cannot pin its fingerprint.", r.Target.Runner)
	}
	daemons, err := queue.Daemons(ctx, w, r.Target.Runner)
	if !slices.ContainsFunc(daemons, func(l queue.Lease) bool { return l.Opens(r.Artifact.Recipients) }) {
		r.warnf("No running process of runner %q holds a matching identity. The restore waits for one until the review expires: agecask daemon --key FILE --once --identity FILE.", r.Target.Runner)
		if w.Name != spec.DefaultWorkspace {
			r.warnf("That daemon's --config must also name the identity's recipient in identities, in the block of workspace %q.", w.Name)
		}
	}
	return err
}

func reviewEngine(ctx context.Context, w store.Workspace, a catalog.Artifact, target spec.Source, o spec.RestoreOptions) ([]string, error) {
	settings := target.Settings()
	if settings.Engine() != a.Facts.Engine {
		return nil, refusef("the backup is of engine %s, and the target %q of engine %s", a.Facts.Engine, target.Name, settings.Engine())
	}
	var origin spec.Settings
	record, err := declared.Get[spec.Source](ctx, w, a.Facts.Source)
	if source, ok := record.At(a.Facts.SourceRevision); err == nil && ok && a.Facts.Installation == w.Installation && source.Validate().Err() == nil {
		origin = source.Settings()
	}
	warnings, err := o.Review(settings, origin)
	if err != nil {
		return nil, Refusal(err.Error())
	}
	return warnings, nil
}
