package daemon

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// storm returns an endpoint that refuses each request that it hits, and is told whether that is a retry.
func storm(t *testing.T, server testenv.S3Server, hits func(r *http.Request, retry bool) bool) string {
	var tried sync.Map
	return server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if _, retry := tried.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), true); hits(r, retry) {
			http.Error(w, "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
}

func TestAStormOf503sIsRiddenOutOrNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	var lasting atomic.Bool
	settings.Endpoint = storm(t, server, func(r *http.Request, retry bool) bool {
		return !retry || lasting.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json")
	})
	f.bucket(settings)
	good := f.backUp(to("bucket"), keepLast(1))
	f.expectRun(good, queue.Succeeded, "")
	lasting.Store(true)
	f.expectRun(f.backUp(to("bucket"), keepLast(1)), queue.Failed, "SlowDown")
	f.expectOnly(server, settings, good.Artifact)
}

func TestARestoreAndARepairRideOutAStormOf503s(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	var raging atomic.Bool
	var downloads atomic.Int32
	settings.Endpoint = storm(t, server, func(r *http.Request, retry bool) bool {
		if raging.Load() && retry && r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, ".age") {
			downloads.Add(1)
		}
		return raging.Load() && !retry
	})
	f.bucket(settings)
	f.schedule("hourly", to("bucket", "main"))
	f.fault = failing("main", "Upload", "hourly")
	f.onceFails()
	id := f.latest()
	f.expectCopies(id, catalog.Good, catalog.Pending)

	raging.Store(true)
	f.must(f.askRestore("copy", id))
	f.onceFails() // the bucket's copy stays the only one
	f.must(f.receipt("copy").Err())
	want, _ := os.ReadFile(f.path("app", "data"))
	got, err := os.ReadFile(f.path("copy", "data"))
	f.expect(err == nil && slices.Equal(got, want) && downloads.Swap(0) > 0, "the data did not come through the storm: %v", err)

	f.fault = nil
	f.once()
	f.expectCopies(id, catalog.Good, catalog.Good)
	f.expect(downloads.Load() > 0 && len(f.events(audit.CopyDamaged)) == 0, "the copy did not come through the storm")
}

func TestAListingInPagesOrCutOffLosesNoBackup(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	var cutOff atomic.Bool
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch query := r.URL.Query(); {
		case r.Method == http.MethodHead: // only then does a daemon go by listings
			w.WriteHeader(http.StatusForbidden)
		case !query.Has("versions"):
			server.ServeHTTP(w, r)
		case !query.Has("key-marker"):
			fmt.Fprint(w, "<Result><IsTruncated>true</IsTruncated><NextKeyMarker>start</NextKeyMarker></Result>")
		case cutOff.Load():
			http.Error(w, "<Error><Code>CutOff</Code></Error>", http.StatusBadRequest)
		default:
			if query.Set("max-keys", "2"); query.Get("key-marker") == "start" {
				query.Del("key-marker")
			}
			r.URL.RawQuery = query.Encode()
			if err := testenv.Resign(r); err != nil {
				t.Error(err)
			}
			server.ServeHTTP(w, r)
		}
	})
	declare(f, spec.Destination{Name: "bucket", S3: settings, ScrubEvery: "1s"})
	first := f.backUp(to("bucket"))
	f.expectRun(first, queue.Succeeded, "")

	cutOff.Store(true)
	f.schedule("often", to("bucket"), keepLast(1), paused)
	testenv.Eventually(t, "an inspection to fail", func() bool {
		_ = f.tryOnce() // the runs say how it went
		runs, err := queue.Runs(ctx, f.w, "", 100)
		f.must(err)
		return len(f.events(audit.CopyDamaged)) > 0 || slices.ContainsFunc(runs, func(r queue.Run) bool { return strings.Contains(r.Error, first.Artifact) })
	})
	f.expectCopies(first.Artifact, catalog.Good)
	f.expectRun(f.backUp(to("bucket"), keepLast(1)), queue.Failed, "CutOff")
	f.expect(slices.Equal(f.kept(), []string{first.Artifact}), "the catalogue has %v", f.kept())

	cutOff.Store(false)
	f.expectOnly(server, settings, f.backUp(to("bucket"), keepLast(1)).Artifact)
	f.expect(len(f.events(audit.CopyDamaged)) == 0, "a copy was taken for lost: %+v", f.events(audit.CopyDamaged))
}

