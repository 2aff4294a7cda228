package daemon

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func later(s *spec.Schedule) { s.Every, s.RunOnCreate = "30d", new(false) }

func TestAnIdleDaemonAsksNoMoreOfTheStoreWithManySchedules(t *testing.T) {
	requests, many := map[int]int64{}, 200
	if testenv.Soaking() {
		many = 10_000
	}
	for _, schedules := range []int{10, many} {
		simulate(t, func(f *fixture) {
			for i := range schedules {
				f.schedule(fmt.Sprint("s", i), later)
			}
			var count atomic.Int64
			f.fault = func(_ call, proceed func() error) error { count.Add(1); return proceed() }
			f.serve()
			pass(time.Minute)
			count.Store(0)
			pass(time.Duration(many) * rereadPace * 6 / 5) // long enough for one reading of them all
			requests[schedules] = count.Load()
		})
	}
	if requests[many] > requests[10] || requests[10] == 0 {
		t.Errorf("requests by the number of schedules: %v", requests)
	}
}

func TestARequestDoesNotCostAReadingOfTheDeclarations(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", later)
		f.schedule("other", later)
		var reads atomic.Int64
		f.fault = func(c call, proceed func() error) error {
			if c.is(theStore, "Get", "schedule/other") {
				reads.Add(1)
			}
			return proceed()
		}
		f.serve()
		pass(time.Second)
		f.askBackup("app")
		pass(time.Second)
		f.expect(len(f.artifacts("app")) == 1 && reads.Load() == 1, "%d backups, and %d readings", len(f.artifacts("app")), reads.Load())
	})
}
