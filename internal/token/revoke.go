package token

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Revocation ends a token for ever. It is kept under the token's actor, which
// is all that a run or a declaration knows of who is behind it.
type Revocation struct {
	Actor string    `json:"actor"`
	By    string    `json:"by"`
	At    time.Time `json:"at"`
}

func (r Revocation) String() string {
	return fmt.Sprintf("%s was revoked by %s at %s", r.Actor, r.By, r.At.Format(time.RFC3339))
}

// RevocationsKey is the parent of a workspace's revocations.
func RevocationsKey(w store.Workspace) store.Key { return w.Client("revocation") }

func revocationKey(w store.Workspace, actor string) store.Key {
	return RevocationsKey(w).Child(string(digest.Of(actor)))
}

// Revoke ends a token. Doing so again changes nothing.
func Revoke(ctx context.Context, w store.Workspace, id, actor string) (Token, error) {
	t, err := Get(ctx, w, id)
	if err != nil || t.Revoked != nil {
		return t, err
	}
	t.Revoked = &Revocation{t.Actor(), actor, time.Now().UTC()}
	w.AnnounceDeclarations(ctx) // also before, in case this process dies just after the write
	err = store.Save(ctx, w, revocationKey(w, t.Actor()), t.Revoked, store.Absent)
	if errors.Is(err, store.ErrConflict) {
		return Get(ctx, w, id)
	}
	w.AnnounceDeclarations(ctx)
	return t, err
}

// RevocationOf returns nil unless an actor is a token that has been revoked.
func RevocationOf(ctx context.Context, w store.Workspace, actor string) (*Revocation, error) {
	r, _, err := store.LoadOrZero[*Revocation](ctx, w, revocationKey(w, actor))
	if errors.Is(err, store.ErrBadRecord) { // damage must not bring a token back
		return &Revocation{Actor: actor, By: "someone whose record is unreadable"}, nil
	}
	return r, err
}

// Revoked holds a workspace's revocations by their actors.
type Revoked map[string]*Revocation

// LoadRevoked reads the revocations of some actors. Its work grows with those that have one.
func LoadRevoked(ctx context.Context, w store.Workspace, actors []string) (Revoked, error) {
	names, err := w.List(ctx, RevocationsKey(w))
	if err != nil {
		return nil, err
	}
	revoked := Revoked{}
	for _, actor := range actors {
		if _, listed := slices.BinarySearch(names, string(digest.Of(actor))); listed && revoked[actor] == nil {
			if revoked[actor], err = RevocationOf(ctx, w, actor); err != nil {
				return nil, err
			}
		}
	}
	return revoked, nil
}
