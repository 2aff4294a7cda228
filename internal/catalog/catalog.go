package catalog

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// clockSlack is how far ahead of this clock a runner's may be.
const clockSlack = 10 * time.Minute

// Artifact is an entry that has been judged.
type Artifact struct {
	Entry
	// Facts is the parsed sidecar, or zero if it is malformed or another artifact's.
	Facts archive.Sidecar
	Proof Proof
}

// Suspicion says why an artifact must not be taken for the latest, or is empty.
func (a Artifact) Suspicion() string {
	if a.Facts.CreatedAt.After(time.Now().Add(clockSlack)) {
		return "it is dated in the future"
	}
	return a.Suspect
}

// Listed reports whether the artifact has a genuine sidecar and a good copy.
func (a Artifact) Listed() bool { return a.Proof.Genuine() && a.Has(Good) }

// Counts reports whether the artifact is a backup to retention and to its schedule's health.
func (a Artifact) Counts() bool { return a.Listed() && a.Suspicion() == "" }

// Eligible reports whether the artifact may be the latest.
func (a Artifact) Eligible() bool { return a.Counts() && a.Proof.Standing == Proven }

// ReadBackAt is when a good copy was last hashed again, or zero.
func (a Artifact) ReadBackAt() time.Time {
	var last time.Time
	for _, c := range a.Copies {
		if c.Status == Good && !c.Direct && c.ReadBackAt.After(last) {
			last = c.ReadBackAt
		}
	}
	return last
}

// Matches reports whether a selector admits the artifact.
func (a Artifact) Matches(s spec.Selector) bool {
	switch cutoff := s.Cutoff(); {
	case s.Source != "" && s.Source != a.Facts.Source, s.Schedule != "" && s.Schedule != a.Facts.Schedule:
		return false
	case !cutoff.IsZero() && !a.Facts.CreatedAt.Before(cutoff):
		return false
	case s.Require == spec.RequireReadBack:
		return !a.ReadBackAt().IsZero()
	case s.Require == spec.RequireRestored:
		return !a.RestoredAt.IsZero()
	}
	return true
}

// Catalog reads and judges artifacts. It is for a short time.
type Catalog struct {
	workspace    store.Workspace
	checker      *audit.Checker
	destinations declared.Records[spec.Destination]
	schedules    declared.Records[spec.Schedule]
	sources      declared.Records[spec.Source]
	// mu guards those two, and Skipped while listings run.
	mu sync.Mutex
	// Skipped holds an error for each bad record that a listing passed over.
	Skipped []error
}

// Open reads the keys and destinations that verdicts depend on.
func Open(ctx context.Context, w store.Workspace) (*Catalog, error) {
	c := &Catalog{workspace: w, schedules: declared.Records[spec.Schedule]{}, sources: declared.Records[spec.Source]{}}
	var err error
	if c.checker, err = audit.NewChecker(ctx, w); err != nil {
		return nil, err
	}
	if c.destinations, err = declared.All[spec.Destination](ctx, w); errors.Is(err, store.ErrBadRecord) {
		c.Skipped, err = append(c.Skipped, err), nil
	}
	return c, err
}

func (c *Catalog) remember[T spec.Declaration](ctx context.Context, known declared.Records[T], name string) (declared.Record[T], error) {
	c.mu.Lock()
	record, ok := known[name]
	if c.mu.Unlock(); ok {
		return record, nil
	}
	record, err := declared.Get[T](ctx, c.workspace, name)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		known[name] = record
	}
	return record, err
}

// Checker returns the keys that this catalogue believes.
func (c *Catalog) Checker() *audit.Checker { return c.checker }

// Destination returns the declared destination that holds a copy.
func (c *Catalog) Destination(of Copy) (spec.Destination, bool) {
	return declared.DestinationAt(c.destinations, of.Destination, of.Location)
}

// Get returns one artifact. Proof that cannot be read counts as missing.
func (c *Catalog) Get(ctx context.Context, id string) (Artifact, error) {
	entry, _, err := load(ctx, c.workspace, id)
	if err != nil {
		return Artifact{}, err
	}
	a, _ := c.judge(ctx, entry) // the error is in the proof's reason
	return a, nil
}

