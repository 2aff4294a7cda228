package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	left    []int64
	current *Record
}

// advance passes over bad records, which VerifyChains reports.
func (c *cursor) advance(ctx context.Context, w store.Workspace) error {
	for c.current = nil; c.current == nil && len(c.left) > 0; c.left = c.left[:len(c.left)-1] {
		r, err := read(ctx, w, c.runner, c.left[len(c.left)-1])
		if err == nil {
			c.current = &r
		} else if !errors.Is(err, store.ErrBadRecord) {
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
		c := &cursor{runner: runner}
		if c.left, err = sequences(ctx, w, runner); err == nil {
			err = c.advance(ctx, w)
		}
		if err != nil {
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
		if err := newest.advance(ctx, w); err != nil {
			return nil, false, err
		}
	}
}
