package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/kinds"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// clockSlack is how far a client's clock may be from the daemon's.
const clockSlack = 10 * time.Minute

// MaxWish is the limit on what a client sends, other than a declaration with its history.
const MaxWish = 1 << 20

// put is a client's write.
type put struct {
	key      store.Key
	name     string
	data     []byte
	expected store.Version
}

// Put is store.Store.Put for a client. Its bytes are never stored: they are read
// as a wish, and the daemon writes that itself, as the token and by its own clock.
func (s *Session) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	if err := s.allowRead(key); err != nil {
		return err
	}
	w, parent := s.Workspace, store.Key(path.Dir(string(key)))
	p := put{key, path.Base(string(key)), data, expected}
	for _, kind := range kinds.All {
		if parent == kind.Parent(w) {
			return s.putDeclaration(ctx, kind, p)
		}
	}
	switch parent {
	case w.Client("request"):
		return s.accept(ctx, p, token.Run, s.putRequest)
	case w.Client("cancel"):
		return s.accept(ctx, p, token.Run, s.putCancel)
	case w.Client("restore"):
		return s.accept(ctx, p, token.Restore, s.putRestore)
	case token.Key(w):
		return s.accept(ctx, p, token.ManageTokens, s.putToken)
	case token.RevocationsKey(w):
		return s.accept(ctx, p, token.ManageTokens, s.putRevocation)
	}
	return token.Forbidden(fmt.Sprintf("no token may write %q: clients write declarations and requests, and a runner needs the store itself", key))
}

func (s *Session) accept[T any](ctx context.Context, p put, action token.Action, write func(context.Context, put, T) error) error {
	if err := s.Token.Allow(action); err != nil {
		return err
	}
	if len(p.data) > MaxWish {
		return fmt.Errorf("this record is over the limit of %d MiB", MaxWish>>20)
	}
	value, err := store.Decode[T](p.key, p.data)
	if err != nil { // it is the client's record that is unusable, and not the store's
		return errors.New(err.Error())
	}
	return write(ctx, p, value)
}

// putDeclaration lets a reference dangle, as Terraform deletes before it updates.
func (s *Session) putDeclaration(ctx context.Context, kind kinds.Kind, p put) error {
	if err := s.Token.Allow(ActionOfDeclaring(kind)); err != nil {
		return err
	}
	change, err := kind.Appended(ctx, s.Workspace, p.name, p.data, p.expected)
	if err == nil {
		_, _, err = kind.Apply(ctx, s.Workspace, change, s.Token.Actor())
	}
	if errors.Is(err, declared.ErrStale) || errors.Is(err, declared.ErrExists) {
		return store.ErrConflict
	}
	return err
}

var errOnlyOnce = errors.New("such a record is written once, and never changed")

func (s *Session) putRequest(ctx context.Context, p put, r queue.Waiting) error {
	if p.expected != store.Absent {
		return errOnlyOnce
	}
	if _, err := queue.FindRun(ctx, s.Workspace, p.name); !errors.Is(err, queue.ErrUnknown) {
		return cmp.Or(err, store.ErrConflict)
	}
	// An id orders the runs, and decides when their records expire.
	if now := time.Now(); r.ID != p.name || r.ID < store.NewID(now.Add(-clockSlack)) || r.ID > store.NewID(now.Add(clockSlack)) {
		return fmt.Errorf("a request's id must be its key and start with the time, which is %s here; is this host's clock right?", now.UTC().Format(time.RFC3339))
	}
	_, err := s.Submit(ctx, r.Request)
	return err
}

func (s *Session) putCancel(ctx context.Context, p put, _ queue.Cancelled) error {
	if spec.CheckID(p.name) == nil {
		return s.Cancel(ctx, p.name)
	}
	request, _, err := store.Load[review.Request](ctx, s.Workspace, s.Workspace.Client("restore").Child(p.name))
	if errors.Is(err, store.ErrNotFound) {
		return errors.New("there is no such run or restore under way")
	}
	if err != nil {
		return err
	}
	return s.Cancel(ctx, request.ID)
}

func (s *Session) putRestore(ctx context.Context, p put, r review.Request) error {
	if review.Name(r.ID) != p.name {
		return errors.New("a restore's key must be the hash of its request id")
	}
	if p.expected != store.Absent {
		return s.withdraw(ctx, p, r)
	}
	if err := s.allowRestore(r.Review.Options); err != nil {
		return err
	}
	if _, used, err := review.Find(ctx, s.Workspace, r.ID); used || err != nil {
		return cmp.Or(err, store.ErrConflict)
	}
	receipt, err := review.Submit(ctx, s.Workspace, r.ID, r.Review, s.Actor())
	if err == nil && receipt.Review.Nonce != r.Review.Nonce {
		err = store.ErrConflict
	}
	if err == nil {
		s.recordRestore(ctx, receipt.Request)
	}
	return err
}

// withdraw is the one change that a restore's request takes.
func (s *Session) withdraw(ctx context.Context, p put, wanted review.Request) error {
	stored, version, err := store.LoadOrZero[review.Request](ctx, s.Workspace, p.key)
	switch {
	case err != nil:
		return err
	case version != p.expected:
		return store.ErrConflict
	case !wanted.Withdrawn:
		return errors.New("a restore's request can be withdrawn, and not changed")
	}
	stored.Withdrawn = true
	if err := store.Save(ctx, s.Workspace, p.key, stored, version); err != nil {
		return err
	}
	s.Workspace.Announce(ctx)
	s.record(ctx, audit.Event{Type: audit.RunCancelled, Detail: stored.ID})
	return nil
}

func (s *Session) putToken(ctx context.Context, p put, r token.Record) error {
	if p.expected != store.Absent || r.ID != p.name {
		return errOnlyOnce
	}
	r.CreatedAt, r.CreatedBy = time.Now().UTC(), s.Token.Actor()
	return token.Add(ctx, s.Workspace, r)
}

func (s *Session) putRevocation(ctx context.Context, p put, r token.Revocation) error {
	if p.expected != store.Absent {
		return errOnlyOnce
	}
	tokens, err := token.List(ctx, s.Workspace)
	for _, t := range tokens {
		if t.Actor() == r.Actor {
			_, err := s.RevokeToken(ctx, t.ID)
			return err
		}
	}
	return cmp.Or(err, errors.New("only a token of this workspace can be revoked"))
}
