package audit

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Query chooses a page of the trail. Empty fields match all.
type Query struct {
	// Type is a whole type, or its part before the dot.
	Type, Runner, Actor, Artifact, Schedule string
	Since, Until                            time.Time
	// Cursor is what the page before ended with.
	Cursor Cursor
	Limit  int
}

func (q Query) matches(r Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	group, _, _ := strings.Cut(string(r.Type), ".")
	return (is(q.Type, string(r.Type)) || q.Type == group) && is(q.Actor, r.Actor) &&
		is(q.Artifact, r.Artifact) && is(q.Schedule, r.Schedule) && !r.Time.Before(q.Since) && (q.Until.IsZero() || r.Time.Before(q.Until))
}

// reader reads one runner's chain backwards.
type reader struct {
	next    func() (Record, error, bool)
	current *Record
}

// advance passes over bad records, which VerifyChains reports, and withheld ones.
func (c *reader) advance() error {
	for c.current = nil; c.current == nil; {
		switch r, err, more := c.next(); {
		case !more:
			return nil
		case err == nil && r.signed.Withheld == nil:
			c.current = &r
		case err != nil && !errors.Is(err, store.ErrBadRecord):
			return err
		}
	}
	return nil
}

// backwards yields a chain from a position down. It counts, and lists the names only to cross a gap.
func backwards(ctx context.Context, w store.Workspace, from position) iter.Seq2[Record, error] {
	countdown := func(yield func(int64, error) bool) {
		for sequence := from.Sequence; sequence > 0; sequence-- {
			if !yield(sequence, nil) {
				return
			}
		}
	}
	return func(yield func(Record, error) bool) {
		at := from.Sequence
		for r, err := range store.ReadAhead(countdown, func(sequence int64) (Record, error) { return read(ctx, w, from.Runner, sequence) }) {
			if errors.Is(err, store.ErrNotFound) {
				break
			}
			if at--; !yield(r, cmp.Or(ctx.Err(), err)) || at == 0 {
				return
			}
		}
		list, err := sequences(ctx, w, from.Runner)
		if err != nil {
			yield(Record{}, err)
			return
		}
		list = slices.DeleteFunc(list, func(sequence int64) bool { return sequence >= at })
		slices.Reverse(list)
		readEach(ctx, w, from.Runner, list)(yield)
	}
}

// heads returns where each chain ends.
func heads(ctx context.Context, w store.Workspace) (all Cursor, err error) {
	runners, err := w.List(ctx, trailsKey)
	if err != nil {
		return nil, err
	}
	for at, err := range store.ReadEach(runners, func(runner string) (position, error) {
		last, err := head(ctx, w, runner)
		return position{runner, last.Sequence}, err
	}) {
		if err != nil {
			return nil, err
		}
		all = append(all, at)
	}
	return all, nil
}

// Log returns a page of a workspace's records, newest first, and the cursor of the next page, or nil.
func Log(ctx context.Context, w store.Workspace, q Query) (page []Record, next Cursor, err error) {
	if q.Cursor == nil {
		if q.Cursor, err = heads(ctx, w); err != nil {
			return nil, nil, err
		}
	}
	var readers []*reader
	for _, from := range q.Cursor {
		if q.Runner != "" && q.Runner != from.Runner {
			continue
		}
		pull, stop := iter.Pull2(backwards(ctx, w, from))
		defer stop()
		c := &reader{next: pull}
		if err := c.advance(); err != nil {
			return nil, nil, err
		}
		readers = append(readers, c)
	}
	for page = []Record{}; ; {
		if readers = slices.DeleteFunc(readers, func(c *reader) bool { return c.current == nil }); len(readers) == 0 {
			return page, nil, nil
		}
		newest := slices.MaxFunc(readers, func(a, b *reader) int {
			return cmp.Or(a.current.Time.Compare(b.current.Time), cmp.Compare(a.current.Runner, b.current.Runner))
		})
		if r := *newest.current; r.Workspace == w.Name && q.matches(r) {
			if len(page) == q.Limit {
				break
			}
			page = append(page, r)
		}
		if err := newest.advance(); err != nil {
			return nil, nil, err
		}
	}
	for _, c := range readers {
		next = append(next, position{c.current.Runner, c.current.Sequence})
	}
	return page, next, nil
}
