package daemon

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

func TestProcessThatLostItsLeaseNeitherCommitsNorPrunes(t *testing.T) {
	for name, c := range map[string]struct {
		frozenAt call
		// laterBackups are made by others, and prune what the frozen process was about to commit.
		laterBackups int
	}{
		"before its record":         {call{method: "Put", key: "/trail-index/"}, 0},
		"before its entry":          {call{method: "Put", key: "/catalog/"}, 1},
		"before it reads the rules": {call{method: "List", key: "/client/hold"}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", keepLast(1))
				f.hourly(1)
				// The hold's list is also read at the start, so the freeze is armed by the upload.
				thaw := f.freezeAfter(call{on: "main", method: "Upload", key: "/hourly/"}, c.frozenAt)
				pass(queue.LeaseTime + time.Second)
				f.once()
				for range c.laterBackups {
					pass(time.Hour)
					f.once()
				}
				kept, records := f.kept(), len(f.events(audit.BackupCompleted))
				thaw()
				pass(2 * time.Minute)
				f.expectKept(kept...)
				f.expect(len(f.events(audit.BackupCompleted)) == records && records == 2+c.laterBackups, "backups are on record twice")
				f.expectSound()
			})
		})
	}
}

// freezeAfter is freeze at a call to the store, once another call has been made.
func (f *fixture) freezeAfter(first, at call) (thaw func()) {
	var armed, frozen atomic.Bool
	thawed := make(chan struct{})
	f.fault = func(c call, proceed func() error) error {
		armed.CompareAndSwap(false, c.is(first.on, first.method, first.key))
		if frozen.CompareAndSwap(false, armed.Load() && c.is(theStore, at.method, at.key)); frozen.Load() {
			<-thawed
		}
		return proceed()
	}
	f.serve()
	f.fault = nil
	thaw = sync.OnceFunc(func() {
		if !frozen.Load() {
			f.t.Errorf("the process never reached %s %s", at.method, at.key)
		}
		close(thawed)
	})
	f.t.Cleanup(thaw)
	return thaw
}

// serveThroughOutage starts a daemon and then a replica, which both lose the store.
// The replica is the first to reach it again, and finds the other's lease expired.
func (f *fixture) serveThroughOutage(from, until time.Duration) {
	otherwise := f.fault
	for _, back := range []time.Duration{until + 5*time.Second, until} {
		f.fault = otherwise.withOutage(from, back)
		f.serve()
		pass(time.Second)
	}
}

func TestBackupOutlivesAnOutageOfTheStoreBesideAReplica(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		uploads := f.gate("main", "Upload", "/hourly/")
		f.serveThroughOutage(5*time.Second, 50*time.Second)
		pass(20 * time.Second)
		uploads.open()
		pass(2 * time.Minute)
		f.expectStatuses("hourly", queue.Succeeded)
		f.expectSound()
	})
}

func TestAReplicaDoesNotPollWhileAnotherProbes(t *testing.T) {
	simulate(t, func(f *fixture) {
		var looks atomic.Int32
		probing := hanging("main", "Upload", ".probe")
		f.fault = func(c call, proceed func() error) error {
			if c.is(theStore, "Get", "chore/probe") {
				looks.Add(1)
			}
			return probing(c, proceed)
		}
		f.serve()
		f.serve()
		pass(time.Minute)
		f.expect(looks.Load() >= 2 && looks.Load() < 20, "the probe's claim was read %d times in a minute", looks.Load())
	})
}

func TestReplicasShareTheWorkAndRecordEachThingOnce(t *testing.T) {
	simulate(t, func(f *fixture) {
		const schedules, others = 12, 4
		for n := range schedules {
			f.schedule(fmt.Sprint("s", n))
		}
		f.config.Concurrency = schedules / 3
		uploads := f.gate("main", "Upload", "default/s")
		for range 3 {
			f.serve()
		}
		pass(5 * time.Second)
		f.expect(uploads.waiting.Load() == schedules, "%d backups run at once", uploads.waiting.Load())
		uploads.open()
		pass(2 * time.Minute)
		backups, declarations := len(f.events(audit.BackupCompleted)), len(f.events(audit.DeclarationCreated))
		f.expect(backups == schedules && declarations == schedules+others, "%d backups and %d declarations are on record", backups, declarations)
	})
}
