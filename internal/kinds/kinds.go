// Package kinds is the one list of declarations for code that learns the kind
// from a request, and the writing of any of them under its rule of change.
package kinds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// All has every kind of declaration.
var All = []Kind{
	of[spec.Runner]{change.Runner},
	of[spec.Recipient]{},
	of[spec.Destination]{change.Destination},
	of[spec.Source]{change.Source},
	of[spec.Schedule]{change.Schedule},
	of[spec.Hold]{change.Hold},
	of[spec.Drill]{},
	of[spec.Notification]{},
}

// Current is a declaration as it is now, less its sealed secrets.
type Current struct {
	declared.Change
	Spec spec.Declaration `json:"spec"`
	// Suspended says why it does not run.
	Suspended string `json:"suspended,omitzero"`
}

// Write is one change of one name.
type Write struct {
	Name string
	// Spec is nil for a deletion.
	Spec spec.Declaration
	// Expected is the revision that the change is against, or 0 for a name that must be free.
	Expected int
}

// Kind is the functions of package declared, for one kind.
type Kind interface {
	// Zero is the empty declaration.
	Zero() spec.Declaration
	Parent(store.Workspace) store.Key
	// New has decode fill in a declaration.
	New(decode func(into any) error) (spec.Declaration, error)
	// List is in order of names. It returns the usable ones also when it returns store.ErrBadRecord.
	List(context.Context, store.Workspace) ([]Current, error)
	Get(ctx context.Context, w store.Workspace, name string) (Current, error)
	// Apply returns the new revision and what the change costs, unless its rule refuses it.
	Apply(ctx context.Context, w store.Workspace, change Write, actor string) (revision int, warnings []string, err error)
	// Appended returns the change that turns the stored record into a client's, which may only have added a revision.
	Appended(ctx context.Context, w store.Workspace, name string, data []byte, expected store.Version) (Write, error)
}

type of[T spec.Declaration] struct{ rule change.Rule[T] }

func (of[T]) Zero() spec.Declaration { return *new(T) }

func (of[T]) Parent(w store.Workspace) store.Key { return declared.Parent[T](w) }

func (of[T]) New(decode func(any) error) (spec.Declaration, error) {
	var d T
	err := decode(&d)
	return d, err
}

func (of[T]) List(ctx context.Context, w store.Workspace) ([]Current, error) {
	records, bad := declared.All[T](ctx, w)
	if bad != nil && !errors.Is(bad, store.ErrBadRecord) {
		return nil, bad
	}
	list, err := currents(ctx, w, records)
	if err != nil {
		return nil, err
	}
	return list, bad
}

func (of[T]) Get(ctx context.Context, w store.Workspace, name string) (Current, error) {
	_, record, err := declared.Find[T](ctx, w, name)
	if err != nil {
		return Current{}, err
	}
	list, err := currents(ctx, w, declared.Records[T]{name: record})
	if err != nil {
		return Current{}, err
	}
	return list[0], nil
}

func currents[T spec.Declaration](ctx context.Context, w store.Workspace, records declared.Records[T]) (list []Current, err error) {
	var set declared.Set
	if set.Suspended, err = declared.Suspensions(ctx, w, records); err != nil {
		return nil, err
	}
	for d := range records.Current() {
		current := Current{Change: records[d.DeclaredName()].Last()}
		if current.Spec, err = declared.Unsealed(d); err != nil {
			return nil, err
		}
		if suspended := set.CheckActive(d); suspended != nil {
			current.Suspended = suspended.Error()
		}
		list = append(list, current)
	}
	return list, nil
}

func (k of[T]) Apply(ctx context.Context, w store.Workspace, c Write, actor string) (revision int, warnings []string, err error) {
	var before, after *T
	if d, ok := c.Spec.(T); ok {
		if err := d.Validate().Err(); err != nil {
			return 0, nil, err
		}
		if after = &d; d.DeclaredName() != c.Name {
			return 0, nil, fmt.Errorf("%s %q cannot be named %q; declare that name, and delete this one", d.Kind(), c.Name, d.DeclaredName())
		}
	}
	record, err := declared.Get[T](ctx, w, c.Name)
	if err != nil {
		return 0, nil, err
	}
	if d, exists := record.Current(); exists {
		before = &d
	} else if after == nil {
		return 0, nil, declared.Undeclared{Kind: d.Kind(), Name: c.Name}
	}
	switch creates := c.Expected == 0 && before == nil; {
	case c.Expected > record.Revision() && record.Revision() > 0: // the rule would not see that revision, were it written meanwhile
		return 0, nil, fmt.Errorf("%s %q %w: it has revision %d, and this change is against revision %d", k.Zero().Kind(), c.Name, declared.ErrStale, record.Revision(), c.Expected)
	case k.rule != nil && (creates || c.Expected == record.Revision()): // the write refuses any other
		if warnings, err = k.rule(ctx, w, before, after); err != nil {
			return 0, nil, err
		}
	}
	switch {
	case after == nil:
		revision, err = c.Expected+1, declared.Delete[T](ctx, w, c.Name, c.Expected, actor)
	case c.Expected == 0:
		revision, err = declared.Create(ctx, w, *after, actor)
	default:
		revision, err = declared.Update(ctx, w, *after, c.Expected, actor)
	}
	return revision, warnings, err
}

func (k of[T]) Appended(ctx context.Context, w store.Workspace, name string, data []byte, expected store.Version) (Write, error) {
	key := k.Parent(w).Child(name)
	wanted, err := store.Decode[declared.Record[T]](key, data)
	if err != nil {
		return Write{}, fmt.Errorf("this is not the record of a %s that this daemon's release knows: %s", k.Zero().Kind(), err.Error())
	}
	stored, version, err := store.LoadOrZero[declared.Record[T]](ctx, w, key)
	if err != nil {
		return Write{}, err
	}
	if version != expected {
		return Write{}, store.ErrConflict
	}
	last := stored.Revision()
	if wanted.Name != name || wanted.Revision() != last+1 || !slices.EqualFunc(wanted.History[:last], stored.History, sameRevision) {
		return Write{}, errors.New("a declaration's history only grows, by one revision at a time")
	}
	change := Write{Name: name, Expected: last}
	if d, exists := wanted.Current(); exists {
		change.Spec = d
	}
	return change, nil
}

func sameRevision[T spec.Declaration](a, b declared.Revision[T]) bool {
	first, firstErr := json.Marshal(a)
	second, secondErr := json.Marshal(b)
	return firstErr == nil && secondErr == nil && slices.Equal(first, second)
}
