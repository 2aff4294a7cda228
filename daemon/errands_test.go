package daemon

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// warehouse is a fixture with the ClickHouse source "events", whose server can be held up at its data files.
type warehouse struct {
	*fixture
	server   testenv.ClickHouseServer
	minio    testenv.S3Server
	settings *spec.ClickHouse

	held    atomic.Pointer[chan struct{}]
	waiting atomic.Int32
	// orders counts the BACKUP statements.
	orders atomic.Int32
	// outage is how many more looks at a backup fail. Until then, all other statements do too.
	outage atomic.Int32
}

func newWarehouse(t *testing.T) *warehouse { return newFixture(t).warehouse() }

func (f *fixture) warehouse() *warehouse {
	t := f.t
	w := &warehouse{fixture: f, server: testenv.ClickHouse(t), minio: testenv.MinIO(t)}
	w.settings = w.server.Source(t, testenv.UniqueName("events"))
	w.server.Run(t, "", "CREATE DATABASE "+w.settings.Database)
	w.server.Run(t, w.settings.Database, "CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n", "INSERT INTO t SELECT number FROM numbers(100)")
	w.settings.URL = w.server.Proxy(t, func(out http.ResponseWriter, statement string, passOn func()) {
		if w.outage.Load() > 0 {
			if strings.Contains(statement, "FROM system.backups WHERE id") {
				w.outage.Add(-1)
			}
			out.WriteHeader(http.StatusBadGateway)
			return
		}
		if passOn(); strings.HasPrefix(statement, "BACKUP") {
			w.orders.Add(1)
		} else if strings.HasPrefix(statement, "KILL") {
			w.release()
		}
	})
	w.settings.Staging.ServerEndpoint = w.minio.Proxy(t, func(out http.ResponseWriter, r *http.Request, server http.Handler) {
		if held := w.held.Load(); held != nil && strings.HasSuffix(r.URL.Path, "data.bin") {
			w.waiting.Add(1)
			<-*held
			w.waiting.Add(-1)
		}
		server.ServeHTTP(out, r)
	})
	t.Cleanup(w.release)
	w.declareSource()
	return w
}

func (w *warehouse) declareSource() {
	declare(w.fixture, spec.Source{Name: "events", Runner: "one", ClickHouse: w.settings})
}

func (w *warehouse) hold() { w.held.Store(new(make(chan struct{}))) }

func (w *warehouse) release() {
	if held := w.held.Swap(nil); held != nil {
		close(*held)
	}
}

func (w *warehouse) await(what string, done func() bool) {
	w.t.Helper()
	testenv.Eventually(w.t, what, done)
}

// serveHeld starts a daemon, and returns once the server is at work on the schedule "events".
func (w *warehouse) serveHeld(options ...option) (stop func()) {
	w.hold()
	w.schedule("events", append(options, from("events"))...)
	stop = w.serve()
	w.await("the server", func() bool { return w.waiting.Load() > 0 })
	return stop
}

func (w *warehouse) firstRun() queue.Run {
	w.t.Helper()
	w.await("the run's end", func() bool { runs := w.backups("events"); return len(runs) > 0 && runs[0].Ended() })
	return w.backups("events")[0]
}

func (w *warehouse) staged() []string { return w.minio.Keys(w.t, w.settings.Staging.Bucket) }

func (w *warehouse) expectCleared() {
	w.t.Helper()
	errands, err := w.w.List(ctx, w.w.Runner("errand").Child("one"))
	staged := slices.DeleteFunc(w.staged(), func(key string) bool { return strings.HasSuffix(key, ".probe") }) // a probe may be under way
	w.expect(err == nil && len(errands)+len(staged) == 0, "staging holds %q, and the errands %q are on record: %v", staged, errands, err)
}

func (w *warehouse) review(artifact string, o spec.RestoreOptions) review.Review {
	r, err := review.Make(ctx, w.w, spec.Restore{Artifact: artifact, Target: "events", RestoreOptions: o}, review.NewActor(actor))
	w.must(err)
	return r
}

// submit asks for a restore whose request id is the new name.
func (w *warehouse) submit(artifact string, o spec.RestoreOptions) string {
	w.t.Helper()
	o.Into = testenv.UniqueName("copy")
	_, err := review.Submit(ctx, w.w, o.Into, w.review(artifact, o), review.NewActor(actor))
	w.must(err)
	return o.Into
}

func (w *warehouse) expectRestores(artifact string, o spec.RestoreOptions) {
	w.t.Helper()
	into := w.submit(artifact, o)
	w.once()
	w.expect(w.server.Run(w.t, into, "SELECT sum(n) FROM t") == "4950", "the copy has other rows")
	w.expectCleared()
}

func TestAnErrandIsAbandonedOnlyOnceItsLeaseIsEnded(t *testing.T) {
	simulate(t, func(f *fixture) {
		lease := queue.Lease{Process: "other", Runner: "one"}
		f.must(lease.Renew(ctx, f.w))
		f.must(queue.Errand{ID: "restore", Runner: "one", Process: lease.Process}.Save(ctx, f.w))
		pass(2 * queue.LeaseTime)
		abandoned, err := queue.AbandonedErrands(ctx, f.w, "one")
		f.expect(err == nil && len(abandoned) == 0, "a lease that may yet be renewed has lost %v: %v", abandoned, err)
		f.must(lease.End(ctx, f.w))
		abandoned, err = queue.AbandonedErrands(ctx, f.w, "one")
		f.expect(err == nil && len(abandoned) == 1, "abandoned are %v: %v", abandoned, err)
	})
}

