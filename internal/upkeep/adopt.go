package upkeep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Adoption asks for the artifacts in a destination to be catalogued.
type Adoption struct {
	Destination spec.Destination
	// Signers are trusted beside the keys that this store's runners have had.
	Signers []keys.PublicKey
	// Unverified also takes artifacts that lack proof. They stay unproven.
	Unverified bool
	Actor      string
}

// Outcome is what became of one artifact in an adoption.
type Outcome string

// The outcomes.
const (
	Adopted  Outcome = "adopted"
	Unproven Outcome = "catalogued as unproven"
	Known    Outcome = "already catalogued"
	Refused  Outcome = "refused"
)

// Adoptee is one artifact that an adoption found.
type Adoptee struct {
	ID       string  `json:"id"`
	Schedule string  `json:"schedule"`
	Outcome  Outcome `json:"outcome"`
	Reason   string  `json:"reason,omitzero"`
}

// Adopt brings validly signed artifacts into the catalogue, on hold. It writes nothing to the destination.
func Adopt(ctx context.Context, p *runner.Process, adoption Adoption) ([]Adoptee, error) {
	k, err := newKeeper(ctx, p, declared.Set{}, &queue.Notes{})
	if err != nil {
		return nil, err
	}
	defer func() { _ = queue.Tell(ctx, p.Workspace, queue.Anything) }() // the next run makes up for a failure
	bucket, err := p.OpenBucket(ctx, adoption.Destination)
	if err != nil {
		return nil, err
	}
	checker := k.catalog.Checker()
	scanner := replica.Scanner{Bucket: bucket, Destination: adoption.Destination, Trusted: func(key keys.PublicKey) bool {
		return !checker.Revoked(key) && (slices.Contains(adoption.Signers, key) || checker.IsRunnerKey(key))
	}}
	found, err := scanner.Scan(ctx, p.Workspace.Name+"/", "")
	if err != nil {
		return nil, err
	}
	adoptees := []Adoptee{}
	for _, f := range slices.Backward(found) {
		outcome, reason, err := k.adopt(ctx, adoption, f, f.Replicas(bucket))
		if err != nil {
			return adoptees, fmt.Errorf("artifact %s: %w", f.ID, err)
		}
		adoptees = append(adoptees, Adoptee{f.ID, f.Facts.Schedule, outcome, reason})
	}
	return adoptees, nil
}

func (k *keeper) adopt(ctx context.Context, adoption Adoption, f replica.Found, candidates []*replica.Replica) (Outcome, string, error) {
	known, err := k.catalog.Get(ctx, f.ID)
	if err != nil && !errors.Is(err, catalog.ErrUnknown) {
		return "", "", err
	}
	catalogued, proven := err == nil, f.Proof.Genuine()
	switch {
	case f.Proof.Standing == catalog.Contradicted || !proven && !adoption.Unverified && !catalogued:
		return Refused, f.Proof.Reason, nil
	case catalogued && known.Sidecar != f.Sidecar:
		return Refused, "the catalogue has another artifact with this id", nil
	case catalogued && known.CopyAt(adoption.Destination.Location()) != nil && (known.Proof.Standing != catalog.Unverified || !proven):
		return Known, "", nil
	case !f.Has(catalog.Good):
		return Refused, f.Copies[0].Reason, nil
	}
	stored, err := genuine(ctx, f, candidates)
	if _, isVerdict := replica.Verdict(err); isVerdict {
		return Refused, err.Error(), nil
	} else if err != nil {
		return "", "", err
	}

	if proven && !known.Proof.Genuine() {
		event := audit.Event{
			Type: audit.BackupAdopted, Actor: adoption.Actor, Artifact: f.ID, Schedule: f.Facts.Schedule,
			Destination: adoption.Destination.Name, Backup: audit.BackupOf(f.Facts, f.Sidecar, f.Proof.Signer),
		}
		if err := k.Trail.Append(ctx, event); err != nil {
			return "", "", err
		}
	}
	if catalogued {
		err = catalog.Update(ctx, k.Workspace, f.ID, func(e *catalog.Entry) error {
			if proven {
				e.Signature = f.Signature
			}
			if e.CopyAt(stored.Location) == nil {
				e.Copies = append(e.Copies, stored)
			}
			return nil
		})
	} else {
		entry := f.Entry
		entry.Copies, entry.Holds = []catalog.Copy{stored}, []catalog.Hold{{Reason: "adopted", Actor: adoption.Actor}}
		if err = catalog.Add(ctx, k.Workspace, entry); errors.Is(err, store.ErrConflict) {
			return Known, "", nil
		}
	}
	if !proven && !known.Proof.Genuine() {
		return Unproven, f.Proof.Reason, err
	}
	return Adopted, "", err
}

// genuine hashes only when several versions have the right size. Upkeep reads back the rest.
func genuine(ctx context.Context, f replica.Found, candidates []*replica.Replica) (stored catalog.Copy, err error) {
	if len(candidates) == 1 {
		return candidates[0].Copy, nil
	}
	for _, r := range candidates {
		if err = r.Read(ctx, f.Facts.Contents, io.Discard); err == nil {
			return r.Copy, nil
		}
	}
	return stored, err
}
