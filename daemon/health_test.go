package daemon

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func maxAge(d spec.Duration) option { return func(s *spec.Schedule) { s.MaxAge = d } }

func (f *fixture) expectProblems(want ...spec.Event) {
	f.t.Helper()
	var got []spec.Event
	report := f.status()
	for _, p := range report.Problems {
		got = append(got, p.Event)
	}
	f.expect(slices.Equal(got, want), "the problems are %v, and should be %v: %v", got, want, report.Problems)
}

// counted returns the workspace with a count of its requests.
func (f *fixture) counted() (store.Workspace, *atomic.Int64) {
	w, counting, count := f.w, &faultyStore{Store: f.w.Store}, &atomic.Int64{}
	counting.fault.Store(new(fault(func(_ call, proceed func() error) error { count.Add(1); return proceed() })))
	w.Store = counting
	return w, count
}

func TestOverdueIsPerDestination(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.destination("far", nil)
		f.schedule("app", to("main", "far"))
		f.hourly(1)
		pass(time.Hour)
		f.fault = func(c call, proceed func() error) error {
			if c.is("main", "Upload", "app") {
				time.Sleep(time.Second)
			}
			return failing("far", "Upload", "app")(c, proceed)
		}
		for range 33 { // further back than the catalogue is searched
			f.askBackup("app")
		}
		f.onceFails()
		s := f.status().Schedules[0]
		near, far := s.Destinations[0], s.Destinations[1]
		f.expect(!near.Overdue && far.Overdue && far.LastGood.Equal(year(2000)) && s.State == status.Failing, "status says %+v", s)
		f.expectProblems(spec.EventFailure, spec.EventOverdue, spec.EventFailure) // the last is upkeep's

		f.fault = nil
		f.once()
		f.expectProblems()
	})
}

func TestWhatIsNotAGoodBackupHoldsOffNothing(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.hourly(1)
		f.fill("app", 10)
		f.hourly(1)
		f.expectProblems(spec.EventShrinkage, spec.EventOverdue)

		f.schedule("app", maxAge("1d"))
		f.expectProblems(spec.EventShrinkage)
		f.destination("main", func(d *spec.Destination) { d.Directory.Path = f.path("elsewhere") })
		f.expect(f.status().Schedules[0].Destinations[0].LastGood == nil, "a destination that has moved has its former backups")
	})
}

func TestAScheduleThatNeverRanBecomesOverdue(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.schedule("resting", paused)
		pass(89 * time.Minute)
		f.expectProblems()
		pass(time.Minute)
		f.expectProblems(spec.EventOverdue)
		f.expect(f.status().Schedules[0].State == status.Overdue, "status says %+v", f.status())
	})
}

func TestACancelledRunDoesNotEndAFailure(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.fault = failing("main", "Upload", "app")
		f.onceFails()
		f.fault = hanging("main", "Upload", "app")
		f.serve()
		pass(time.Minute)
		f.must(queue.Cancel(ctx, f.w, f.lastBackup("app").ID, actor))
		pass(time.Second)
		f.expectStatuses("app", queue.Failed, queue.Aborted)
		f.expectProblems(spec.EventFailure)
	})
}

func TestOnlyADaemonThatShouldStayCanHaveStopped(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.once()
		f.expectProblems()

		stop := f.serve()
		pass(time.Second)
		f.once() // as for a restore
		f.expectProblems()
		stop()
		f.expectProblems(spec.EventStopped)

		f.once() // a timer has taken its place
		f.expectProblems()
	})
}

func TestStatusReadsNoMoreWithMoreBackups(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.destination("new", nil)
		cost := func() int64 {
			w, count := f.counted()
			report, err := status.Read(ctx, w)
			f.expect(err == nil && report.Schedules[0].Latest != nil, "%v, %+v", err, report)
			return count.Load()
		}
		var usual, searching []int64
		f.schedule("app")
		f.once()
		first := f.artifact(f.latest())
		older := first.Facts
		for range 2 {
			for range 100 {
				older.CreatedAt = older.CreatedAt.Add(-time.Minute)
				older.ID = store.NewID(older.CreatedAt)
				older.Key = older.Stem().Object()
				sidecar, err := older.Encode()
				f.must(err)
				f.must(catalog.Add(ctx, f.w, catalog.Entry{ID: older.ID, Sidecar: string(sidecar), Copies: first.Copies}))
			}
			f.schedule("app")
			usual = append(usual, cost())
			f.schedule("app", to("main", "new"))
			searching = append(searching, cost())
		}
		// A listing reads ahead, by a varying few.
		f.expect(usual[0] == usual[1] && searching[1] < searching[0]+50, "the requests grew: %v; with a destination that has no backup, %v", usual, searching)
	})
}

func TestAFollowerReadsOnlyWhatHasChanged(t *testing.T) {
	cost := map[int]string{}
	for _, schedules := range []int{2, 30} {
		simulate(t, func(f *fixture) {
			for i := range schedules {
				f.schedule(fmt.Sprint("s", i), later)
			}
			f.serve()
			pass(time.Second)
			w, count := f.counted()
			follower := status.Follow(w)
			current := func() status.Snapshot {
				s, err := follower.Current(ctx)
				f.must(err)
				return s
			}
			first := current()
			count.Store(0)
			pass(time.Minute)
			f.expect(current().Edition == first.Edition, "a new edition without a change")
			idle := count.Swap(0)
			f.askBackup("s0")
			pass(time.Second)
			f.expect(current().Schedules[0].State == status.OK, "the follower has missed a backup")
			cost[schedules] = fmt.Sprintf("%d idle, %d after a backup", idle, count.Load())
		})
	}
	if cost[2] != cost[30] {
		t.Errorf("requests by the number of schedules: %v", cost)
	}
}

func TestARunningBackupShowsItsProgress(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.fill("app", 3<<20)
		f.schedule("app", paused, func(s *spec.Schedule) { s.BandwidthLimit = "512KiB" })
		f.serve()
		for range 2 { // the estimate is the engine's, and then the last backup's size
			var seen []queue.Progress
			run, err := queue.Follow(ctx, f.w, f.askBackup("app"), func(p queue.Progress) { seen = append(seen, p) })
			f.must(err)
			f.expectRun(run, queue.Succeeded, "")
			f.expect(slices.ContainsFunc(seen, func(p queue.Progress) bool {
				return strings.HasPrefix(p.Phase, "backing") && p.Done > 0 && p.Done <= p.Total && p.Total>>20 == 3
			}), "the progress was %v", seen)
		}
	})
}
