package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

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

// Load returns an entry as it is stored, without judging it.
func Load(ctx context.Context, w store.Workspace, id string) (Entry, error) {
	entry, _, err := load(ctx, w, id)
	return entry, err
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

// save marks the entry's lists before it, in case of a crash, and again after
// it, as someone may have found no reason for the first marks in between.
func save(ctx context.Context, w store.Workspace, entry Entry, expected store.Version) error {
	if err := Enlist(ctx, w, entry); err != nil {
		return err
	}
	err := store.Save(ctx, w, entriesKey(w).Dated(entry.ID), entry, expected)
	if !errors.Is(err, store.ErrConflict) { // after any other error, it may have been written
		_ = Enlist(context.WithoutCancel(ctx), w, entry) // the daily inspection marks it too
	}
	return err
}

// Enlist puts an entry on the Unsettled and HeldByDeclaration lists, if it belongs there.
func Enlist(ctx context.Context, w store.Workspace, entry Entry) (err error) {
	if entry.unsettled() {
		err = mark(ctx, w, unsettledKey(w).Child(entry.ID))
	}
	if err == nil && entry.heldByDeclaration() {
		err = mark(ctx, w, heldKey(w).Child(entry.ID))
	}
	return err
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
	return unmarkUnless(ctx, w, heldKey(w).Child(id), id, Entry.heldByDeclaration)
}

// AddPin fails for an artifact that is already being deleted.
func AddPin(ctx context.Context, w store.Workspace, id string, pin Pin) error {
	return Update(ctx, w, id, func(e *Entry) error {
		e.Pins = append(e.Pins, pin)
		return e.CheckKept()
	})
}

// RemovePin succeeds also if the pin or the artifact is not there.
func RemovePin(ctx context.Context, w store.Workspace, id string, pin Pin) error {
	err := Update(ctx, w, id, func(e *Entry) error {
		if !slices.Contains(e.Pins, pin) {
			return store.ErrUnchanged
		}
		e.Pins = slices.DeleteFunc(e.Pins, func(p Pin) bool { return p == pin })
		return nil
	})
	if errors.Is(err, ErrUnknown) {
		return nil
	}
	return err
}

// SourceOf returns the source that an artifact says it is of.
func SourceOf(ctx context.Context, w store.Workspace, id string) (string, error) {
	entry, err := Load(ctx, w, id)
	if err != nil {
		return "", err
	}
	sidecar, err := archive.ParseSidecar([]byte(entry.Sidecar))
	return sidecar.Source, err
}
