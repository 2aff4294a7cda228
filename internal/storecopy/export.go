// Package storecopy backs a store up while it is in use, and makes of that a new one which does nothing on its own.
package storecopy

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// fileSuffix makes the unpacked files a directory store.
const fileSuffix = ".json"

// Copier is engine.Records. One that only imports needs no Workspace.
type Copier struct {
	Workspace store.Workspace
	// Note tells the person of something short of a failure.
	Note func(format string, args ...any)
}

// Installation identifies the store.
func (c Copier) Installation() string { return c.Workspace.Installation }

// kind is the second and third element of a key: who writes it, and what it is.
type kind string

func kindOf(key store.Key) kind {
	if elements := strings.SplitN(string(key), "/", 4); len(elements) >= 3 {
		return kind(elements[1] + "/" + elements[2])
	}
	return ""
}

// passing are about work that is asked for or under way. A new store must not take
// it up: a leftover, for one, may since have become a backup that it would delete.
var passing = []kind{
	"client/request", "client/restore", "client/cancel", "client/changed", "client/redeclared",
	"runner/process", "runner/presence", "runner/chore", "runner/progress", "runner/leftover", "runner/errand",
	"runner/probe", "runner/news", "runner/notification",
}

const lastTurn = 3

// turn orders the reading, as no store gives a snapshot. What a record relies on was
// written before it, so it is read after it: every artifact in the copy is as proven as it was.
func turn(key store.Key) int {
	switch k := kindOf(key); {
	case k == "runner/catalog":
		return 0
	case k == "runner/trail":
		return 2
	case strings.HasPrefix(string(k), "client/"):
		return lastTurn
	}
	return 1
}

// Export gives each lasting record to add.
func (c Copier) Export(ctx context.Context, add func(name string, data []byte) error) error {
	for now := range lastTurn + 1 {
		kinds, err := lastingKinds(ctx, c.Workspace) // anew, as a kind's first record may have come meanwhile
		if err != nil {
			return err
		}
		kinds = slices.DeleteFunc(kinds, func(key store.Key) bool { return turn(key) != now })
		if err := walk(ctx, c.Workspace, kinds, func(key store.Key, data []byte) error { return add(string(key)+fileSuffix, data) }); err != nil {
			return err
		}
	}
	return nil
}

// scopes are the workspaces and the installation's own. A directory may hold other things, such as lost+found.
func scopes(ctx context.Context, s store.Store) ([]string, error) {
	names, err := s.List(ctx, store.Root)
	return slices.DeleteFunc(names, func(name string) bool {
		return spec.CheckName(name) != nil && store.Key(name).Child("client") != store.InstallationClient
	}), err
}

func lastingKinds(ctx context.Context, s store.Store) (kinds []store.Key, _ error) {
	names, err := scopes(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, scope := range names {
		for _, role := range []string{"client", "runner"} {
			parent := store.Key(scope).Child(role)
			below, err := s.List(ctx, parent)
			if err != nil {
				return nil, err
			}
			for _, name := range below {
				if key := parent.Child(name); !slices.Contains(passing, kindOf(key)) {
					kinds = append(kinds, key)
				}
			}
		}
	}
	return kinds, nil
}

// walk goes level by level, so that all of a level can be read at once. No key is both a record and a parent.
func walk(ctx context.Context, s store.Store, level []store.Key, visit func(store.Key, []byte) error) error {
	type node struct {
		key      store.Key
		isRecord bool
		data     []byte
		below    []string
	}
	for len(level) > 0 {
		var next []store.Key
		for n, err := range store.ReadEach(level, func(key store.Key) (n node, err error) {
			n.key = key
			if n.data, _, err = s.Get(ctx, key); errors.Is(err, store.ErrNotFound) {
				n.below, err = s.List(ctx, key)
			} else {
				n.isRecord = true
			}
			return n, err
		}) {
			if err == nil && n.isRecord {
				err = visit(n.key, n.data)
			}
			if err != nil {
				return err
			}
			for _, name := range n.below {
				next = append(next, n.key.Child(name))
			}
		}
		level = next
	}
	return nil
}