func TestADatabaseConnectionThatDiesFailsTheRunWithItsCause(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.Postgres(t, 15)
	shop := f.database(server, "shop")
	_, err := server.Connect(t, shop.Database).Exec(ctx, "BEGIN; LOCK TABLE orders")
	f.must(err)
	f.schedule("shop", from("shop"))
	f.serve()
	testenv.Eventually(t, "a dump to cut off", func() bool {
		return server.Query(t, shop.Database, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'") != ""
	})
	testenv.Eventually(t, "the run's end", func() bool { return f.lastBackup("shop").Ended() })
	f.expectRun(f.lastBackup("shop"), queue.Failed, "pg_dump")
	f.expectKept()
}

func TestAMySQLConnectionThatIsKilledFailsTheRunWithItsCause(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MariaDB(t)
	shop := server.Settings(testenv.UniqueName("shop"))
	server.NewDatabase(t, shop.Database, "CREATE TABLE orders AS SELECT 1 AS id")
	declare(f, spec.Source{Name: "shop", Runner: "one", MySQL: &shop})
	f.config.ToolDirs = []string{filepath.Dir(server.ClientProgram)}
	awaitSession := func(state string) (id string) {
		testenv.Eventually(t, state, func() bool {
			id = server.Query(t, "", "SELECT id FROM information_schema.PROCESSLIST WHERE db = '"+shop.Database+"' AND state = '"+state+"'")
			return id != ""
		})
		return id
	}
	locker := server.Client(shop.Database)
	locker.Stdin = strings.NewReader("LOCK TABLES orders WRITE; DO SLEEP(600)")
	f.must(locker.Start())
	defer func() { _, _ = locker.Process.Kill(), locker.Wait() }()
	awaitSession("User sleep")
	f.schedule("shop", from("shop"))
	f.serve()
	server.Query(t, "", "KILL CONNECTION "+awaitSession("Waiting for table metadata lock"))
	testenv.Eventually(t, "the run's end", func() bool { return f.lastBackup("shop").Ended() })
	f.expectRun(f.lastBackup("shop"), queue.Failed, "ERROR 20") // the client numbers its connection errors from 2000
	f.expectKept()
}

func TestAConnectionThatDiesDuringALoadLeavesNoDatabase(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.Postgres(t, 15)
	shop, into := f.database(server, "shop"), testenv.UniqueName("copy")
	// In the copy, the last table's row waits, after the orders are in.
	server.Query(t, shop.Database, "CREATE TABLE z (id int CHECK (pg_sleep(600 * (current_database() = '"+into+"')::int)::text = '')); INSERT INTO z VALUES (1)")
	f.schedule("shop", from("shop"))
	f.once()
	who := review.NewActor(actor)
	r, err := review.Make(ctx, f.w, spec.Restore{Artifact: f.latest(), Target: "shop", Into: into}, who)
	f.must(err)
	_, err = review.Submit(ctx, f.w, "cut", r, who)
	f.must(err)
	f.serve()
	testenv.Eventually(t, "a load to cut off", func() bool {
		return server.Query(t, "postgres", "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '"+into+"' AND wait_event = 'PgSleep'") != ""
	})
	testenv.Eventually(t, "the restore's end", func() bool { return f.receipt("cut").Ended() })
	receipt := f.receipt("cut")
	f.expect(receipt.Status == review.Failed && strings.Contains(receipt.Error, "connection"), "the restore is %s with %q", receipt.Status, receipt.Error)
	f.expect(!receipt.Touched && !server.Has(t, into), "%s is left, or the receipt says so: %v", into, receipt.Err())
}

func TestADatabaseThatNeverAnswersFailsTheRunAtItsTimeout(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	t.Cleanup(func() { _ = silent.Close() })
	port := silent.Addr().(*net.TCPAddr).Port
	for name, source := range map[string]spec.Source{
		"postgres": {Postgres: &spec.Postgres{Host: "127.0.0.1", Port: &port, Database: "shop", User: "admin"}},
		"mysql":    {MySQL: &spec.MySQL{Host: "127.0.0.1", Port: &port, Database: "shop", User: "admin"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.config.ToolDirs = []string{filepath.Dir(testenv.MariaDB(t).ClientProgram)}
			f.config.ShutdownGrace = "1s" // for the probe, which waits too
			source.Name, source.Runner = "shop", "one"
			declare(f, source)
			f.schedule("shop", from("shop"), paused, func(s *spec.Schedule) { s.Timeout = "2s" })
			f.serve()
			run, err := queue.Await(ctx, f.w, f.askBackup("shop"))
			f.must(err)
			f.expectRun(run, queue.Failed, "longer than its timeout")
			f.expectKept()
		})
	}
}

func TestAToolThatHangsAndIgnoresSignalsEndsAtTheTimeout(t *testing.T) {
	f := newFixture(t) // not parallel: a script cannot be run while another test's child holds it open
	f.database(testenv.Postgres(t, 15), "shop")
	f.config.ToolDirs = []string{t.TempDir()}
	f.must(os.WriteFile(filepath.Join(f.config.ToolDirs[0], "pg_dump"), []byte(`#!/bin/sh
if [ "$1" = --version ]; then echo 'pg_dump (PostgreSQL) 15.0'; exit; fi
trap '' TERM INT HUP PIPE
printf PGDMP
sleep 3600
`), 0o700))
	f.expectRun(f.backUp(from("shop"), func(s *spec.Schedule) { s.Timeout = "2s" }), queue.Failed, "longer than its timeout")
	f.expectKept()
}
