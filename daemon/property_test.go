package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// turn is one pass of the daemon, and what happens before it.
type turn struct {
	// Jump moves the clock, also back.
	Jump      time.Duration
	Retention *spec.Retention
	Trouble   trouble
	// CrashAt is the write at which a crash happens.
	CrashAt int32
	// Hold, unless negative, chooses a backup to hold.
	Hold int
}

type trouble string

const (
	noTrouble   trouble = "none"
	sourceGone  trouble = "source is gone"
	sourceEmpty trouble = "source is empty"
	mainDown    trouble = "main is down"
	spareDown   trouble = "spare is down"
	noDeletions trouble = "deletions fail"
	crash       trouble = "crash"
)

var turns = rapid.Custom(func(t *rapid.T) turn {
	return turn{
		Jump: rapid.SampledFrom([]time.Duration{time.Hour, 90 * time.Minute, day, 0, 10 * time.Minute, 40 * day, -2 * time.Hour, -3 * day}).Draw(t, "jump"),
		Retention: rapid.SampledFrom([]*spec.Retention{
			{Last: new(1)}, {Within: "1s"}, {Last: new(3)}, {Daily: new(2)}, {Hourly: new(1), Monthly: new(2)}, nil,
		}).Draw(t, "retention"),
		Trouble: rapid.SampledFrom([]trouble{noTrouble, crash, noTrouble, sourceGone, sourceEmpty, mainDown, spareDown, noDeletions}).Draw(t, "trouble"),
		CrashAt: 45 - rapid.Int32Range(0, 44).Draw(t, "crash"),
		Hold:    rapid.SampledFrom([]int{-1, -1, -1, -1, 0, 1, 2}).Draw(t, "hold"),
	}
})

func (f *fixture) cause(turn turn) {
	f.fill("app", 4<<10)
	switch f.fault = nil; turn.Trouble {
	case sourceGone:
		f.must(os.RemoveAll(f.path("app")))
	case sourceEmpty:
		f.must(os.Remove(f.path("app", "data")))
	case mainDown:
		f.fault = failing("main", "Upload", "")
	case spareDown:
		f.fault = failing("spare", "Stat", "")
	case noDeletions:
		f.fault = failing("main", "Delete", "/hourly/")
	case crash:
		var writes atomic.Int32
		f.fault = func(c call, proceed func() error) error {
			if c.writes() {
				writes.Add(1)
			}
			if writes.Load() >= turn.CrashAt {
				return errInjected
			}
			return proceed()
		}
	}
}

// expectRestorable looks at the bytes, and not only at the catalogue.
func (f *fixture) expectRestorable(id string) {
	f.t.Helper()
	a := f.artifact(id)
	f.expect(a.Listed() && slices.ContainsFunc(a.Copies, func(c catalog.Copy) bool {
		data, err := os.ReadFile(filepath.Join(c.Location.URL, a.Facts.Key))
		return c.Status == catalog.Good && err == nil && digest.Of(data) == a.Facts.SHA256
	}), "%s is lost: %+v", id, a.Copies)
}

// model is what must stay true of one hourly schedule.
type model struct {
	*fixture
	held []string
	// served has the run that made each due time's backup.
	served map[time.Time]string
	seen   map[string]bool
}

func (m *model) listed() []catalog.Artifact {
	return slices.DeleteFunc(m.artifacts(""), func(a catalog.Artifact) bool { return !a.Listed() })
}

// newestGood differs from the latest in that a clock which goes back does not change it.
func (m *model) newestGood() catalog.Artifact {
	listed := m.listed()
	i := slices.IndexFunc(listed, func(a catalog.Artifact) bool { return a.Suspect == "" })
	m.expect(i >= 0, "no good backup is left")
	return listed[i]
}

