package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// RecordTokens adds the tokens, revocations and suspensions that no runner has recorded
// yet, and returns those events. As with RecordChanges, one may be recorded twice.
func (t *Trail) RecordTokens(ctx context.Context, set declared.Set) (added []Event, err error) {
	w, marks := t.workspace, t.workspace.Runner("recorded-tokens")
	done, doneErr := w.List(ctx, marks)
	ids, idsErr := w.List(ctx, token.Key(w))
	revocations, revocationsErr := w.List(ctx, token.RevocationsKey(w))
	if err := errors.Join(doneErr, idsErr, revocationsErr); err != nil {
		return nil, err
	}
	once := func(mark string, describe func() (Event, error)) {
		if _, recorded := slices.BinarySearch(done, mark); recorded || err != nil {
			return
		}
		event, describeErr := describe()
		if errors.Is(describeErr, store.ErrBadRecord) { // agecask token list reports it
			return
		}
		if err = describeErr; err == nil {
			err = t.Append(ctx, event)
		}
		if err == nil {
			added, err = append(added, event), store.Save(ctx, w, marks.Child(mark), struct{}{}, store.Any)
		}
	}
	for _, id := range ids {
		once("created-"+id, func() (Event, error) {
			r, _, err := store.Load[token.Record](ctx, w, token.Key(w).Child(id))
			return Event{Type: TokenCreated, Actor: r.CreatedBy, Detail: fmt.Sprintf("%s, with the role %s", r.Actor(), r.Role)}, err
		})
	}
	for _, name := range revocations {
		once("revoked-"+name, func() (Event, error) {
			r, _, err := store.Load[token.Revocation](ctx, w, token.RevocationsKey(w).Child(name))
			return Event{Type: TokenRevoked, Actor: r.By, Detail: r.Actor}, err
		})
	}
	for _, s := range set.Suspended {
		once(fmt.Sprintf("suspended-%s-%s-%d", s.Kind, s.Name, s.Revision), func() (Event, error) {
			return Event{Type: DeclarationSuspended, Actor: s.By, Detail: s.Error(), Declaration: &Declaration{s.Kind, s.Name, s.Revision, s.At}}, nil
		})
	}
	return added, err
}
