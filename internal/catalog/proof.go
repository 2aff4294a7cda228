package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Standing is how an artifact fares under the proof rule.
type Standing int

// The zero Standing is the worst.
const (
	// Contradicted has proof that disagrees, which nothing can override.
	Contradicted Standing = iota
	// Unverified lacks proof, which allow_unverified can override.
	Unverified
	// Signed has a sidecar that passes the whole rule, and data that the sidecar has no hash of.
	Signed
	Proven
)

// Proof is the verdict on who made an artifact.
type Proof struct {
	Standing Standing
	// Reason says why it is not proven.
	Reason string
	// Signer made a valid signature of the sidecar, if there is one.
	Signer keys.PublicKey
}

// Genuine reports whether the sidecar is known to be the runner's own, which is all that keeping and deleting depend on.
func (p Proof) Genuine() bool { return p.Standing >= Signed }

func (p Proof) fail(standing Standing, format string, args ...any) Proof {
	p.Standing, p.Reason = standing, fmt.Sprintf(format, args...)
	return p
}

// ProveBySignature is the proof rule without a store, and its first step with
// one. stem is where the sidecar was found or is catalogued.
func ProveBySignature(stem archive.Stem, text, signature string, trusted func(keys.PublicKey) bool) (archive.Sidecar, Proof) {
	var p Proof
	sidecar, err := archive.ParseSidecar([]byte(text))
	if err != nil {
		return archive.Sidecar{}, p.fail(Contradicted, "%v", err)
	}
	if sidecar.Stem() != stem {
		return archive.Sidecar{}, p.fail(Contradicted, "its sidecar belongs to %s: it was copied or swapped", sidecar.Stem())
	}
	if signature == "" {
		return sidecar, p.fail(Unverified, "it has no signature")
	}
	if len(signature) > archive.MaxSidecarSize {
		return sidecar, p.fail(Contradicted, "its signature is over %d KiB", archive.MaxSidecarSize>>10)
	}
	if p.Signer, err = keys.SignedBy(keys.SidecarNamespace, []byte(text), signature); err != nil {
		return sidecar, p.fail(Contradicted, "its sidecar was altered or swapped: %v", err)
	}
	if !trusted(p.Signer) {
		return sidecar, p.fail(Unverified, "it is signed by an unknown key, %s", p.Signer)
	}
	if sidecar.Direct() {
		return sidecar, p.fail(Signed, "it is a direct backup, whose data is neither encrypted nor hashed by agecask")
	}
	p.Standing = Proven
	return sidecar, p
}

// prove is the whole proof rule. With an error, the store could not be read,
// and the verdict is the best that holds without it.
func (c *Catalog) prove(ctx context.Context, e Entry) (archive.Sidecar, Proof, error) {
	claimed, _ := archive.ParseSidecar([]byte(e.Sidecar)) // ProveBySignature reports a malformed one
	stem := archive.NewStem(c.workspace.Name, claimed.Schedule, e.ID)
	sidecar, p := ProveBySignature(stem, e.Sidecar, e.Signature, func(keys.PublicKey) bool { return true })
	if p.Standing == Contradicted {
		return sidecar, p, nil
	}
	trusted, doubted, doubt, err := c.vouching(ctx, e.ID)
	if err != nil {
		return sidecar, p.fail(Unverified, "the audit trail cannot be read: %v", err), err
	}
	// A record that is not trusted contradicts only when no other speaks: else a
	// thief could cost the backups made before the theft.
	witnesses := trusted
	if len(trusted) == 0 {
		witnesses = doubted
	}
	facts := audit.BackupOf(sidecar, e.Sidecar, p.Signer)
	for _, r := range witnesses {
		if !agree(*r.Backup, *facts) {
			return sidecar, p.fail(Contradicted, "its sidecar disagrees with record %d of runner %q in the audit trail", r.Sequence, r.Runner), nil
		}
	}
	if !p.Genuine() {
		return sidecar, p, nil
	}
	for _, r := range trusted {
		if doubt, err = c.vouches(ctx, r, sidecar, p.Signer); err != nil {
			return sidecar, p.fail(Unverified, "the store cannot be read: %v", err), err
		}
		if doubt == "" {
			return sidecar, p, nil
		}
	}
	return sidecar, p.fail(Unverified, "%s", doubt), nil
}

func agree(a, b audit.Backup) bool {
	return a.Key == b.Key && a.Size == b.Size && a.SHA256 == b.SHA256 && a.SidecarSHA256 == b.SidecarSHA256 && slices.Equal(a.Recipients, b.Recipients)
}

// vouching sorts an artifact's records, and says what is wrong if none is trusted.
func (c *Catalog) vouching(ctx context.Context, id string) (trusted, doubted []audit.Record, doubt string, err error) {
	doubt = "the audit trail has no record of it"
	records, err := audit.Vouching(ctx, c.workspace, id)
	if errors.Is(err, store.ErrBadRecord) {
		doubt = "its record in the audit trail is unreadable"
	} else if err != nil {
		return nil, nil, "", err
	}
	for _, r := range records {
		err := c.checker.Check(ctx, r)
		if reason, distrusted := errors.AsType[audit.Distrust](err); distrusted {
			doubted, doubt = append(doubted, r), "its record in the audit trail is not trusted: "+string(reason)
		} else if err != nil {
			return nil, nil, "", err
		} else {
			trusted = append(trusted, r)
		}
	}
	return trusted, doubted, doubt, nil
}

// vouches returns why a trusted record that agrees with a sidecar is not enough, or nothing.
func (c *Catalog) vouches(ctx context.Context, r audit.Record, s archive.Sidecar, signer keys.PublicKey) (string, error) {
	if r.Backup.Signer != signer {
		return fmt.Sprintf("it is signed by %s, which is not the key on record", signer), nil
	}
	err := c.checker.CheckRevocation(ctx, signer, r)
	if reason, distrusted := errors.AsType[audit.Distrust](err); distrusted {
		return string(reason), nil
	}
	if err != nil || r.Type == audit.BackupAdopted { // whoever adopted it chose its signer, from another installation
		return "", err
	}
	if s.Installation != c.workspace.Installation {
		return "it was made by another installation", nil
	}
	if r.Runner != s.Runner || !c.checker.Owns(s.Runner, signer) {
		return fmt.Sprintf("it is not signed by a key of runner %q", s.Runner), nil
	}
	schedules, err := c.remember(ctx, c.schedules, s.Schedule)
	if err != nil {
		return "", err
	}
	sources, err := c.remember(ctx, c.sources, s.Source)
	if err != nil {
		return "", err
	}
	schedule, _ := schedules.At(s.ScheduleRevision)
	if source, _ := sources.At(s.SourceRevision); schedule.Source != s.Source || source.Runner != s.Runner {
		return fmt.Sprintf("schedule %q was not assigned to runner %q, which signed it", s.Schedule, s.Runner), nil
	}
	return "", nil
}
