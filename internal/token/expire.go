package token

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// ExpireAll ends every token of every workspace, as a restored store needs: it
// lacks the revocations since its backup. Unlike a revocation, this suspends nothing.
func ExpireAll(ctx context.Context, s store.Store) error {
	workspaces, err := s.List(ctx, store.Root)
	if err != nil {
		return err
	}
	for _, name := range workspaces {
		if spec.CheckName(name) == nil {
			err = errors.Join(err, expireIn(ctx, store.Workspace{Store: s, Name: name}))
		}
	}
	return err
}

func expireIn(ctx context.Context, w store.Workspace) error {
	ids, err := w.List(ctx, Key(w))
	for _, id := range ids {
		_, updateErr := store.Update(ctx, w, Key(w).Child(id), func(r *Record) error {
			r.ExpiresAt, r.SHA256 = time.Now().UTC(), ""
			return nil
		})
		if errors.Is(updateErr, store.ErrBadRecord) { // a later release might read it
			updateErr = w.Delete(ctx, Key(w).Child(id), store.Any)
		}
		err = errors.Join(err, updateErr)
	}
	return err
}
