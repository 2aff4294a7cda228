package daemon

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// These tests use real servers, and so the real clock.

// backUp makes the next scheduled backup, and returns its run.
func (f *fixture) backUp(options ...option) queue.Run {
	f.t.Helper()
	before := len(f.backups("often"))
	f.schedule("often", append(options, every("1s"))...)
	testenv.Eventually(f.t, "the next backup", func() bool {
		_ = f.tryOnce() // the run says how it went
		return len(f.backups("often")) > before
	})
	return f.lastBackup("often")
}

func (f *fixture) bucket(settings *spec.S3) {
	declare(f, spec.Destination{Name: "bucket", S3: settings})
}

// versions returns every version of a schedule's objects, and counts their unfinished uploads.
func (f *fixture) versions(server testenv.S3Server, settings *spec.S3) (names []string, unfinished int) {
	f.t.Helper()
	listed, err := server.Client.ListObjectVersions(ctx, &s3.ListObjectVersionsInput{Bucket: &settings.Bucket, Prefix: new("prod/default/often/")})
	f.must(err)
	for _, v := range listed.Versions {
		names = append(names, *v.Key)
	}
	return names, len(server.Unfinished(f.t, settings.Bucket))
}

// expectAlone holds that the schedule "often" has one backup, and the bucket nothing else of it.
func (f *fixture) expectAlone(server testenv.S3Server, settings *spec.S3, id string) {
	f.t.Helper()
	f.expect(len(f.artifacts("often")) == 1, "%d backups are listed", len(f.artifacts("often")))
	names, unfinished := f.versions(server, settings)
	foreign := slices.ContainsFunc(names, func(key string) bool { return !strings.Contains(key, id) })
	f.expect(len(names) == 3 && !foreign && unfinished == 0, "the bucket has %v and %d unfinished uploads, and should have %s", names, unfinished, id)
}

func (f *fixture) expectOnly(server testenv.S3Server, settings *spec.S3, id string) {
	f.t.Helper()
	f.expectAlone(server, settings, id)
	f.expect(slices.Equal(f.kept(), []string{id}), "the catalogue has %v", f.kept())
}

func TestPartThatIsAlwaysDroppedFailsTheRunAndAbortsTheUpload(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	settings.PartSize = "5MiB"
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Get("partNumber") == "2" {
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, r)
	})
	f.bucket(settings)
	small := f.backUp(to("bucket"), keepLast(1))
	f.fill("app", 11<<20)
	f.expectRun(f.backUp(to("bucket"), keepLast(1)), queue.Failed, "part 2")
	f.expectOnly(server, settings, small.Artifact)
}

func TestUploadOfACrashedProcessIsAborted(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, false)
	f.bucket(settings)
	f.schedule("often", to("bucket"))
	// This is what the store and the bucket hold when a process is killed during its upload.
	run := queue.Start(queue.Request{Kind: queue.Backup, Runner: "one", Schedule: "often"})
	claim, err := queue.Take(ctx, f.w, "often", "killed", run, func(*queue.Slot) bool { return true })
	f.must(err)
	stem := archive.NewStem(f.w.Name, "often", run.ID)
	claim.Intent = queue.Intent{Stem: stem, Entry: catalog.Entry{ID: run.ID, Copies: []catalog.Copy{replica.New(nil, spec.Destination{Name: "bucket", S3: settings}, stem).Copy}}}
	f.must(claim.Save(ctx))
	_, err = server.Client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{Bucket: &settings.Bucket, Key: new("prod/" + stem.Object())})
	f.must(err)
	f.once()
	f.expectStatuses("often", queue.Interrupted, queue.Succeeded)
	f.expectOnly(server, settings, f.latest())
}

func TestObjectLockCoversAllThreeObjectsAndPruningWaitsForIt(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	locked := func(duration spec.Duration) queue.Run {
		settings.ObjectLock = &spec.ObjectLock{Mode: "COMPLIANCE", Duration: duration}
		f.bucket(settings)
		run := f.backUp(to("bucket"), keepLast(1))
		f.expectRun(run, queue.Succeeded, "")
		return run
	}
	long, brief := f.artifact(locked("1d").Artifact), f.artifact(locked("5s").Artifact)
	for _, key := range []string{long.Facts.Stem().Object(), long.Facts.Stem().Signature(), long.Facts.Stem().Sidecar()} {
		lock, err := server.Client.GetObjectRetention(ctx, &s3.GetObjectRetentionInput{Bucket: &settings.Bucket, Key: new("prod/" + key)})
		f.must(err)
		f.expect(lock.Retention.RetainUntilDate.Sub(long.Facts.CreatedAt) >= day, "%s is locked until %s", key, lock.Retention.RetainUntilDate)
	}
	testenv.Eventually(t, "the brief lock to end", func() bool { return time.Now().After(brief.Copies[0].LockedUntil) })
	newest := locked("1d").Artifact
	names, _ := f.versions(server, settings)
	f.expect(slices.Equal(f.kept(), []string{long.ID, newest}) && len(names) == 6, "the catalogue has %v, and the bucket %v", f.kept(), names)
	f.expectCopies(long.ID, catalog.Good)
}

