package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const fleetSchedules = 200

// givenUp is the only way for a restore to fail: its process was killed, or frozen for too long.
var givenUp = regexp.MustCompile("daemon stopped during the run|reported this restore as interrupted")

// fleet is three daemons of one runner, each as if on a host of its own.
type fleet struct {
	*world
	store    store.Workspace
	replicas [3]member
	hosts    int
	restores []string
}

type member struct {
	*process
	lease, config string
}

func TestReplicasSurviveKillsAndFreezes(t *testing.T) {
	seeds := 1
	if testenv.Soaking() {
		seeds = 10
	}
	onRemoteStores(t, func(t *testing.T, newAddress func() string) {
		for seed := range seeds {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				f := newFleet(t, newAddress())
				f.endure(rand.New(rand.NewPCG(uint64(seed), 1)))
				f.check()
			})
		}
	})
}

func newFleet(t *testing.T, address string) *fleet {
	f := &fleet{world: newWorld(t, "terraform")}
	f.store = f.useStore(address)
	f.write("app/data.txt", "first")
	declareDirectly(f, spec.Runner{Name: "main", PublicKey: f.runnerKey})
	declareDirectly(f, spec.Recipient{Name: "ops", PublicKey: f.ops})
	declareDirectly(f, spec.Destination{Name: "disk", Directory: &spec.Directory{Path: f.path("disk")}})
	declareDirectly(f, spec.Source{Name: "app", Runner: "main", Files: &spec.Files{Path: f.path("app")}})
	for n := range fleetSchedules {
		declareDirectly(f, spec.Schedule{Name: fmt.Sprint("s", n), Source: "app", Destinations: []string{"disk"}, Recipients: []string{f.ops}, Every: "1d"})
	}
	for n := range f.replicas {
		f.launch(n, f.newHost())
	}
	return f
}

func declareDirectly[T spec.Declaration](f *fleet, declaration T) {
	_, err := declared.Create(f.Context(), f.store, declaration, "tester")
	must(f, err)
}

func (f *fleet) newHost() (config string) {
	f.hosts++
	config = fmt.Sprintf("host-%d.hcl", f.hosts)
	f.write(config, set("staging_dir", f.path(fmt.Sprint("staging-", f.hosts))))
	return config
}

func (f *fleet) leases() (processes []string) {
	leases, err := queue.Leases(f.Context(), f.store)
	must(f, err)
	for _, lease := range leases {
		processes = append(processes, lease.Process)
	}
	return processes
}

func (f *fleet) launch(n int, config string) {
	before := f.leases()
	p := f.agecask("daemon", "--key", "runner.key", "--identity", "ops.identity", "--config", config)
	f.await(p, "daemon started")
	f.replicas[n] = member{p, slices.DeleteFunc(f.leases(), func(l string) bool { return slices.Contains(before, l) })[0], config}
}

func (f *fleet) slots() map[string]queue.Slot {
	slots, err := queue.Slots(f.Context(), f.store)
	must(f, err)
	return slots
}

func (f *fleet) isBusy(m member) bool {
	for _, slot := range f.slots() {
		if slot.Active != nil && slot.Active.Process == m.lease && slot.Active.Run.Kind == queue.Backup {
			return true
		}
	}
	return false
}

func (f *fleet) send(m member, s syscall.Signal) { must(f, m.cmd.Process.Signal(s)) }

// freezeAtWork stops a replica while it has a backup.
func (f *fleet) freezeAtWork(m member) {
	testenv.Eventually(f, "a replica to be caught at work", func() bool {
		if f.send(m, syscall.SIGSTOP); f.isBusy(m) {
			return true
		}
		f.send(m, syscall.SIGCONT)
		return false
	})
}

func (f *fleet) started() int { return strings.Count(f.printed.String(), "backup started") }

func (f *fleet) awaitStarts(count int) {
	testenv.Eventually(f, "more backups to start", func() bool { return f.started() >= count })
}

func (f *fleet) askRestore() {
	id, who := fmt.Sprint("restore-", len(f.restores)), review.NewActor("tester")
	wish := spec.Restore{Source: "app", Target: "app", ValidFor: "1h", Into: f.path(id)}
	r, err := review.Make(f.Context(), f.store, wish, who)
	if must(f, err); r.Refusal == "" { // at first there is no backup
		_, err = review.Submit(f.Context(), f.store, id, r, who)
		must(f, err)
		f.restores = append(f.restores, id)
	}
}

