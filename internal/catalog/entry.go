// Package catalog records which artifacts exist, where, and whether they are proven.
package catalog

import (
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Status is the verdict on one copy.
type Status string

// The states of a copy.
const (
	Good Status = "good"
	// Pending is still to be made from a good copy.
	Pending Status = "pending"
	Damaged Status = "damaged"
	Missing Status = "missing"
	// Deleting is marked for deletion, which is retried until done.
	Deleting Status = "deleting"
	// Forgotten is never stored: it is how a copy looks when no destination is declared at its location.
	Forgotten Status = "forgotten"
)

// Versions are the version ids of an artifact's three objects, where a bucket has any.
type Versions struct {
	Object    string `json:"object,omitzero"`
	Signature string `json:"signature,omitzero"`
	Sidecar   string `json:"sidecar,omitzero"`
}

// Copy is an artifact in one destination.
type Copy struct {
	Destination string        `json:"destination"`
	Location    spec.Location `json:"location"`
	Status      Status        `json:"status"`
	// Direct is set for a copy that has a tree, which goes with it.
	Direct bool `json:"direct,omitzero"`
	// Reason says why the copy is not good.
	Reason      string    `json:"reason,omitzero"`
	DeletedBy   string    `json:"deleted_by,omitzero"`
	Versions    Versions  `json:"versions,omitzero"`
	ReadBackAt  time.Time `json:"read_back_at,omitzero"`
	LockedUntil time.Time `json:"locked_until,omitzero"`
}

// Hold keeps an artifact from deletion.
type Hold struct {
	// Declaration is the name of an agecask_hold, or empty for a hold placed by command.
	Declaration string `json:"declaration,omitzero"`
	Reason      string `json:"reason,omitzero"`
	Actor       string `json:"actor"`
}

// Pin keeps an artifact from deletion while a process that reads it lives.
type Pin struct {
	Process string `json:"process"`
	Purpose string `json:"purpose"`
	// Nonce keeps a late release from removing a newer pin of the same purpose.
	Nonce string `json:"nonce"`
}

// Entry is the one record of an artifact. Pins, holds and deletion marks all
// compete on it. It keeps the sidecar and signature, so that whoever writes a
// bucket can neither block a restore nor take back a contradiction.
type Entry struct {
	ID        string `json:"id"`
	Sidecar   string `json:"sidecar"`
	Signature string `json:"signature"`
	// Series is empty for an adopted artifact, which no retention covers.
	Series digest.SHA256 `json:"series,omitzero"`
	Copies []Copy        `json:"copies"`
	// Suspect says why the backup is too small to believe.
	Suspect    string    `json:"suspect,omitzero"`
	RestoredAt time.Time `json:"restored_at,omitzero"`
	Holds      []Hold    `json:"holds,omitempty"`
	Pins       []Pin     `json:"pins,omitempty"`
}

// CopyAt returns the copy at a location, or nil.
func (e *Entry) CopyAt(location spec.Location) *Copy {
	if i := slices.IndexFunc(e.Copies, func(c Copy) bool { return c.Location == location }); i >= 0 {
		return &e.Copies[i]
	}
	return nil
}

// Keeps reports whether there is a copy at a location that is not marked for deletion.
func (e *Entry) Keeps(location spec.Location) bool {
	stored := e.CopyAt(location)
	return stored != nil && stored.Status != Deleting
}

// Has reports whether any copy has one of the statuses.
func (e Entry) Has(statuses ...Status) bool {
	return slices.ContainsFunc(e.Copies, func(c Copy) bool { return slices.Contains(statuses, c.Status) })
}

// CheckKept refuses an artifact that it is too late to pin or hold.
func (e Entry) CheckKept() error {
	if !e.Has(Good, Damaged, Missing) {
		return fmt.Errorf("artifact %s is being deleted", e.ID)
	}
	return nil
}

func (e Entry) heldByDeclaration() bool {
	return slices.ContainsFunc(e.Holds, func(h Hold) bool { return h.Declaration != "" })
}

func (e Entry) unsettled() bool { return e.Has(Pending, Damaged, Missing, Deleting) }