func (c *Catalog) judge(ctx context.Context, entry Entry) (a Artifact, err error) {
	for i, stored := range entry.Copies {
		if d, ok := c.Destination(stored); ok {
			entry.Copies[i].Destination = d.Name
		} else {
			entry.Copies[i].Status = Forgotten
		}
	}
	a.Entry = entry
	a.Facts, a.Proof, err = c.prove(ctx, entry)
	return a, err
}

// All yields the artifacts that match, proven or not, newest first. When the
// store fails it yields the error, so that an older one is never taken for the latest.
func (c *Catalog) All(ctx context.Context, s spec.Selector) iter.Seq2[Artifact, error] {
	parent := entriesKey(c.workspace)
	if s.Schedule != "" {
		parent = bySchedule(c.workspace, s.Schedule)
	} else if s.Source != "" {
		parent = bySource(c.workspace, s.Source)
	}
	tooNew := func(string) bool { return false }
	if cutoff := s.Cutoff(); !cutoff.IsZero() {
		last := store.IDSecond(store.NewID(cutoff))
		tooNew = func(id string) bool { return store.IDSecond(id) > last }
	}
	return func(yield func(Artifact, error) bool) {
		// Ids order artifacts only to the second.
		var sameSecond []Artifact
		flush := func() bool {
			SortNewestFirst(sameSecond)
			for _, a := range sameSecond {
				if !yield(a, nil) {
					return false
				}
			}
			sameSecond = nil
			return true
		}
		for next, err := range store.ReadAhead(bySecond(store.NewestFirst(ctx, c.workspace, parent), tooNew), func(l listed) (listed, error) {
			entry, _, err := load(ctx, c.workspace, l.ID)
			if err == nil {
				l.Artifact, err = c.judge(ctx, entry)
			}
			return l, err
		}) {
			switch {
			case errors.Is(err, store.ErrBadRecord):
				c.mu.Lock()
				c.Skipped = append(c.Skipped, err)
				c.mu.Unlock()
			case err != nil && !errors.Is(err, ErrUnknown):
				yield(Artifact{}, fmt.Errorf("reading the catalogue: %w", err))
				return
			case err == nil && next.Matches(s):
				sameSecond = append(sameSecond, next.Artifact)
			}
			if next.endsSecond && !flush() {
				return
			}
		}
	}
}

// listed is an artifact in a listing, of which at first only the id is known.
type listed struct {
	Artifact
	endsSecond bool
}

// bySecond marks the last id of each second, so that the newest can be yielded without reading the next.
func bySecond(ids iter.Seq2[string, error], skip func(id string) bool) iter.Seq2[listed, error] {
	return func(yield func(listed, error) bool) {
		var held listed
		for id, err := range ids {
			if err != nil {
				yield(listed{}, err)
				return
			}
			if held.endsSecond = store.IDSecond(id) != store.IDSecond(held.ID); held.ID != "" && !yield(held, nil) {
				return
			}
			if held.ID = id; skip(id) {
				held.ID = ""
			}
		}
		if held.endsSecond = true; held.ID != "" {
			yield(held, nil)
		}
	}
}

// SortNewestFirst orders artifacts as every listing shows them.
func SortNewestFirst(artifacts []Artifact) {
	slices.SortStableFunc(artifacts, func(a, b Artifact) int { return b.Facts.CreatedAt.Compare(a.Facts.CreatedAt) })
}

// Latest returns the newest eligible artifact, or nil, and those newer ones that were passed over.
func (c *Catalog) Latest(ctx context.Context, s spec.Selector) (latest *Artifact, passedOver []Artifact, err error) {
	for a, err := range c.All(ctx, s) {
		if err != nil {
			return nil, nil, err
		}
		if a.Eligible() {
			return &a, passedOver, nil
		}
		passedOver = append(passedOver, a)
	}
	return nil, passedOver, nil
}

// Judged is Get for a caller that must not take a failure of the store for missing proof.
func (c *Catalog) Judged(ctx context.Context, id string) (Artifact, error) {
	entry, _, err := load(ctx, c.workspace, id)
	if err != nil {
		return Artifact{}, err
	}
	return c.judge(ctx, entry)
}