func TestBackupThatOutlastsItsObjectLockSucceeds(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	settings.ObjectLock = &spec.ObjectLock{Mode: "GOVERNANCE", Duration: "4s"}
	var lockEnds atomic.Pointer[time.Time]
	settings.Endpoint = server.Proxy(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if until, err := time.Parse(time.RFC3339, r.Header.Get("X-Amz-Object-Lock-Retain-Until-Date")); err == nil && strings.HasSuffix(r.URL.Path, ".age") {
			lockEnds.Store(&until)
		} else if until := lockEnds.Load(); until != nil && r.Method == http.MethodGet {
			<-time.After(time.Until(*until))
		}
		server.ServeHTTP(w, r)
	})
	f.bucket(settings)
	run := f.backUp(to("bucket"))
	f.expectRun(run, queue.Succeeded, "")
	f.expect(run.FinishedAt.After(*lockEnds.Load()), "the lock outlasted the run")
}

func TestPruningARepairedCopyUncoversNoOlderVersion(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.MinIO(t)
	settings := server.NewBucket(t, true)
	declare(f, spec.Destination{Name: "bucket", S3: settings, ScrubEvery: "1s"})
	a := f.artifact(f.backUp(to("bucket", "main")).Artifact)
	f.schedule("often", to("bucket", "main"), paused)
	_, err := server.Client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &settings.Bucket, Key: new("prod/" + a.Facts.Key), VersionId: &a.Copies[0].Versions.Object})
	f.must(err)
	testenv.Eventually(t, "the repair", func() bool {
		f.once()
		return len(f.events(audit.CopyMade)) > 0
	})
	f.expectOnly(server, settings, f.backUp(to("bucket", "main"), keepLast(1)).Artifact)
}

func (f *fixture) database(server testenv.PostgresServer, source string) *spec.Postgres {
	settings := server.NewDatabase(f.t, testenv.UniqueName(source), "CREATE TABLE orders AS SELECT 1 AS id")
	declare(f, spec.Source{Name: source, Runner: "one", Postgres: settings})
	f.config.ToolDirs = []string{server.Bin}
	return settings
}

func TestFailedDumpListsNothingAndPrunesNothing(t *testing.T) {
	f := newFixture(t) // not parallel: a script cannot be run while another test's child holds it open
	f.database(testenv.Postgres(t, 15), "shop")
	f.backUp(from("shop"))
	f.backUp(from("shop"))
	before := f.kept()
	f.config.ToolDirs = []string{t.TempDir()}
	f.must(os.WriteFile(filepath.Join(f.config.ToolDirs[0], "pg_dump"), []byte(`#!/bin/sh
if [ "$1" = --version ]; then echo 'pg_dump (PostgreSQL) 15.0'; exit; fi
printf 'PGDMP%095d' 0
echo 'server closed the connection' >&2
exit 1
`), 0o700))
	f.expectRun(f.backUp(from("shop"), keepLast(1)), queue.Failed, "server closed the connection")
	f.expectKept(before...)
}

func TestLockedTableTakesOneOfItsServersTurnsAndOtherSourcesRun(t *testing.T) {
	t.Parallel()
	f, server := newFixture(t), testenv.Postgres(t, 15)
	f.config.ConcurrencyPerServer = 1
	locked := f.database(server, "locked")
	f.database(server, "neighbour")
	conn := server.Connect(t, locked.Database)
	_, err := conn.Exec(ctx, "BEGIN; LOCK TABLE orders")
	f.must(err)
	f.schedule("locked", from("locked"), every("1s"))
	f.serve()
	testenv.Eventually(t, "the dump to wait for the lock", func() bool {
		return server.Query(t, locked.Database, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'orders'::regclass") == "1"
	})
	f.schedule("neighbour", from("neighbour"))
	f.schedule("files", every("1s"))
	testenv.Eventually(t, "backups of another source", func() bool { return len(f.artifacts("files")) >= 3 })
	f.expectStatuses("locked", queue.Running)
	f.expectStatuses("neighbour")
	f.must(ask.Cancel(ctx, f.w, "locked", actor))
	testenv.Eventually(t, "the neighbour's turn", func() bool { return len(f.artifacts("neighbour")) == 1 })
	f.expectRun(f.backups("locked")[0], queue.Aborted, "cancelled")
	f.must(conn.Close(ctx))
}