func (m *model) take(turn turn) {
	before := m.newestGood()
	m.schedule("hourly", to("main", "spare"), func(s *spec.Schedule) { s.Retention = turn.Retention })
	if listed := m.listed(); turn.Hold >= 0 {
		id := listed[turn.Hold%len(listed)].ID
		m.held = append(m.held, id)
		declare(m.fixture, spec.Hold{Name: fmt.Sprint("hold-", len(m.held)), Artifact: id})
	}
	m.cause(turn)
	_ = m.tryOnce() // whatever became of it, the promises hold
	after := m.newestGood()
	m.expect(!after.Facts.CreatedAt.Before(before.Facts.CreatedAt), "%s was the newest, and now %s is", before.ID, after.ID)
	for _, id := range append([]string{after.ID}, m.held...) {
		m.expectRestorable(id)
	}
	m.countBackups()
}

func (m *model) countBackups() {
	// A clock that goes back by over a day was wrong: a backup is due at once, and what it called due is still to come.
	for due := range m.served {
		if time.Until(due) > day {
			maps.DeleteFunc(m.served, func(due time.Time, _ string) bool { return !due.Before(time.Now().Truncate(time.Hour)) })
		}
	}
	for _, run := range m.backups("hourly") {
		if due := run.StartedAt.Truncate(time.Hour); !m.seen[run.ID] && (run.Status == queue.Succeeded || run.Status == queue.Partial) {
			m.expect(m.served[due] == "", "%s and %s both serve %s", m.served[due], run.ID, due)
			m.served[due], m.seen[run.ID] = run.ID, true
		}
	}
}

func TestNoSequenceLosesTheNewestOrAHeldBackupOrServesADueTimeTwice(t *testing.T) {
	t.Parallel()
	seeds := 16
	if testenv.Soaking() {
		seeds = 200
	}
	for seed := range seeds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			f := fixtureAt(t, year(2030), func(f *fixture) { f.mirrored(); f.once() })
			m := &model{fixture: f, served: map[time.Time]string{}, seen: map[string]bool{}}
			now := year(2031) // so that no jump leads back before the schedule's beginning
			for _, turn := range rapid.SliceOfN(turns, 14, 14).Example(seed) {
				t.Logf("%+v", turn)
				now = now.Add(turn.Jump)
				f.at(now, func() { m.take(turn) })
			}
		})
	}
}

// Each round lets the prune make so many calls, then lets a restore be requested
// and get as far as reading, and then lets both finish.
func TestPruningNeverDeletesABackupFromUnderARestore(t *testing.T) {
	t.Parallel()
	outcomes := map[string]int{}
	for n, reached := int32(1), true; reached && !t.Failed(); n++ {
		simulate(t, func(f *fixture) {
			f.schedule("hourly")
			ids := f.hourly(2)
			f.schedule("hourly", keepLast(1), paused)
			f.once()
			resume := make(chan struct{})
			var calls atomic.Int32
			f.fault = func(_ call, proceed func() error) error {
				if calls.Add(1) == n {
					<-resume
				}
				return proceed()
			}
			pruned := f.pruneInBackground("hourly")
			pass(time.Second)
			reached = calls.Load() >= n
			refusal := f.askRestore("race", ids[0])
			downloads := f.gate("main", "Get", ids[0])
			f.serve()
			pass(time.Second)
			reading := downloads.waiting.Load() > 0
			close(resume)
			f.must(<-pruned)
			downloads.open()
			pass(time.Second)
			if f.expect(reading == (refusal == nil), "after %d calls: reading is %t, and the refusal is: %v", n, reading, refusal); reading {
				outcomes["restored"]++
				f.must(f.receipt("race").Err())
				f.expectKept(ids...)
			} else {
				outcomes["refused"]++
				f.expectKept(ids[1])
			}
		})
	}
	if len(outcomes) != 2 {
		t.Errorf("the race went only one way: %v", outcomes)
	}
}

func (f *fixture) pruneInBackground(schedule string) <-chan error {
	p, done := f.process(), make(chan error, 1)
	job := f.job(schedule)
	go func() {
		err := upkeep.Prune(ctx, p, job, actor, func(context.Context) error { return nil }, &queue.Notes{})
		done <- errors.Join(err, p.Stop(ctx))
	}()
	return done
}
