package daemon

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

func (f *fixture) drill(change func(*spec.Drill)) {
	d := spec.Drill{Name: "proof", Schedule: "app", Target: "app", Every: "1d"}
	if change != nil {
		change(&d)
	}
	declare(f, d)
}

func (f *fixture) drillStatus() status.Drill {
	f.t.Helper()
	return f.status().Drills[0]
}

func (f *fixture) restoredCount() (count int) {
	for _, a := range f.artifacts("app") {
		if !a.RestoredAt.IsZero() {
			count++
		}
	}
	return count
}

func (f *fixture) expectNoScratch() {
	f.t.Helper()
	left, err := os.ReadDir(f.dir)
	f.must(err)
	for _, entry := range left {
		f.expect(!strings.HasPrefix(entry.Name(), "."), "%s was left beside the target", entry.Name())
	}
}

// expectDrillSucceeds asks for one that has failed, as that is not retried before its time.
func (f *fixture) expectDrillSucceeds() {
	f.t.Helper()
	if f.drillStatus().State != status.OK {
		f.ask(queue.Request{Kind: queue.Drill, Drill: "proof"})
		f.once()
	}
	a := f.artifact(f.latest())
	f.expect(!a.RestoredAt.IsZero() && f.drillStatus().State == status.OK, "no drill has succeeded: %+v", f.drillStatus())
}

func TestDrillFollowsTheFirstBackupAndKeepsItsOwnTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", every("10h"))
		f.drill(nil)
		f.once()
		f.expect(f.restoredCount() == 1 && f.drillStatus().State == status.OK, "after the first pass: %+v", f.drillStatus())
		pass(10 * time.Hour)
		f.once()
		f.expect(f.restoredCount() == 1, "the drill ran before its time")
		pass(14 * time.Hour)
		f.once()
		f.expect(f.restoredCount() == 2, "the drill did not run at its time")
		f.expectNoScratch()
	})
}

func TestTroubleAtAnyCallOfADrillLeavesNoScratch(t *testing.T) {
	t.Parallel()
	sweep(t, "drill", onFakeClock, func(f *fixture) func() {
		f.schedule("hourly")
		f.once()
		f.drill(func(d *spec.Drill) { d.Schedule = "hourly" })
		return func() {
			f.expectNoScratch()
			f.expectDrillSucceeds()
		}
	})
}

func TestDrillWaitsForAnIdentityAndIsThenOverdue(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.drill(nil)
		identities := f.identities
		f.identities = nil
		f.once()
		f.expect(f.drillStatus().State == status.Waiting, "%+v", f.drillStatus())
		pass(2 * day)
		f.once()
		f.expect(f.restoredCount() == 0 && strings.Contains(f.drillStatus().Problem, "--identity"), "%+v", f.drillStatus())
		f.identities = identities
		f.once()
		f.expect(f.drillStatus().State == status.OK, "%+v", f.drillStatus())
	})
}

func TestRandomDrillsReachOlderBackups(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app")
		f.hourly(3)
		f.schedule("app", paused)
		f.drill(func(d *spec.Drill) { d.Pick, d.Paused = "random", new(true) })
		for tries := 0; f.restoredCount() < 3; tries++ {
			f.expect(tries < 100, "only %d of 3 backups were ever picked", f.restoredCount())
			f.ask(queue.Request{Kind: queue.Drill, Drill: "proof"})
			f.once()
		}
	})
}

func TestFailedDrillIsNotRetriedUntilItsTimeOrAChange(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", every("30d"))
		f.drill(func(d *spec.Drill) { d.Checks = []spec.DrillCheck{{Name: "n", Query: "SELECT 1"}} })
		f.onceFails()
		f.expect(strings.Contains(f.drillStatus().Problem, "no tables to query"), "%+v", f.drillStatus())
		pass(2 * time.Hour)
		f.once()
		f.expect(f.drillStatus().State == status.Failing && f.restoredCount() == 0, "%+v", f.drillStatus())
		f.drill(nil)
		f.once()
		f.expect(f.drillStatus().State == status.OK && f.restoredCount() == 1, "%+v", f.drillStatus())
	})
}
