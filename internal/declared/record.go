// Package declared keeps declarations in the store. A record holds every
// revision and outlives its declaration, because proof needs to know which
// keys a runner had and which runner a schedule had.
package declared

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// The refusals of a write.
var (
	ErrExists = errors.New("exists already")
	ErrStale  = errors.New("was changed by someone else")
)

// Change says who wrote a revision, and when.
type Change struct {
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
	Actor    string    `json:"actor"`
}

// Revision is one state of a declaration. Spec is nil for its deletion.
type Revision[T spec.Declaration] struct {
	Change
	Spec *T `json:"spec"`
}

// Record is all revisions of one name. The zero Record was never declared.
type Record[T spec.Declaration] struct {
	Name    string        `json:"name"`
	History []Revision[T] `json:"history"`
}

// Revision is the number of the last revision. Numbers never repeat for one name.
func (r Record[T]) Revision() int { return len(r.History) }

// At returns the declaration as it was at a revision.
func (r Record[T]) At(revision int) (declaration T, existed bool) {
	if revision < 1 || revision > len(r.History) || r.History[revision-1].Spec == nil {
		return declaration, false
	}
	return *r.History[revision-1].Spec, true
}

// Current returns the declaration, unless it was deleted.
func (r Record[T]) Current() (T, bool) { return r.At(r.Revision()) }

// Since returns the change since which same has held for the current declaration.
func (r Record[T]) Since(same func(earlier T) bool) Change {
	var since Change
	for n := r.Revision(); ; n-- {
		if earlier, existed := r.At(n); !existed || !same(earlier) {
			return since
		}
		since = r.History[n-1].Change
	}
}

// Created returns the change that made the current declaration. A name that is
// deleted and used again is another declaration.
func (r Record[T]) Created() Change { return r.Since(func(T) bool { return true }) }

func (r Record[T]) check() error {
	if current, ok := r.Current(); ok {
		if err := errors.Join(validate(current), checkSealed(current)); err != nil {
			return fmt.Errorf("%w: %s %q: %w", store.ErrBadRecord, current.Kind(), r.Name, err)
		}
	}
	return nil
}

// validate also refuses spec.Unknown, which passes every rule and is only for plans.
func validate(declaration spec.Declaration) error {
	encoded, err := json.Marshal(declaration)
	unknown, _ := json.Marshal(spec.Unknown)
	if bytes.Contains(encoded, unknown) {
		return errors.New("it has a value that is not known yet")
	}
	return errors.Join(err, declaration.Validate().Err())
}

// Parent is the key above the records of one kind.
func Parent[T spec.Declaration](w store.Workspace) store.Key {
	var zero T
	if zero.Kind() == spec.KindRunner {
		return store.InstallationClient.Child(string(zero.Kind()))
	}
	return w.Client(string(zero.Kind()))
}

// Get returns the record of a name, whose current declaration is valid.
func Get[T spec.Declaration](ctx context.Context, w store.Workspace, name string) (Record[T], error) {
	if err := spec.CheckName(name); err != nil {
		return Record[T]{}, err
	}
	record, _, err := store.LoadOrZero[Record[T]](ctx, w, Parent[T](w).Child(name))
	if err == nil {
		err = record.check()
	}
	return record, err
}

// Find is Get for a declaration that must exist now.
func Find[T spec.Declaration](ctx context.Context, w store.Workspace, name string) (T, Record[T], error) {
	record, err := Get[T](ctx, w, name)
	current, ok := record.Current()
	if err == nil && !ok {
		err = Undeclared{current.Kind(), name}
	}
	return current, record, err
}

// Undeclared is a reference to a declaration that does not exist.
type Undeclared struct {
	Kind spec.Kind
	Name string
}

func (u Undeclared) Error() string { return fmt.Sprintf("%s %q is not declared", u.Kind, u.Name) }

// Create declares a name that is free, and returns its revision.
func Create[T spec.Declaration](ctx context.Context, w store.Workspace, declaration T, actor string) (int, error) {
	return write(ctx, w, declaration.DeclaredName(), &declaration, actor, writeIfRoom, func(r Record[T]) error {
		if _, exists := r.Current(); exists {
			return fmt.Errorf("%s %q %w", declaration.Kind(), r.Name, ErrExists)
		}
		return nil
	})
}

// Update replaces the declaration that has the expected revision.
func Update[T spec.Declaration](ctx context.Context, w store.Workspace, declaration T, expected int, actor string) (int, error) {
	return write(ctx, w, declaration.DeclaredName(), &declaration, actor, writeIfRoom, expect[T](expected))
}

// Impose is Update for a change of the installation's own, which a full workspace must not be able to prevent.
func Impose[T spec.Declaration](ctx context.Context, w store.Workspace, declaration T, expected int, actor string) (int, error) {
	return write(ctx, w, declaration.DeclaredName(), &declaration, actor, writeAnyway, expect[T](expected))
}

// Delete ends the declaration that has the expected revision. What refers to
// it is not looked at: Terraform deletes before it updates those.
func Delete[T spec.Declaration](ctx context.Context, w store.Workspace, name string, expected int, actor string) error {
	_, err := write(ctx, w, name, nil, actor, writeAnyway, func(r Record[T]) error {
		if _, exists := r.Current(); !exists {
			return store.ErrUnchanged
		}
		return expect[T](expected)(r)
	})
	return err
}

func expect[T spec.Declaration](expected int) func(Record[T]) error {
	return func(r Record[T]) error {
		var zero T
		if r.Revision() == 0 {
			return Undeclared{zero.Kind(), r.Name}
		}
		if last := r.History[r.Revision()-1]; last.Revision != expected {
			return fmt.Errorf("%s %q %w: %s wrote revision %d at %s, and this change is against revision %d",
				zero.Kind(), r.Name, ErrStale, last.Actor, last.Revision, last.At.Format(time.RFC3339), expected)
		}
		return nil
	}
}

func write[T spec.Declaration](ctx context.Context, w store.Workspace, name string, declaration *T, actor string, limit limiter[T], allow func(Record[T]) error) (int, error) {
	if declaration != nil {
		if err := validate(*declaration); err != nil {
			return 0, err
		}
		sealed, err := seal(ctx, w, *declaration)
		if err != nil {
			return 0, err
		}
		declaration = &sealed
	}
	var record Record[T]
	err := limit(ctx, w, declaration, func() (err error) {
		w.AnnounceDeclarations(ctx) // in case this process dies between the write and the announcement after it
		record, err = store.Update(ctx, w, Parent[T](w).Child(name), func(r *Record[T]) error {
			r.Name = name
			if err := allow(*r); err != nil {
				return err
			}
			r.History = append(r.History, Revision[T]{Change{r.Revision() + 1, time.Now().UTC(), actor}, declaration})
			return nil
		})
		return err
	})
	if err != nil {
		return 0, err
	}
	w.AnnounceDeclarations(ctx)
	return record.Revision(), nil
}
