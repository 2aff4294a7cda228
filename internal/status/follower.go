package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/tfstate"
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

// censusPause is how long the processes and runners are taken to be the same, if there is no news.
const censusPause = 10 * time.Second

// marks are the few records that tell whether anything else has changed.
type marks struct {
	declarations store.Version
	news         queue.News
	census
}

// census is what changes unannounced: leases run out, and a runner may be declared in another workspace.
type census struct {
	at              time.Time
	states          string
	processes       []string
	runnerRevisions int
}

// Follow returns a follower, which has read nothing yet. It is safe for concurrent use.
func Follow(w store.Workspace) *Follower { return &Follower{workspace: w} }

func (f *Follower) readMarks(ctx context.Context) (m marks, err error) {
	if m.declarations, err = f.workspace.DeclarationsVersion(ctx); err != nil {
		return m, err
	}
	if m.news, err = queue.LoadNews(ctx, f.workspace); err != nil {
		return m, err
	}
	if m.census = f.seen.census; m.declarations != f.seen.declarations || m.news.Sequence != f.seen.news.Sequence || time.Since(m.at) >= censusPause {
		m.census, err = takeCensus(ctx, f.workspace)
	}
	return m, err
}

func takeCensus(ctx context.Context, w store.Workspace) (census, error) {
	c := census{at: time.Now()}
	runners, err := declared.All[spec.Runner](ctx, w)
	if err != nil {
		return c, err
	}
	for _, record := range runners {
		c.runnerRevisions += record.Revision()
	}
	if c.states, err = tfstate.Stamp(ctx, w); err != nil {
		return c, err
	}
	leases, err := queue.Leases(ctx, w)
	for _, lease := range leases {
		if !lease.Expired() {
			c.processes = append(c.processes, lease.Process)
		}
	}
	return c, err
}

// Current returns how the workspace stands now.
func (f *Follower) Current(ctx context.Context) (Snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	marks, err := f.readMarks(ctx) // first, so that a change during the reading is seen next time
	if err != nil {
		return Snapshot{}, err
	}
	stale, changed := f.stale(marks, now)
	if !changed {
		f.seen = marks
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
	if f.facts == nil || m.declarations != f.seen.declarations || m.runnerRevisions != f.seen.runnerRevisions ||
		m.states != f.seen.states || !f.facts.excusesEnd.IsZero() && now.After(f.facts.excusesEnd) ||
		slices.ContainsFunc(f.seen.processes, gone) || now.Round(0).Before(f.judgedAt) {
		return anything, true
	}
	schedules = slices.DeleteFunc(m.news.Since(f.seen.news.Sequence), func(name string) bool { return name == queue.NoSchedule })
	for _, name := range schedules {
		if _, isSchedule := f.facts.indexOf(name); !isSchedule {
			return anything, true
		}
	}
	pastDeadline := !f.deadline.IsZero() && !now.Before(f.deadline)
	if pastDeadline { // nothing is called overdue from memory
		for _, s := range f.facts.schedules {
			if s.overdueBetween(f.judgedAt, now) {
				schedules = append(schedules, s.Name)
			}
		}
	}
	return schedules, pastDeadline || m.news.Sequence != f.seen.news.Sequence || !slices.Equal(m.processes, f.seen.processes)
}
