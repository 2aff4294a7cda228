package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Query chooses a page of the trail. Empty fields match all.
type Query struct {
	// Type is a whole type, or its part before the dot.
	Type, Runner, Actor, Artifact, Schedule string
	Since, Until                            time.Time
	// Before is the hash, or the start of the hash, of the last record of the page before.
	Before digest.SHA256
	Limit  int
}

func (q Query) matches(r Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	group, _, _ := strings.Cut(string(r.Type), ".")
	return (is(q.Type, string(r.Type)) || q.Type == group) && is(q.Runner, r.Runner) && is(q.Actor, r.Actor) &&
		is(q.Artifact, r.Artifact) && is(q.Schedule, r.Schedule) && !r.Time.Before(q.Since) && (q.Until.IsZero() || r.Time.Before(q.Until))
}

// cursor reads one runner's chain backwards.
type cursor struct {
	runner  string
	next    func() (Record, error, bool)
	current *Record
}

// advance passes over bad records, which VerifyChains reports, and withheld ones.
func (c *cursor) advance() error {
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

// Log returns a page of a workspace's records, newest first, and whether more follow.
func Log(ctx context.Context, w store.Workspace, q Query) (page []Record, more bool, err error) {
	runners, err := w.List(ctx, trailsKey)
	if err != nil {
		return nil, false, err
	}
	var cursors []*cursor
	for _, runner := range runners {
		list, err := sequences(ctx, w, runner)
		if err != nil {
			return nil, false, err
		}
		slices.Reverse(list)
		next, stop := iter.Pull2(readEach(ctx, w, runner, list))
		defer stop()
		c := &cursor{runner: runner, next: next}
		if err := c.advance(); err != nil {
			return nil, false, err
		}
		cursors = append(cursors, c)
	}
	page = []Record{}
	for skipping := q.Before != ""; ; {
		cursors = slices.DeleteFunc(cursors, func(c *cursor) bool { return c.current == nil })
		if len(cursors) == 0 && skipping {
			return nil, false, fmt.Errorf("no record has the hash %s", q.Before)
		}
		if len(cursors) == 0 {
			return page, false, nil
		}
		newest := slices.MaxFunc(cursors, func(a, b *cursor) int {
			return cmp.Or(a.current.Time.Compare(b.current.Time), cmp.Compare(a.runner, b.runner))
		})
		if r := *newest.current; skipping {
			skipping = !strings.HasPrefix(string(r.Hash), string(q.Before))
		} else if r.Workspace == w.Name && q.matches(r) {
			if len(page) == q.Limit {
				return page, true, nil
			}
			page = append(page, r)
		}
		if err := newest.advance(); err != nil {
			return nil, false, err
		}
	}
}
