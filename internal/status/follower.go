package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Follower keeps a workspace's report current, and reads again only what has
// changed: while nothing does, its cost does not depend on the number of
// schedules. It sees runs when they end, and leaves out most notices.
type Follower struct {
	workspace store.Workspace

	mu       sync.Mutex
	facts    *Facts
	seen     marks
	snapshot Snapshot
	// judgedAt is the moment of the snapshot, which holds until deadline.
	judgedAt, deadline time.Time
}

// Snapshot is a report with the declarations behind it. It is shared, and must not be changed.
type Snapshot struct {
	Report
	Set declared.Set
	// Edition differs whenever the report may.
	Edition int
}

// marks are the few records that tell whether anything else has changed.
type marks struct {
	announcement store.Version
	news         queue.News
	processes    []string
}

// Follow returns a follower, which has read nothing yet. It is safe for concurrent use.
func Follow(w store.Workspace) *Follower { return &Follower{workspace: w} }

func readMarks(ctx context.Context, w store.Workspace) (m marks, err error) {
	if m.announcement, err = w.Announcement(ctx); err != nil {
		return m, err
	}
	if m.news, err = queue.LoadNews(ctx, w); err != nil {
		return m, err
	}
	leases, err := queue.Leases(ctx, w)
	for _, lease := range leases {
		if !lease.Expired() {
			m.processes = append(m.processes, lease.Process)
		}
	}
	return m, err
}

// Current returns how the workspace stands now.
func (f *Follower) Current(ctx context.Context) (Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	marks, err := readMarks(ctx, f.workspace) // first, so that a change during the reading is seen next time
	if err != nil {
		return Snapshot{}, err
	}
	stale, changed := f.stale(marks, now)
	if !changed {
		return f.snapshot, nil
	}
	facts := f.facts
	if slices.Contains(stale, queue.Anything) {
		facts, err = readFacts(ctx, f.workspace)
	} else {
		err = facts.reread(ctx, stale)
	}
	if err != nil {
		return Snapshot{}, err
	}
	f.facts, f.seen, f.judgedAt, f.deadline = facts, marks, now, facts.nextDeadline(now)
	f.snapshot = Snapshot{facts.Judge(now), facts.set, f.snapshot.Edition + 1}
	return f.snapshot, nil
}

// stale returns the schedules to read again, and whether anything at all has changed.
func (f *Follower) stale(m marks, now time.Time) (schedules []string, changed bool) {
	anything := []string{queue.Anything}
	// A process that has gone may not have told all that it did.
	gone := func(process string) bool { return !slices.Contains(m.processes, process) }
	if f.facts == nil || m.announcement != f.seen.announcement || slices.ContainsFunc(f.seen.processes, gone) || now.Round(0).Before(f.judgedAt) {
		return anything, true
	}
	schedules = m.news.Since(f.seen.news.Sequence)
	for _, name := range schedules {
		if _, isSchedule := f.facts.indexOf(name); !isSchedule {
			return anything, true
		}
	}
	if !f.deadline.IsZero() && !now.Before(f.deadline) { // nothing is called overdue from memory
		for _, s := range f.facts.schedules {
			if s.overdueBetween(f.judgedAt, now) {
				schedules = append(schedules, s.Name)
			}
		}
	}
	return schedules, len(schedules) > 0 || !slices.Equal(m.processes, f.seen.processes)
}
