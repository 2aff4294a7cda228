package declared

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Listed is a revision that a Terraform state has.
type Listed struct {
	Kind     spec.Kind `json:"kind"`
	Name     string    `json:"name"`
	Revision int       `json:"revision"`
}

// LeftOut is why a declaration is not acted on: Terraform's state does not have its revision.
type LeftOut struct {
	Listed
	// InState is the revision that the state has instead, or 0.
	InState int
	Actor   string
	At      time.Time
}

func (l LeftOut) Error() string {
	has := "does not have it"
	if l.InState != 0 {
		has = fmt.Sprint("has revision ", l.InState)
	}
	return fmt.Sprintf("%s %q is left out: %s wrote its revision %d, and Terraform's state %s", l.Kind, l.Name, l.Actor, l.Revision, has)
}

type declarationName struct {
	kind spec.Kind
	name string
}

func nameOf(d spec.Declaration) declarationName { return declarationName{d.Kind(), d.DeclaredName()} }

// sifting sorts a Set's declarations by whether they are listed.
type sifting struct {
	inState map[declarationName][]int
	kept    map[declarationName]spec.Declaration
	leftOut map[declarationName]LeftOut
	// recipients are the names of the recipients with each key.
	recipients map[digest.SHA256][]string
}

// Only returns the set in which no work is done for or with a declaration that is not listed.
// Holds and runners count all the same: without them a held backup could be pruned, or a revoked key believed.
func (s Set) Only(listed []Listed) Set {
	f := &sifting{map[declarationName][]int{}, map[declarationName]spec.Declaration{}, map[declarationName]LeftOut{}, map[digest.SHA256][]string{}}
	for _, l := range listed {
		name := declarationName{l.Kind, l.Name}
		f.inState[name] = append(f.inState[name], l.Revision)
	}
	f.sift(s.Recipients)
	f.sift(s.Destinations)
	f.sift(s.Sources)
	f.sift(s.Schedules)
	f.sift(s.Drills)
	f.sift(s.Notifications)
	for r := range s.Recipients.Current() {
		f.recipients[r.Key().Hash()] = append(f.recipients[r.Key().Hash()], r.Name)
	}
	s.sifting = f
	return s
}

func (f *sifting) sift[T spec.Declaration](records Records[T]) {
	for d := range records.Current() {
		name, last := nameOf(d), records[d.DeclaredName()].Last()
		if revisions := f.inState[name]; slices.Contains(revisions, last.Revision) {
			f.kept[name] = d
		} else {
			f.leftOut[name] = LeftOut{Listed{name.kind, name.name, last.Revision}, slices.Max(append(revisions, 0)), last.Actor, last.At}
		}
	}
}

// LeftOut returns what Only has left out, by kind and name.
func (s Set) LeftOut() []LeftOut {
	if s.sifting == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(s.sifting.leftOut), func(a, b LeftOut) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// IsLeftOut reports whether Only has left a name out.
func (s Set) IsLeftOut(kind spec.Kind, name string) bool {
	return s.sifting != nil && s.sifting.leftOut[declarationName{kind, name}].Revision != 0
}

// CheckListed refuses a declaration, from whichever reading of the store, that is not one which Only has kept.
func (s Set) CheckListed(d spec.Declaration) error {
	if s.sifting == nil || reflect.DeepEqual(s.sifting.kept[nameOf(d)], d) {
		return nil
	}
	if leftOut, ok := s.sifting.leftOut[nameOf(d)]; ok {
		return leftOut
	}
	return fmt.Errorf("%s %q has changed, and is not as Terraform's state was last seen to have it", d.Kind(), d.DeclaredName())
}

func (s Set) checkJobListed(job Job) error {
	if s.sifting == nil {
		return nil
	}
	err := cmp.Or(s.CheckListed(job.Schedule), s.CheckListed(job.Source))
	for _, d := range job.Destinations {
		err = cmp.Or(err, s.CheckListed(d))
	}
	for _, key := range job.Recipients {
		names := s.sifting.recipients[key.Hash()]
		if len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !s.IsLeftOut(spec.KindRecipient, name) }) {
			err = cmp.Or(err, error(s.sifting.leftOut[declarationName{spec.KindRecipient, names[0]}]))
		}
	}
	return err
}
