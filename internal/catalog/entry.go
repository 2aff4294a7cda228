// Package catalog records which artifacts exist, where, and whether they are proven.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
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

// Has reports whether any copy has one of the statuses.
func (e Entry) Has(statuses ...Status) bool {
	return slices.ContainsFunc(e.Copies, func(c Copy) bool { return slices.Contains(statuses, c.Status) })
}

func (e Entry) unsettled() bool { return e.Has(Pending, Damaged, Missing, Deleting) }

// ErrUnknown means that the catalogue has no such artifact.
var ErrUnknown = errors.New("is not in the catalogue")

func entriesKey(w store.Workspace) store.Key { return w.Runner("catalog") }

// The indexes are written before an entry and removed after it, so they never lack one.
func bySource(w store.Workspace, name string) store.Key {
	return w.Runner("catalog-by-source").Child(name)
}

func bySchedule(w store.Workspace, name string) store.Key {
	return w.Runner("catalog-by-schedule").Child(name)
}

func unsettledKey(w store.Workspace) store.Key { return w.Runner("catalog-unsettled") }

func heldKey(w store.Workspace) store.Key { return w.Runner("catalog-held") }

func mark(ctx context.Context, w store.Workspace, key store.Key) error {
	return store.Save(ctx, w, key, struct{}{}, store.Any)
}

func load(ctx context.Context, w store.Workspace, id string) (Entry, store.Version, error) {
	if err := spec.CheckID(id); err != nil {
		return Entry{}, store.Absent, err
	}
	entry, version, err := store.Load[Entry](ctx, w, entriesKey(w).Dated(id))
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("artifact %s %w", id, ErrUnknown)
	}
	if err == nil && entry.ID != id {
		err = fmt.Errorf("%w: the catalogue entry of %s describes another artifact", store.ErrBadRecord, id)
	}
	return entry, version, err
}

// Add catalogues an artifact, and returns store.ErrConflict if it is there already.
func Add(ctx context.Context, w store.Workspace, entry Entry) error {
	sidecar, err := archive.ParseSidecar([]byte(entry.Sidecar))
	if err != nil {
		return err
	}
	if err := errors.Join(mark(ctx, w, bySource(w, sidecar.Source).Dated(entry.ID)), mark(ctx, w, bySchedule(w, sidecar.Schedule).Dated(entry.ID))); err != nil {
		return err
	}
	return save(ctx, w, entry, store.Absent)
}

func save(ctx context.Context, w store.Workspace, entry Entry, expected store.Version) error {
	if entry.unsettled() {
		if err := mark(ctx, w, unsettledKey(w).Child(entry.ID)); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(entry.Holds, func(h Hold) bool { return h.Declaration != "" }) {
		if err := mark(ctx, w, heldKey(w).Child(entry.ID)); err != nil {
			return err
		}
	}
	return store.Save(ctx, w, entriesKey(w).Dated(entry.ID), entry, expected)
}

// Update changes an entry by compare-and-swap. An entry left without copies is removed.
func Update(ctx context.Context, w store.Workspace, id string, change func(*Entry) error) error {
	for {
		entry, version, err := load(ctx, w, id)
		if err == nil {
			err = change(&entry)
		}
		if err == nil && len(entry.Copies) == 0 {
			err = remove(ctx, w, entry, version)
		} else if err == nil {
			err = save(ctx, w, entry, version)
		}
		if errors.Is(err, store.ErrUnchanged) {
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func remove(ctx context.Context, w store.Workspace, entry Entry, version store.Version) error {
	if err := w.Delete(ctx, entriesKey(w).Dated(entry.ID), version); err != nil {
		return err
	}
	sidecar, err := archive.ParseSidecar([]byte(entry.Sidecar))
	if err != nil {
		return err
	}
	return errors.Join(w.Delete(ctx, bySource(w, sidecar.Source).Dated(entry.ID), store.Any),
		w.Delete(ctx, bySchedule(w, sidecar.Schedule).Dated(entry.ID), store.Any),
		w.Delete(ctx, unsettledKey(w).Child(entry.ID), store.Any))
}

// Unsettled lists the artifacts that may have a copy that is not good.
func Unsettled(ctx context.Context, w store.Workspace) ([]string, error) {
	return w.List(ctx, unsettledKey(w))
}

// Settle takes an artifact off the Unsettled list if all its copies are good.
func Settle(ctx context.Context, w store.Workspace, id string) error {
	return unmarkUnless(ctx, w, unsettledKey(w).Child(id), id, Entry.unsettled)
}

// unmarkUnless reads the mark before the entry, so that a writer who marks it anew wins.
func unmarkUnless(ctx context.Context, w store.Workspace, key store.Key, id string, needed func(Entry) bool) error {
	_, version, err := store.LoadOrZero[struct{}](ctx, w, key)
	if err != nil || version == store.Absent {
		return err
	}
	entry, _, err := load(ctx, w, id)
	if err != nil && !errors.Is(err, ErrUnknown) || needed(entry) {
		return err
	}
	if err := w.Delete(ctx, key, version); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// HeldByDeclaration lists the artifacts on which an agecask_hold may be in force.
func HeldByDeclaration(ctx context.Context, w store.Workspace) ([]string, error) {
	return w.List(ctx, heldKey(w))
}

// ForgetHeld takes an artifact off that list if none is.
func ForgetHeld(ctx context.Context, w store.Workspace, id string) error {
	return unmarkUnless(ctx, w, heldKey(w).Child(id), id, func(e Entry) bool {
		return slices.ContainsFunc(e.Holds, func(h Hold) bool { return h.Declaration != "" })
	})
}

// PinWhile keeps an artifact from deletion until release is called or the process dies.
func PinWhile(ctx context.Context, w store.Workspace, id string, pin Pin) (release func(), err error) {
	err = Update(ctx, w, id, func(e *Entry) error {
		if !e.Has(Good, Damaged, Missing) {
			return fmt.Errorf("artifact %s is being deleted", id)
		}
		e.Pins = append(e.Pins, pin)
		return nil
	})
	return func() {
		// A pin that stays keeps a backup longer, and only until this process ends.
		_ = Update(context.WithoutCancel(ctx), w, id, func(e *Entry) error {
			e.Pins = slices.DeleteFunc(e.Pins, func(p Pin) bool { return p == pin })
			return nil
		})
	}, err
}
