package daemon

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
)

func TestRestoreOutlastsAnOutageOfTheStore(t *testing.T) {
	for name, c := range map[string]struct {
		// The outage begins with the first such write after the download has.
		key    string
		length time.Duration
	}{
		"just before the target is touched": {"/receipt/", 10 * time.Second},
		"after the load":                    {"/catalog/", 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly")
				f.once()
				f.must(f.askRestore("incident", f.latest()))
				var downloaded atomic.Bool
				var backAt atomic.Pointer[time.Time]
				f.fault = func(call call, proceed func() error) error {
					downloaded.CompareAndSwap(false, call.is("main", "Get", ".age"))
					_, unloaded := os.Stat(f.path("incident"))
					if downloaded.Load() && call.is(theStore, "Put", c.key) && (unloaded == nil || c.key == "/receipt/") {
						backAt.CompareAndSwap(nil, new(time.Now().Add(c.length)))
					}
					if back := backAt.Load(); call.on == theStore && back != nil && time.Now().Before(*back) {
						return errInjected
					}
					return proceed()
				}
				f.serve()
				pass(c.length + 5*time.Minute)
				f.expect(backAt.Load() != nil, "there was no outage")
				f.must(f.receipt("incident").Err())
				f.expect(len(f.events(audit.RestoreCompleted)) == 1 && len(f.events(audit.RestoreFailed)) == 0, "the trail does not tell of the one success")
			})
		})
	}
}

func TestRestoreThatHangsEndsAtTheHostsLimit(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("daily", every("1d"))
		f.once()
		f.must(f.askRestore("incident", f.latest()))
		f.fault, f.config.RestoreTimeout = hanging("main", "Get", ".age"), "1m"
		f.onceFails()
		receipt := f.receipt("incident")
		f.expect(strings.Contains(receipt.Error, "longer than 1m, the restore_timeout") && !receipt.Touched, "the receipt is %+v", receipt)
	})
}

// An outage leaves a lease as a jump of the clock does: run out, and about to be renewed.
func TestRestoreIsNotGivenUpWhileItsLeaseIsAboutToBeRenewed(t *testing.T) {
	simulate(t, func(f *fixture) {
		const from, until = 14 * time.Minute, 16 * time.Minute
		f.schedule("often", keepLast(1), every("15m"))
		f.once()
		wanted := f.latest()
		f.must(f.askRestore("slow", wanted))
		downloads := f.gate("main", "Get", wanted)
		f.serveThroughOutage(from, until)
		pass(time.Until(year(2000).Add(until)))
		awaited := make(chan error, 1)
		go func() {
			_, err := review.Await(ctx, f.w, "slow", func(review.Receipt) {})
			awaited <- err
		}()
		pass(time.Minute)
		f.expectRun(f.lastBackup("often"), queue.Succeeded, `in use by restore "slow"`)
		downloads.open()
		f.must(errors.Join(<-awaited, f.receipt("slow").Err()))
	})
}

func TestADaemonThatStartsAfterAnOutageLeavesLiveWorkAlone(t *testing.T) {
	for name, start := range map[string]func(*fixture){"daemon": func(f *fixture) { f.serve() }, "single pass": (*fixture).once} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				const from, until = 14 * time.Minute, 16 * time.Minute
				f.schedule("often", keepLast(1), every("15m"))
				f.once()
				f.must(f.askRestore("slow", f.latest()))
				downloads := f.gate("main", "Get", f.latest())
				f.fault = f.fault.withOutage(from, until+5*time.Second)
				f.serve()
				pass(until)
				f.fault = nil
				start(f)
				pass(time.Minute)
				f.expectRun(f.lastBackup("often"), queue.Succeeded, `in use by restore "slow"`)
				downloads.open()
				pass(time.Minute)
				f.expect(f.receipt("slow").Status == review.Succeeded, "the receipt is %+v", f.receipt("slow"))
			})
		})
	}
}

func TestABackupAgesOutThoughItsPinMetAFailingStore(t *testing.T) {
	for name, failAt := range map[string]int32{"the reply to pinning is lost": 1, "the release fails": 3} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", keepLast(1))
				f.once()
				restored := f.latest()
				f.must(f.askRestore("incident", restored))
				var writes atomic.Int32 // the pin, restored_at, the release
				f.fault = func(c call, proceed func() error) error {
					if !c.is(theStore, "Put", restored) || writes.Add(1) != failAt {
						return proceed()
					}
					if failAt == 1 {
						_ = proceed()
					}
					return errInjected
				}
				f.serve()
				pass(time.Hour + time.Minute)
				f.expect(f.latest() != restored, "no newer backup was made")
				f.expectKept(f.latest())
			})
		})
	}
}

func TestWaitingForARestoreEndsWhenItsDaemonStaysSilent(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("daily", every("1d"))
		f.once()
		f.must(f.askRestore("slow", f.latest()))
		downloads := f.gate("main", "Get", ".age")
		defer downloads.open()
		held := f.fault
		f.fault = func(c call, proceed func() error) error {
			if c.is(theStore, "Put", "/process/") {
				return errInjected
			}
			return held(c, proceed)
		}
		f.serve()
		_, err := review.Await(ctx, f.w, "slow", func(review.Receipt) {})
		waited := time.Since(year(2000))
		f.expect(err != nil && strings.Contains(err.Error(), "gone silent") && waited >= queue.LeaseTime && waited < 2*queue.LeaseTime, "after %s: %v", waited, err)
	})
}
