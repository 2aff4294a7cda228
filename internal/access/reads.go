package access

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// The limits on one answer of Records.
const (
	maxRecords     = 1000
	maxRecordBytes = store.MaxRecordSize
)

// keyPattern has a workspace, a role and a kind in lower case: a file system
// that ignores case must not offer a second way to a guarded record.
var keyPattern = regexp.MustCompile(`^[a-z0-9_-]{1,63}(/[a-z0-9_-]{1,63}){2}(/[\w-][\w.-]{0,199}){0,4}$`)

// allowRead names all that a token may read outside its workspace: what proof needs.
func (s *Session) allowRead(key store.Key) error {
	switch {
	case !keyPattern.MatchString(string(key)):
	case token.Key(s.Workspace).Holds(key):
		return s.Token.Allow(token.ManageTokens)
	case store.Key(s.Workspace.Name).Holds(key),
		key == store.InstallationKey, declared.Parent[spec.Runner](s.Workspace).Holds(key), audit.IsTrail(key):
		return nil
	}
	return token.Forbidden(fmt.Sprintf("token %s reaches the records of workspace %q, and %.200q is not one", s.Token.ID, s.Workspace.Name, key))
}

// Names is store.Store.List for a client.
func (s *Session) Names(ctx context.Context, parent store.Key) ([]string, error) {
	if err := s.allowRead(parent); err != nil {
		return nil, err
	}
	return s.Workspace.List(ctx, parent)
}

// Record is store.Store.Get for a client.
func (s *Session) Record(ctx context.Context, key store.Key) (r store.Record, err error) {
	if err := s.allowRead(key); err != nil {
		return r, err
	}
	r.Name = path.Base(string(key))
	if r.Data, r.Version, err = s.Workspace.Get(ctx, key); err != nil {
		return r, err
	}
	if token.Key(s.Workspace).Holds(key) {
		r.Data, err = token.WithoutHash(key, r.Data)
	} else {
		r.Data, err = audit.Withhold(s.Workspace.Name, key, r.Data)
	}
	return r, err
}

// Records returns some of the records below parent whose names come after a given one, and whether more may follow.
func (s *Session) Records(ctx context.Context, parent store.Key, after string) (records []store.Record, more bool, err error) {
	names, err := s.Names(ctx, parent)
	if err != nil {
		return nil, false, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name <= after || !keyPattern.MatchString(string(parent.Child(name))) })
	size := 0
	for record, err := range store.ReadEach(names, func(name string) (store.Record, error) { return s.Record(ctx, parent.Child(name)) }) {
		switch {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return nil, false, err
		case len(records) == maxRecords || size > 0 && size+len(record.Data) > maxRecordBytes:
			return records, true, nil
		default:
			records, size = append(records, record), size+len(record.Data)
		}
	}
	return records, false, nil
}