func TestRunThatWaitsForItsServerHoldsNoWorker(t *testing.T) {
	w := newWarehouse(t)
	w.config.Concurrency = 1
	stop := w.serveHeld()
	w.schedule("files")
	w.await("the other backup", func() bool { return len(w.artifacts("files")) == 1 })
	w.expectStatuses("events", queue.Running)
	w.release()
	w.expectRun(w.firstRun(), queue.Succeeded, "")
	stop()
	w.expectSound()
	w.expectCleared()
}

func TestBackupIsResumedAfterAGracefulStop(t *testing.T) {
	w := newWarehouse(t)
	w.config.Hooks = []host.Hook{{Name: "log", Run: host.Program{"sh", "-c", `echo $AGECASK_HOOK $AGECASK_OUTCOME >> "$0/log"`, w.dir}}}
	declare(w.fixture, spec.Source{Name: "events", Runner: "one", Before: "log", After: "log", ClickHouse: w.settings})
	w.serveHeld()()
	w.expectStatuses("events", queue.Running)
	w.release()
	w.once()
	w.expectStatuses("events", queue.Succeeded)
	w.expectRun(w.firstRun(), queue.Succeeded, "resumed")
	w.expect(w.orders.Load() == 1, "the server was asked %d times", w.orders.Load())
	w.expectKept(w.firstRun().Artifact)
	w.expect(strings.Join(strings.Fields(w.hookLog()), " ") == "before after succeeded", "the hooks logged %q", w.hookLog())

	declare(w.fixture, spec.Drill{Name: "events", Schedule: "events", Target: "events", Every: "7d",
		Checks: []spec.DrillCheck{{Name: "sum", Query: "SELECT sum(n) FROM t", Expect: new("4950")}}})
	w.once()
	scratches := w.server.Run(t, "", "SELECT name FROM system.databases WHERE startsWith(name, '"+spec.ScratchPrefix+"')")
	w.expect(!w.artifact(w.latest()).RestoredAt.IsZero() && scratches == "", "the drill did not prove the backup, or left %q", scratches)
	w.expectCleared()
}

func TestResumedBackupOutlastsAServerThatIsOutOfReach(t *testing.T) {
	w := newWarehouse(t)
	w.serveHeld()()
	w.release()
	w.outage.Store(3)
	stop := w.serve()
	w.expectRun(w.firstRun(), queue.Succeeded, "resumed")
	stop()
	w.expect(w.orders.Load() == 1, "the server was asked %d times", w.orders.Load())
	w.expectCleared()
}

func TestUploadThatIsInterruptedIsResumedUnderAnotherID(t *testing.T) {
	w := newWarehouse(t)
	w.schedule("events", from("events"))
	abort, interrupt := context.WithCancel(ctx)
	w.fault = func(c call, proceed func() error) error {
		if c.is("main", "Put", ".json.sig") {
			interrupt()
			return c.hang()
		}
		return proceed()
	}
	w.expect(w.tryOnceUntil(abort) != nil, "the interrupted pass succeeded")
	w.fault = nil
	w.once()
	run := w.firstRun()
	w.expectRun(run, queue.Succeeded, "resumed")
	w.expect(run.Artifact != run.ID && w.orders.Load() == 1, "run %s made %s, with %d orders", run.ID, run.Artifact, w.orders.Load())
	w.expectKept(run.Artifact)
	w.expectCleared()
}

func TestBackupOfASourceThatIsGoneIsStoppedAndCleared(t *testing.T) {
	w := newWarehouse(t)
	w.serveHeld()()
	undeclare[spec.Schedule](w.fixture, "events")
	undeclare[spec.Source](w.fixture, "events")
	w.once()
	w.expectRun(w.firstRun(), queue.Interrupted, "cannot be resumed")
	w.expectKept()
	w.expectCleared()
}

func TestBackupThatWasNeverOrderedStartsOver(t *testing.T) {
	w := newWarehouse(t)
	w.once() // its probe has an errand too
	w.schedule("events", from("events"))
	abort, interrupt := context.WithCancel(ctx)
	w.fault = func(c call, proceed func() error) error {
		if c.is(theStore, "Put", "/errand/") {
			interrupt()
			return c.hang()
		}
		return proceed()
	}
	w.expect(w.tryOnceUntil(abort) != nil && w.orders.Load() == 0, "the pass was not interrupted before its order")
	w.fault = nil
	w.once()
	w.expectStatuses("events", queue.Interrupted, queue.Succeeded)
	w.expectRun(w.firstRun(), queue.Interrupted, "more than one server, or the order was never given")
	w.expectCleared()
}

func TestDeadlineSpansRestarts(t *testing.T) {
	w := newWarehouse(t)
	w.serveHeld()()
	w.schedule("events", from("events"), paused, func(s *spec.Schedule) { s.Timeout = "1s" })
	w.onceFails()
	w.expectRun(w.firstRun(), queue.Failed, "timeout of 1s")
	w.expectKept()
	w.expectCleared()
}

func TestCancelledBackupLeavesNoPlaintext(t *testing.T) {
	w := newWarehouse(t)
	stop := w.serveHeld()
	w.must(ask.Cancel(ctx, w.w, "events", actor))
	w.expectRun(w.firstRun(), queue.Aborted, "")
	stop()
	w.expectKept()
	w.expectCleared()
}

func TestStagingThatCannotBeDeletedIsReportedAndTriedAgain(t *testing.T) {
	w := newWarehouse(t)
	w.schedule("events", from("events"))
	w.fault = failing("staging", "Delete", "/tree/")
	w.onceFails()
	w.expectRun(w.firstRun(), queue.Succeeded, "plaintext may remain")
	problems := w.status().Problems
	w.expect(len(problems) == 1 && strings.Contains(problems[0].Message, "plaintext may remain"), "status says %v", problems)
	w.fault = nil
	w.once()
	w.expectCleared()
	w.expect(w.status().Healthy(), "status still says %v", w.status().Problems)
}
