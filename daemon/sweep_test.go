package daemon

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/crosscheck"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// work makes something due, and returns the check of what has come of it after a restart.
type work func(*fixture) (check func())

// mishap is what befalls one call. If it lasts, the process is as good as dead: every later call fails.
type mishap struct {
	// writesOnly spares the reads, where it would leave what it leaves at the next write.
	writesOnly, lasts bool
	befall            func(f *fixture, c call, proceed func() error) error
}

var mishaps = map[string]mishap{
	"failure": {befall: func(*fixture, call, func() error) error { return errInjected }},
	"lost reply": {writesOnly: true, befall: func(_ *fixture, _ call, proceed func() error) error {
		_ = proceed()
		return errInjected
	}},
	"crash": {writesOnly: true, lasts: true, befall: func(f *fixture, c call, _ func() error) error {
		if c.on != theStore && (c.method == "Upload" || c.method == "Put") { // as a killed writer leaves it
			_ = os.WriteFile(f.path(c.on, c.key+".partial"), []byte("half"), 0o600)
		}
		return errInjected
	}},
}

func TestTroubleAtAnyCallIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	sweep(t, "backup and prune", onFakeClock, backUpAndPrune)
	sweep(t, "first backup", onFakeClock, backUpToANewDirectory)
	sweep(t, "copy", onFakeClock, makeLackingCopy)
	sweep(t, "restore", onFakeClock, restoreOnce)
}

// setting is where a sweep's work is done.
type setting struct {
	run func(*testing.T, func(*fixture))
	// thinning makes the sample so many times smaller.
	thinning int
	// death is the error of every call of a process that has crashed.
	death error
}

var (
	onFakeClock = setting{simulate, 1, errInjected}
	// onRealClock is for work with servers. Its death is one that no write is retried after, which would take a minute.
	onRealClock = setting{func(t *testing.T, test func(*fixture)) { test(newFixture(t)) }, 2, queue.ErrLeaseLost}
	// sparingly is onRealClock for work whose commoner kinds have sweeps of their own.
	sparingly = setting{onRealClock.run, 3, onRealClock.death}
)

// sweep has each mishap at every call in turn in a soak. Otherwise it is at every write of a backup, and at a seeded sample of the rest.
func sweep(t *testing.T, workName string, in setting, w work) {
	for troubleName, trouble := range mishaps {
		t.Run(workName+"/"+troubleName, func(t *testing.T) {
			t.Parallel()
			stride := 3 * in.thinning
			if trouble.writesOnly && workName == "backup and prune" {
				stride = 1
			} else if !trouble.writesOnly {
				stride *= 4
			}
			in.atCalls(t, stride, func(f *fixture, n int32) bool { return f.suffer(w, trouble, n, in.death) })
		})
	}
}

// atCalls runs a test at about every stride'th call, or at each in a soak, until it reports that the work took fewer.
func (in setting) atCalls(t *testing.T, stride int, test func(f *fixture, n int32) (reached bool)) {
	if testenv.Soaking() {
		stride = 1
	}
	random := rand.New(rand.NewPCG(1, 2))
	n, reached := 1, true
	for ; reached && !t.Failed(); n += 1 + random.IntN(2*stride-1) {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			in.run(t, func(f *fixture) { reached = test(f, int32(n)) })
		})
	}
	if n < 10 && !t.Failed() {
		t.Errorf("the work took under %d calls", n)
	}
}

// suffer reports whether the work took n calls.
func (f *fixture) suffer(w work, trouble mishap, n int32, death error) bool {
	check := w(f)
	alive, die := context.WithCancel(ctx)
	defer die()
	var calls atomic.Int32
	remains := f.t.TempDir() // a process that really dies does not tidy up
	f.fault = func(c call, proceed func() error) error {
		if (c.writes() || !trouble.writesOnly) && calls.Add(1) == n {
			f.t.Logf("trouble at %s %s of %s", c.method, c.key, c.on)
			if trouble.lasts {
				copyScratch(f.dir, remains)
				die()
			}
			return trouble.befall(f, c, proceed)
		}
		if trouble.lasts && calls.Load() >= n {
			return death
		}
		return proceed()
	}
	_ = f.tryOnceUntil(alive) // what counts is what it leaves
	copyScratch(remains, f.dir)
	f.fault = nil
	f.latestFault.Store(new(fault))
	f.expectNoFalseBackup()
	f.once()
	check()
	f.expectSound()
	report := f.status() // a shared server has other tests' databases, which no schedule covers
	f.expect(len(report.Problems) == 0 && len(report.Notices) == len(report.Uncovered), "status still says: %v %v", report.Problems, report.Notices)
	trail, err := crosscheck.Verify(ctx, f.w, blob.Open)
	f.expect(err == nil && len(trail.Findings) == 0, "the trail does not hold: %v %v", trail.Findings, err)
	f.expect(len(scratchIn(f.dir)) == 0, "left behind: %v", scratchIn(f.dir))
	return calls.Load() >= n
}

