package daemon

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestAStormOf503sIsRiddenOutOrNamedAndLeavesNothing(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	var lasting atomic.Bool
	var tried sync.Map
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		// Every request is refused at its first try, and while the storm lasts no sidecar gets through.
		_, retry := tried.LoadOrStore(r.Header.Get("Amz-Sdk-Invocation-Id"), true)
		if !retry || lasting.Load() && r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".json") {
			http.Error(w, "<Error><Code>SlowDown</Code><Message>Reduce your request rate.</Message></Error>", http.StatusServiceUnavailable)
			return
		}
		server.ServeHTTP(w, r)
	})
	f.bucket(settings)
	good := f.backUp(to("bucket"), keepLast(1))
	f.expectRun(good, queue.Succeeded, "")
	lasting.Store(true)
	f.expectRun(f.backUp(to("bucket"), keepLast(1)), queue.Failed, "SlowDown")
	f.expectOnly(server, settings, good.Artifact)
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
