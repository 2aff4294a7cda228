package review

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func findArtifact(ctx context.Context, artifacts *catalog.Catalog, id string) (catalog.Artifact, error) {
	a, err := artifacts.Get(ctx, id)
	if errors.Is(err, catalog.ErrUnknown) || errors.Is(err, store.ErrBadRecord) {
		err = Refusal(err.Error())
	}
	return a, err
}

func findTarget(ctx context.Context, w store.Workspace, name string) (spec.Source, Target, error) {
	source, record, err := declared.Find[spec.Source](ctx, w, name)
	if err == nil {
		_, _, err = declared.Find[spec.Runner](ctx, w, source.Runner)
	}
	if undeclared, ok := errors.AsType[declared.Undeclared](err); ok {
		err = refusef("the target cannot be used: %v", undeclared)
	}
	if err != nil {
		return source, Target{Name: name}, err
	}
	target := Target{Name: name, Revision: record.Revision(), Runner: source.Runner, Location: source.Settings().Location()}
	probes, err := queue.Probes(ctx, w, spec.KindSource, name, target.Revision)
	for _, probe := range probes {
		if probe.Runner == source.Runner {
			target.Fingerprint = probe.Fingerprint
		}
	}
	return source, target, err
}

// override applies the options to an artifact's proof, and returns the proof that they override.
func override(a catalog.Artifact, o spec.RestoreOptions) (unverified string, err error) {
	if a.Proof.Standing == catalog.Contradicted {
		return "", refusef("artifact %s is refused, and no option overrides that: %s", a.ID, a.Proof.Reason)
	}
	for _, recipient := range o.ExpectedRecipients() {
		if !slices.Contains(a.Facts.Recipients, recipient.Hash()) {
			return "", refusef("artifact %s is not encrypted to the recipient %.62s, and no option overrides that", a.ID, recipient)
		}
	}
	if !o.AcceptsSigner(a.Proof.Signer) {
		return "", refusef("artifact %s is not signed by one of signers", a.ID)
	}
	if a.Proof.Standing != catalog.Proven && !o.AllowUnverified {
		return "", refusef("artifact %s is not proven: %s; if you trust it all the same, set allow_unverified and recipients", a.ID, a.Proof.Reason)
	}
	return a.Proof.Reason, nil
}

// admit is override for an artifact that must also have a good copy.
func admit(a catalog.Artifact, o spec.RestoreOptions) (unverified string, err error) {
	if unverified, err = override(a, o); err == nil && !a.Has(catalog.Good) {
		return "", refusef("artifact %s has no good copy: the one in destination %q is %s", a.ID, a.Copies[0].Destination, a.Copies[0].Status)
	}
	return unverified, err
}

// Checked is a review that holds now.
type Checked struct {
	Catalog  *catalog.Catalog
	Artifact catalog.Artifact
	Target   spec.Source
	// Unverified says which proof is missing now, and overridden.
	Unverified string
}

// Check says whether a review still holds, for this actor. A plan, an apply and the runner each ask.
func Check(ctx context.Context, w store.Workspace, r Review, actor Actor) (c Checked, err error) {
	switch {
	case r.Refusal != "":
		return c, Refusal(r.Refusal)
	case r.Installation != w.Installation || r.Workspace != w.Name:
		return c, refusef("the review was made for another store or workspace")
	case r.Expired():
		return c, refusef("the review expired at %s; plan again", r.ExpiresAt.Format(time.RFC3339))
	case (r.Actor.Bound || actor.Bound) && r.Actor.Name != actor.Name:
		return c, refusef("the review was made by %q and cannot be applied by %q", r.Actor.Name, actor.Name)
	}
	if err := r.Options.Validate().Err(); err != nil {
		return c, Refusal(err.Error())
	}
	var now Target
	if c.Target, now, err = findTarget(ctx, w, r.Target.Name); err != nil {
		return c, err
	}
	if now.Revision != r.Target.Revision || now.Runner != r.Target.Runner || now.Location != r.Target.Location {
		return c, refusef("the target %q has changed since the review, from revision %d to %d; plan again", now.Name, r.Target.Revision, now.Revision)
	}
	if err := r.Target.CheckFingerprint(now.Fingerprint); err != nil {
		return c, err
	}
	if c.Catalog, err = catalog.Open(ctx, w); err != nil {
		return c, err
	}
	if c.Artifact, err = findArtifact(ctx, c.Catalog, r.Artifact.ID); err != nil {
		return c, err
	}
	if digest.Of(c.Artifact.Sidecar) != r.Artifact.SidecarSHA256 || c.Artifact.Facts.SHA256 != r.Artifact.SHA256 {
		return c, refusef("artifact %s is not the one that was reviewed: its hashes have changed", r.Artifact.ID)
	}
	if c.Unverified, err = admit(c.Artifact, r.Options); err != nil {
		return c, err
	}
	_, err = reviewEngine(ctx, w, c.Artifact, c.Target, r.Options)
	return c, err
}

// CheckFingerprint refuses a target that is no longer the server or path that was reviewed.
func (t Target) CheckFingerprint(now string) error {
	if t.Fingerprint != "" && now != t.Fingerprint {
		return refusef("the target %q has changed since the review: it was %q and is now %q; plan again", t.Name, t.Fingerprint, now)
	}
	return nil
}
