package store

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"
)

// installationScope holds what belongs to no workspace. No workspace can have its name.
const installationScope = "_installation"

// Keys start with a workspace and then the role that writes them.
const (
	// InstallationClient is the parent of what clients write for the whole installation.
	InstallationClient Key = installationScope + "/client"
	// InstallationRunner is the parent of what runners write for the whole installation.
	InstallationRunner Key = installationScope + "/runner"

	// InstallationKey names the record that makes a store one.
	InstallationKey = InstallationClient + "/installation"
)

// Workspace is one workspace of an existing store.
type Workspace struct {
	Store
	Name         string
	Installation string
}

type installation struct {
	ID        string    `json:"id"`
	CreatedAt time.Time `json:"created_at"`
}

// Connect opens a workspace of a store that exists, and writes nothing.
func Connect(ctx context.Context, s Store, workspace string) (Workspace, error) {
	if scope, scoped := ScopeOf(s); scoped && scope.Workspace != workspace {
		return Workspace{s, workspace, ""}, fmt.Errorf("the token belongs to workspace %q, not %q", scope.Workspace, workspace)
	}
	found, _, err := Load[installation](ctx, s, InstallationKey)
	if errors.Is(err, ErrNotFound) {
		err = fmt.Errorf("%w at %s", ErrNoStore, s)
	}
	return Workspace{s, workspace, found.ID}, err
}

// Establish is Connect for the first apply: it creates the store if there is none.
func Establish(ctx context.Context, s Store, workspace string) (Workspace, error) {
	if w, err := Connect(ctx, s, workspace); !errors.Is(err, ErrNoStore) {
		return w, err
	}
	if err := s.Create(ctx); err != nil {
		return Workspace{}, fmt.Errorf("creating the store: %w", err)
	}
	err := Save(ctx, s, InstallationKey, installation{randomHex(16), time.Now().UTC()}, Absent)
	if err != nil && !errors.Is(err, ErrConflict) {
		return Workspace{}, fmt.Errorf("creating the store: %w", err)
	}
	return Connect(ctx, s, workspace)
}

// Client is the parent of one kind of record that clients write.
func (w Workspace) Client(kind string) Key { return Key(w.Name + "/client/" + kind) }

// Runner is the parent of one kind of record that runners write.
func (w Workspace) Runner(kind string) Key { return Key(w.Name + "/runner/" + kind) }

const idTimeLayout = "20060102T150405Z"

// NewID returns a UTC time and 16 random hex digits.
func NewID(t time.Time) string { return t.UTC().Format(idTimeLayout) + "-" + randomHex(8) }

// IDSecond is the part of an id that says when it was made.
func IDSecond(id string) string { return id[:min(len(id), len(idTimeLayout))] }

// IDTime is that second as a time.
func IDTime(id string) (time.Time, bool) {
	t, err := time.Parse(idTimeLayout, IDSecond(id))
	return t, err == nil
}

func randomHex(size int) string {
	random := make([]byte, size)
	rand.Read(random)
	return hex.EncodeToString(random)
}

// Dated is the key of an id below k. Ids are grouped by day, so that the
// newest are found without listing all.
func (k Key) Dated(id string) Key { return k.Child(id[:min(len(id), 8)]).Child(id) }

// NewestFirst yields the ids that were written below parent with Dated.
func NewestFirst(ctx context.Context, s Store, parent Key) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		days, err := s.List(ctx, parent)
		if err != nil {
			yield("", err)
			return
		}
		slices.Reverse(days)
		for ids, err := range ReadEach(days, func(day string) ([]string, error) { return s.List(ctx, parent.Child(day)) }) {
			if err != nil {
				yield("", err)
				return
			}
			for _, id := range slices.Backward(ids) {
				if !yield(id, nil) {
					return
				}
			}
		}
	}
}
