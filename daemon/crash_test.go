package daemon

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// crashAt is a process that dies just before a call.
func crashAt(on, method, keyPart string) fault {
	var dead atomic.Bool
	return func(c call, proceed func() error) error {
		if dead.CompareAndSwap(false, c.is(on, method, keyPart)); dead.Load() {
			return errInjected
		}
		return proceed()
	}
}

func TestCrashedRunIsReportedAsInterruptedOrCompleted(t *testing.T) {
	for name, c := range map[string]struct {
		fault func() fault
		want  []queue.Status
	}{
		"before the sidecar": {func() fault { return crashAt("main", "Put", ".json.sig") }, []queue.Status{queue.Interrupted, queue.Succeeded}},
		"after the sidecar":  {func() fault { return crashAt(theStore, "Put", "/trail-index/") }, []queue.Status{queue.Succeeded}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", paused)
				f.once()
				f.schedule("hourly")
				f.fault = c.fault()
				f.expect(f.tryOnce() != nil, "the crashed pass succeeded")
				f.fault = nil
				f.once()
				f.expectStatuses("hourly", c.want...)
				f.expectRun(f.backups("hourly")[0], c.want[0], "the daemon stopped during the run")
				f.expectKept(f.lastBackup("hourly").Artifact)
			})
		})
	}
}

// The sidecar lands though its write seems to fail, the clean-up fails too, and then the process dies.
func TestRecoveryNeverCompletesABackupThatIsBeingRemoved(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", paused)
		f.once()
		request := f.askBackup("hourly")
		var leftoverSaved atomic.Bool
		f.fault = func(c call, proceed func() error) error {
			if leftoverSaved.Load() || c.is("main", "Stat", ".json") {
				return errInjected
			}
			defer leftoverSaved.CompareAndSwap(false, c.is(theStore, "Put", "/leftover/"))
			return proceed()
		}
		f.expect(f.tryOnce() != nil, "the crashed pass succeeded")
		f.expect(len(f.stored(f.path("main"))) == 3, "the run should have left a whole copy")
		f.fault = nil
		f.once()
		f.expectRun(f.run(request), queue.Interrupted, "")
		f.expectKept()
	})
}

// freeze starts a daemon whose every call blocks from the one that matches until thaw.
func (f *fixture) freeze(on, method, keyPart string) (thaw func()) {
	thawed := make(chan struct{})
	var frozen atomic.Bool
	f.fault = func(c call, proceed func() error) error {
		if frozen.CompareAndSwap(false, c.is(on, method, keyPart)); frozen.Load() {
			<-thawed
			if c.is(theStore, "Get", "/slot/") { // it writes on before it learns of the takeover
				time.Sleep(time.Second)
			}
		}
		return proceed()
	}
	f.serve()
	f.fault = nil
	thaw = sync.OnceFunc(func() { close(thawed) })
	f.t.Cleanup(thaw)
	return thaw
}

func TestFrozenProcessThatWakesAfterATakeoverLeavesNothingBehind(t *testing.T) {
	for _, c := range []call{{method: "Upload", key: ".age"}, {method: "Put", key: ".json.sig"}, {method: "Stat", key: ".json.sig"}} {
		t.Run(c.method, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", paused)
				f.once()
				f.schedule("hourly")
				thaw := f.freeze("main", c.method, c.key)
				pass(queue.LeaseTime + time.Second)
				f.once()
				made := f.latest()
				thaw()
				pass(2 * time.Minute)
				f.expectKept(made)
				f.expectRun(f.lastBackup("hourly"), queue.Succeeded, "")
			})
		})
	}
}

func TestRunStopsWhenItsSlotIsTakenOver(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		uploads := f.gate("main", "Upload", "/hourly/")
		held := f.fault
		f.fault = func(c call, proceed func() error) error {
			return failing(theStore, "Put", "/process/")(c, func() error { return held(c, proceed) })
		}
		f.serve()
		pass(queue.LeaseTime + time.Second)
		f.expect(uploads.waiting.Load() == 1, "the first process is not uploading")
		f.fault = nil
		f.once()
		pass(10 * time.Second)
		f.expect(uploads.waiting.Load() == 0, "the first process goes on with a run that is no longer its own")
		f.expectStatuses("hourly", queue.Interrupted, queue.Succeeded)
	})
}

func TestLeaseFromAWrongClockBlocksNothing(t *testing.T) {
	f := fixtureAt(t, year(2027), func(f *fixture) { f.schedule("hourly") })
	f.at(year(2099), func() {
		f.fault = crashAt("main", "Put", ".json.sig")
		f.expect(f.tryOnce() != nil, "the crashed pass succeeded")
	})
	f.at(year(2028), func() {
		f.fault, f.config.StagingDir = nil, f.path("another-host")
		f.once()
		f.expect(len(f.kept()) == 1, "the schedule waits for a process that is gone")
	})
}

func TestDaemonOutlastsAnOutageOfTheStore(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("often", every("5m"))
		f.fault = func(c call, proceed func() error) error {
			if since := time.Since(year(2000)); c.on == theStore && since > time.Minute && since < 7*time.Minute {
				return errInjected
			}
			return proceed()
		}
		f.serve()
		pass(11 * time.Minute)
		f.expectStarts("often", 0, 7*time.Minute, 10*time.Minute)
	})
}