// scratchIn names the processes' staging directories, and what they build beside a target.
func scratchIn(dir string) []string {
	staged, _ := fs.Glob(os.DirFS(dir), "staging/*/process-*") // fails only on a bad pattern
	beside, _ := fs.Glob(os.DirFS(dir), ".agecask-partial-*")
	return append(staged, beside...)
}

func copyScratch(from, to string) {
	for _, name := range scratchIn(from) {
		_ = os.CopyFS(filepath.Join(to, name), os.DirFS(filepath.Join(from, name))) // other work may remove a file meanwhile
	}
}

// expectNoFalseBackup holds even before recovery.
func (f *fixture) expectNoFalseBackup() {
	f.t.Helper()
	latest := f.artifact(f.latest())
	bucket, err := blob.Open(ctx, f.job(latest.Facts.Schedule).Destinations[0])
	f.must(err)
	_, err = bucket.Stat(ctx, blob.Ref{Key: latest.Facts.Key})
	f.must(err)
	sidecars, err := filepath.Glob(f.path("*/default/hourly/*.json"))
	f.expect(err == nil && len(sidecars) > 0, "no sidecar is left")
	for _, name := range sidecars {
		stem := archive.Stem(strings.TrimSuffix(name, ".json"))
		_, objectErr := os.Stat(stem.Object())
		_, signatureErr := os.Stat(stem.Signature())
		f.must(errors.Join(objectErr, signatureErr))
	}
}

func backUpAndPrune(f *fixture) func() {
	f.schedule("hourly", keepLast(1))
	first := f.hourly(1)[0]
	return func() {
		f.expect(f.latest() != first, "the backup that was due has not been made")
		runs := f.backups("hourly")
		f.expect(!slices.ContainsFunc(runs, func(r queue.Run) bool { return !r.Ended() }), "a run has not ended: %+v", runs)
		made := len(slices.DeleteFunc(runs, func(r queue.Run) bool { return r.Status != queue.Succeeded }))
		completed := len(f.events(audit.BackupCompleted))
		f.expect(made == 2 && completed == 2, "%d runs succeeded and %d backups were completed, for two due times", made, completed)
		f.expectSound()
		pass(time.Hour)
		f.once()
		f.expectKept(f.lastBackup("hourly").Artifact)
	}
}

func backUpToANewDirectory(f *fixture) func() {
	f.schedule("hourly")
	f.once()
	f.destination("new", nil)
	f.schedule("first", to("new"))
	return func() { f.expect(len(f.artifacts("first")) == 1, "%d backups are listed", len(f.artifacts("first"))) }
}

func makeLackingCopy(f *fixture) func() {
	f.destination("second", nil)
	f.schedule("hourly", to("main", "second"))
	f.fault = failing("second", "Upload", "hourly")
	f.onceFails()
	id := f.latest()
	f.expectCopies(id, catalog.Good, catalog.Pending)
	return func() { f.expectCopies(id, catalog.Good, catalog.Good) }
}

func restoreOnce(f *fixture) func() {
	f.schedule("hourly")
	f.once()
	return f.restoring(f.latest())
}

// restoring asks for a restore of "app", and returns the check that it is whole or has said that it is not.
func (f *fixture) restoring(artifact string) func() {
	f.must(f.askRestore("copy", artifact))
	return func() {
		receipt := f.receipt("copy")
		want, _ := os.ReadFile(f.path("app", "data"))
		got, err := os.ReadFile(f.path("copy", "data"))
		f.expect(receipt.Ended() && len(f.events(audit.RestoreStarted)) <= 1, "the restore is %s, and started %d times", receipt.Status, len(f.events(audit.RestoreStarted)))
		completed, failed := len(f.events(audit.RestoreCompleted)), len(f.events(audit.RestoreFailed))
		f.expect(receipt.Status == review.Succeeded && failed == 0 || receipt.Status != review.Succeeded && completed == 0,
			"the restore is %s, and the trail has %d completions and %d failures", receipt.Status, completed, failed)
		if err == nil || receipt.Status == review.Succeeded {
			f.expect(slices.Equal(got, want) && receipt.Touched, "the target is not whole, or the receipt hides it: %v, %+v", err, receipt)
		}
	}
}