// endure is paced by the backups and not by the clock, so that it is as hard on a slow machine as on a quick one.
// The two faults that only a lease's end can mend come first, and the others fill that wait.
func (f *fleet) endure(random *rand.Rand) {
	f.freezeAtWork(f.replicas[0])
	f.replicas[0].signal(syscall.SIGKILL)
	f.launch(0, f.newHost())
	sleeper := f.replicas[2]
	f.freezeAtWork(sleeper)

	for f.started() < fleetSchedules-40 {
		n := random.IntN(2)
		f.awaitStarts(min(f.started()+1+random.IntN(12), fleetSchedules-20))
		if f.askRestore(); random.IntN(2) == 0 {
			f.replicas[n].signal(syscall.SIGKILL)
			f.launch(n, f.replicas[n].config)
		} else {
			f.send(f.replicas[n], syscall.SIGSTOP)
			f.awaitStarts(min(f.started()+3, fleetSchedules-20))
			f.send(f.replicas[n], syscall.SIGCONT)
		}
	}

	f.rarely("the frozen replica's work to be taken over", func() bool { return !f.isBusy(sleeper) })
	f.send(sleeper, syscall.SIGCONT)
	f.rarely("all work to end", func() bool {
		slots := f.slots()
		for n := range fleetSchedules {
			// After two interruptions a schedule backs off, which the single pass below does not wait for.
			if slot := slots[fmt.Sprint("s", n)]; slot.Active != nil || slot.LastSuccess == nil && slot.Failures < 2 {
				return false
			}
		}
		requests, err := review.Requests(f.Context(), f.store)
		return err == nil && len(requests) == 0 && slices.Contains(f.leases(), sleeper.lease)
	})
	for _, m := range f.replicas {
		m.signal(syscall.SIGTERM)
		m.ok()
	}
	f.once().ok()
}

// rarely is Eventually for a question that costs the store's server much.
func (f *fleet) rarely(what string, done func() bool) {
	f.Helper()
	turn := 0
	testenv.Eventually(f, what, func() bool { turn++; return turn%25 == 1 && done() })
}

func (f *fleet) check() {
	counts := map[string]int{}
	for _, a := range f.artifacts("--limit", "1000") {
		if counts[a.Schedule]++; !a.Proven {
			f.Errorf("%s is not proven", a.ID)
		}
	}
	for _, r := range f.records("--limit", "10000") {
		switch r.Type {
		case audit.BackupCompleted:
			counts["record of "+r.Schedule]++
		case audit.RestoreStarted:
			counts[r.Restore.RequestID]++
		}
	}
	interrupted := 0
	for n, slots := 0, f.slots(); n < fleetSchedules; n++ {
		name := fmt.Sprint("s", n)
		interrupted += slots[name].Totals[queue.Interrupted]
		if objects := f.glob("disk/default/" + name + "/*"); counts[name] != 1 || counts["record of "+name] != 1 || len(objects) != 3 {
			f.Errorf("schedule %s has %d backups, %d records and the objects %q", name, counts[name], counts["record of "+name], objects)
		}
	}
	succeeded := 0
	for _, id := range f.restores {
		receipt, _, err := review.Find(f.Context(), f.store, id)
		if err != nil || counts[id] > 1 || receipt.Status != review.Succeeded && !givenUp.MatchString(receipt.Error) {
			f.Errorf("%s started %d times, and %s: %s: %v", id, counts[id], receipt.Status, receipt.Error, err)
		} else if receipt.Status == review.Succeeded {
			equal(f.world, id, f.read(id+"/data.txt"), "first")
			succeeded++
		}
	}
	f.agecask("audit", "verify").ok()
	f.Logf("%d daemons were started, %d backups interrupted, and %d of %d restores succeeded", strings.Count(f.printed.String(), "daemon started"), interrupted, succeeded, len(f.restores))
	if interrupted == 0 || succeeded == 0 {
		f.Error("the faults were too few or too many to show anything")
	}
}
