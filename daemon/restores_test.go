package daemon

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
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
