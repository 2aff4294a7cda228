package daemon

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// overtakenWork leaves one backup, and work on it for the next day's upkeep.
var overtakenWork = map[string]func(*fixture){
	"an inspection": func(f *fixture) { f.once() },
	"an inspection without read-back": func(f *fixture) {
		f.destination("main", func(d *spec.Destination) { d.ReadBack = new(false) })
		f.once()
	},
	"a scrub": func(f *fixture) {
		f.destination("main", func(d *spec.Destination) { d.ScrubEvery = "24h" })
		f.once()
	},
	"a repair": func(f *fixture) {
		f.fault = failing("spare", "Upload", "/hourly/")
		f.onceFails()
	},
}

func TestPruneThatOvertakesUpkeepAtAnyCallIsNoFailure(t *testing.T) {
	t.Parallel()
	for work, prepare := range overtakenWork {
		for state, deleting := range map[string]time.Duration{"has ended": 0, "is under way": 2 * time.Second} {
			t.Run(work+" by one that "+state, func(t *testing.T) {
				t.Parallel()
				onFakeClock.atCalls(t, 4, func(f *fixture, n int32) bool {
					f.mirrored(keepLast(1))
					prepare(f)
					return f.overtakeUpkeep(n, deleting)
				})
			})
		}
	}
}

// overtakeUpkeep holds up upkeep's nth call about the only backup while a new
// backup is made and prunes it. It reports whether upkeep made that many calls.
func (f *fixture) overtakeUpkeep(n int32, deleting time.Duration) bool {
	old := f.latest()
	pass(day)
	began := time.Now()
	var calls atomic.Int32
	f.fault = func(c call, proceed func() error) error {
		switch about := strings.Contains(c.key, old); {
		case c.is("main", "Upload", "/hourly/") && !about:
			time.Sleep(time.Second)
		case c.is("main", "Delete", old+".tar"):
			time.Sleep(deleting)
		case about && time.Since(began) < time.Second && calls.Add(1) == n:
			time.Sleep(2 * time.Second)
		}
		return proceed()
	}
	f.once()
	f.expect(len(f.events(audit.CopyDamaged)) == 0, "a pruned copy was called damaged")
	runs, err := queue.Runs(ctx, f.w, "", 100)
	f.must(err)
	for _, run := range runs {
		f.expect(!strings.Contains(strings.Join(run.Notes, "\n"), "missing"), "a pruned copy was called missing: %q", run.Notes)
	}

	// A repair pins its backup, which leaves it for the next prune.
	f.fault = nil
	pass(time.Hour)
	f.expectKept(f.hourly(1)[0])
	return calls.Load() >= n
}
