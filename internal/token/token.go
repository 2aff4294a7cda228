// Package token keeps the bearer tokens of the API and the dashboard, and says what each role may do.
package token

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// Prefix starts every secret, so that a scanner can find one that has leaked.
	Prefix = "agecask-token."
	// MaxTokens is the most that one workspace may ever have made.
	MaxTokens   = 10000
	maxNameSize = 50
)

// Token is all that is known of a token but its secret.
type Token struct {
	ID        string    `json:"id"`
	Workspace string    `json:"workspace"`
	Role      Role      `json:"role"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Revoked is read from a record of its own, as a token's never changes.
	Revoked *Revocation `json:"revoked,omitzero"`
}

// Actor is the name under which all that the token does is recorded.
func (t Token) Actor() string { return "token " + t.ID }

// Record is a token as it is stored. The secret is random, so a plain hash is enough.
type Record struct {
	Token
	SHA256 digest.SHA256 `json:"sha256,omitzero"`
}

// WithoutHash returns a stored token as a client may see it.
func WithoutHash(key store.Key, data []byte) ([]byte, error) {
	r, err := store.Decode[Record](key, data)
	if err != nil {
		return store.Encode("unusable") // it stays so for the client, and no part of it is shown
	}
	return store.Encode(Record{Token: r.Token})
}

// Key is the parent of a workspace's tokens.
func Key(w store.Workspace) store.Key { return w.Client("token") }

// Wish is a token that is still to be made.
type Wish struct {
	// Name starts the id, and defaults to the role.
	Name string `json:"name,omitzero"`
	Role Role   `json:"role"`
	// ValidFor is empty for a token that lasts until it is revoked.
	ValidFor spec.Duration `json:"valid_for,omitzero"`
}

// Validate says what is wrong with the wish.
func (w Wish) Validate() error {
	if !slices.Contains(Roles, w.Role) {
		return fmt.Errorf("the role must be %s, %s or %s", Reader, Operator, Admin)
	}
	if len(w.Name) > maxNameSize {
		return fmt.Errorf("a token's name has at most %d characters", maxNameSize)
	}
	if length, err := cmp.Or(w.ValidFor, "1s").Parse(); err != nil || length == 0 {
		return cmp.Or(err, errors.New("a token must be valid for at least 1s"))
	}
	return spec.CheckName(cmp.Or(w.Name, string(w.Role)))
}

// Create makes a token, and returns its secret, which is kept nowhere.
func Create(ctx context.Context, w store.Workspace, wish Wish, actor string) (t Token, secret string, err error) {
	if err := wish.Validate(); err != nil {
		return t, "", err
	}
	suffix := make([]byte, 4)
	rand.Read(suffix)
	t = Token{
		ID: cmp.Or(wish.Name, string(wish.Role)) + "-" + hex.EncodeToString(suffix), Workspace: w.Name, Role: wish.Role,
		CreatedAt: time.Now().UTC(), CreatedBy: actor,
	}
	if wish.ValidFor != "" {
		t.ExpiresAt = t.CreatedAt.Add(wish.ValidFor.Or(0))
	}
	secret = Prefix + w.Name + "." + t.ID + "." + rand.Text()
	if err := Add(ctx, w, Record{t, digest.Of(secret)}); err != nil {
		return Token{}, "", err
	}
	return t, secret, nil
}

// Add stores a new token, and returns store.ErrConflict if its id is taken.
func Add(ctx context.Context, w store.Workspace, r Record) error {
	if spec.CheckName(r.ID) != nil || r.Workspace != w.Name || !slices.Contains(Roles, r.Role) || !r.SHA256.Valid() || r.Revoked != nil {
		return errors.New("this is not a new token of this workspace")
	}
	ids, err := w.List(ctx, Key(w))
	if err != nil {
		return err
	}
	if len(ids) >= MaxTokens {
		return fmt.Errorf("workspace %q has made %d tokens, which is the limit", w.Name, len(ids))
	}
	if err := store.Save(ctx, w, Key(w).Child(r.ID), r, store.Absent); err != nil {
		return err
	}
	w.AnnounceDeclarations(ctx)
	return nil
}

// ErrUnknown means that a workspace has no such token.
var ErrUnknown = errors.New("has no token with this id")

func load(ctx context.Context, w store.Workspace, id string) (Record, error) {
	r, err := Record{}, store.ErrNotFound
	if spec.CheckName(id) == nil {
		r, _, err = store.Load[Record](ctx, w, Key(w).Child(id))
	}
	if errors.Is(err, store.ErrNotFound) { // the id is not repeated: it may be a secret that was given by mistake
		return r, fmt.Errorf("workspace %q %w", w.Name, ErrUnknown)
	}
	if err == nil && (r.ID != id || r.Workspace != w.Name) {
		err = fmt.Errorf("%w: the record of token %s describes another", store.ErrBadRecord, id)
	}
	if err == nil {
		r.Revoked, err = RevocationOf(ctx, w, r.Actor())
	}
	return r, err
}

// Get returns one token.
func Get(ctx context.Context, w store.Workspace, id string) (Token, error) {
	r, err := load(ctx, w, id)
	return r.Token, err
}

// List returns a workspace's tokens, revoked ones too, by id. It returns the
// usable ones also when it returns store.ErrBadRecord.
func List(ctx context.Context, w store.Workspace) ([]Token, error) {
	records, bad := store.LoadAll[Record](ctx, w, Key(w))
	if bad != nil && !errors.Is(bad, store.ErrBadRecord) {
		return nil, bad
	}
	actors := make([]string, len(records))
	for i, r := range records {
		actors[i] = r.Actor()
	}
	revoked, err := LoadRevoked(ctx, w, actors)
	if err != nil {
		return nil, err
	}
	tokens := make([]Token, len(records))
	for i, r := range records {
		tokens[i], tokens[i].Revoked = r.Token, revoked[r.Actor()]
	}
	return tokens, bad
}

// Unauthenticated is the refusal of a secret.
type Unauthenticated string

func (u Unauthenticated) Error() string { return string(u) }

// Claimed returns the workspace and id that a secret names, which proves nothing.
func Claimed(secret string) (Token, error) {
	rest, isToken := strings.CutPrefix(secret, Prefix)
	parts := strings.SplitN(rest, ".", 3)
	if !isToken || len(parts) != 3 || spec.CheckName(parts[0]) != nil || spec.CheckName(parts[1]) != nil || spec.CheckName(strings.ToLower(parts[2])) != nil {
		return Token{}, Unauthenticated("this is not a token from agecask token create, which starts with " + Prefix)
	}
	return Token{Workspace: parts[0], ID: parts[1]}, nil
}

// Authenticate returns the token of a secret, as it is in the store now. Any
// error but Unauthenticated means that the store could not be read.
func Authenticate(ctx context.Context, s store.Store, secret string) (Token, error) {
	claimed, err := Claimed(secret)
	if err != nil {
		return Token{}, err
	}
	r, err := load(ctx, store.Workspace{Store: s, Name: claimed.Workspace}, claimed.ID)
	switch {
	case err != nil && !errors.Is(err, ErrUnknown) && !errors.Is(err, store.ErrBadRecord):
		return Token{}, err
	case err != nil || subtle.ConstantTimeCompare([]byte(r.SHA256), []byte(digest.Of(secret))) != 1:
		return Token{}, Unauthenticated("this token is not known here")
	case r.Revoked != nil:
		return Token{}, Unauthenticated(r.Revoked.String())
	case !r.ExpiresAt.IsZero() && !time.Now().Before(r.ExpiresAt):
		return Token{}, Unauthenticated(fmt.Sprintf("%s expired at %s", r.Actor(), r.ExpiresAt.Format(time.RFC3339)))
	}
	return r.Token, nil
}

// Issued is a new token with its secret.
type Issued struct {
	Token
	Secret string `json:"secret"`
}
