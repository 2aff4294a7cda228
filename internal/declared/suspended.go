package declared

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// Last returns the latest change, which is zero for a name that was never declared.
func (r Record[T]) Last() Change {
	if r.Revision() == 0 {
		return Change{}
	}
	return r.History[r.Revision()-1].Change
}

// Suspended is why a declaration that works on its own does not: the token that last wrote it is revoked.
type Suspended struct {
	Kind     spec.Kind
	Name     string
	Revision int
	token.Revocation
}

func (s Suspended) Error() string {
	return fmt.Sprintf("it is suspended, as it was last written by a token that is no longer trusted (%s); to resume it, apply it again with another token", s.Revocation)
}

// suspendable leaves out notifications, which are how people hear of a suspension.
func suspendable(kind spec.Kind) bool { return kind == spec.KindSchedule || kind == spec.KindDrill }

// Suspensions returns those of one kind's records, in order of their names.
func Suspensions[T spec.Declaration](ctx context.Context, w store.Workspace, records Records[T]) (list []Suspended, err error) {
	var authors []string
	for d := range records.Current() {
		if suspendable(d.Kind()) {
			authors = append(authors, records[d.DeclaredName()].Last().Actor)
		}
	}
	if len(authors) == 0 {
		return nil, nil
	}
	revoked, err := token.LoadRevoked(ctx, w, authors)
	for d := range records.Current() {
		if last := records[d.DeclaredName()].Last(); revoked[last.Actor] != nil {
			list = append(list, Suspended{d.Kind(), d.DeclaredName(), last.Revision, *revoked[last.Actor]})
		}
	}
	return list, err
}

// SuspensionOf returns that of one stored declaration, or nil.
func SuspensionOf[T spec.Declaration](ctx context.Context, w store.Workspace, name string) (*Suspended, error) {
	var zero T
	if !suspendable(zero.Kind()) {
		return nil, nil
	}
	current, record, err := Find[T](ctx, w, name)
	if err != nil {
		return nil, err
	}
	revocation, err := token.RevocationOf(ctx, w, record.Last().Actor)
	if revocation == nil {
		return nil, err
	}
	return &Suspended{current.Kind(), name, record.Revision(), *revocation}, err
}

// CheckActive returns Suspended for a declaration that is.
func (s Set) CheckActive(d spec.Declaration) error {
	i, found := slices.BinarySearchFunc(s.Suspended, d, func(s Suspended, d spec.Declaration) int {
		return cmp.Or(cmp.Compare(s.Kind, d.Kind()), cmp.Compare(s.Name, d.DeclaredName()))
	})
	if !found {
		return nil
	}
	return s.Suspended[i]
}

func (s *Set) loadSuspended(ctx context.Context, w store.Workspace) error {
	drills, drillsErr := Suspensions(ctx, w, s.Drills)
	schedules, err := Suspensions(ctx, w, s.Schedules)
	s.Suspended = append(drills, schedules...)
	return cmp.Or(drillsErr, err)
}
