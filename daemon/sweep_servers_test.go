package daemon

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestTroubleAtAnyCallOfAnUploadInPartsLeavesNoPart(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	sweep(t, "upload", onRealClock, func(f *fixture) func() {
		f.schedule("hourly")
		f.once()
		settings := server.NewBucket(f.t, false)
		settings.PartSize = "5MiB"
		settings.Endpoint = server.Proxy(f.t, f.faultyRequests)
		f.bucket(settings)
		f.source("large")
		f.fill("large", 5<<20+1)
		f.schedule("often", from("large"), to("bucket"))
		return func() {
			made := f.artifacts("often")
			f.expect(len(made) > 0, "no backup is listed")
			f.expectAlone(server, settings, made[0].ID)
			probes, err := server.Client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &settings.Bucket, Prefix: new("prod/default/.probe")})
			f.expect(err == nil && len(probes.Contents) == 0, "a probe's object is left: %v", err)
			check := f.ask(queue.Request{Kind: queue.Verify, Artifact: made[0].ID})
			f.once()
			f.expectRun(f.run(check), queue.Succeeded, "")
		}
	})
}

func TestTroubleAtAnyCallOnAVersionedBucketLeavesNoVersion(t *testing.T) {
	t.Parallel()
	server := testenv.MinIO(t)
	versioned := func(f *fixture) *spec.S3 {
		f.schedule("hourly")
		f.once()
		settings := server.NewBucket(f.t, true)
		f.bucket(settings)
		return settings
	}
	sweep(t, "prune", sparingly, func(f *fixture) func() {
		settings := versioned(f)
		f.backUp(to("bucket"))
		newest := f.backUp(to("bucket")).Artifact
		f.schedule("often", to("bucket"), keepLast(1), paused)
		prune := queue.Request{Kind: queue.Prune, Schedule: "often"}
		f.ask(prune)
		return func() {
			f.ask(prune) // a request that has failed is not repeated
			f.once()
			f.expectAlone(server, settings, newest)
		}
	})
	sweep(t, "copy", sparingly, func(f *fixture) func() {
		settings := versioned(f)
		f.schedule("often", to("main", "bucket"))
		f.fault = failing("bucket", "Upload", "often")
		f.onceFails()
		return func() {
			f.expectCopies(f.artifacts("often")[0].ID, catalog.Good, catalog.Good)
			// A copy that is made again lies over the versions of its first try. They must go with it.
			next := f.backUp(to("main", "bucket"), keepLast(1)).Artifact
			f.schedule("often", to("main", "bucket"), paused)
			f.expectAlone(server, settings, next)
		}
	})
	sweep(t, "restore", sparingly, func(f *fixture) func() {
		versioned(f)
		f.schedule("often", to("bucket"))
		f.once()
		return f.restoring(f.artifacts("often")[0].ID)
	})
}

func TestTroubleAtAnyCallOfAServersErrandLeavesNoPlaintext(t *testing.T) {
	t.Parallel()
	warehouse := func(f *fixture) *warehouse {
		f.schedule("hourly")
		f.once()
		return f.warehouse()
	}
	sweep(t, "staged backup", sparingly, func(f *fixture) func() {
		w := warehouse(f)
		w.schedule("events", from("events"))
		return func() {
			w.expectCleared()
			w.expectRestores(w.onlyBackup(), spec.RestoreOptions{})
		}
	})
	sweep(t, "direct backup", sparingly, func(f *fixture) func() {
		w := warehouse(f).direct()
		w.schedule("events", from("events"), to("bucket"))
		return func() {
			id := w.onlyBackup()
			w.expect(slices.Equal(w.keys(""), w.keys(id)), "beside %s, the bucket has %q", id, w.keys(""))
			w.expectRestores(id, w.unverified())
		}
	})
	sweep(t, "restore", sparingly, func(f *fixture) func() {
		w := warehouse(f)
		w.schedule("events", from("events"))
		w.once()
		into := w.submit(w.onlyBackup(), spec.RestoreOptions{})
		return func() {
			receipt, exists := w.receipt(into), w.server.Run(w.t, "", "EXISTS DATABASE "+into) == "1"
			w.expect(receipt.Ended() && (receipt.Touched || !exists), "the receipt is %+v, and the database exists: %t", receipt, exists)
			w.expect(receipt.Status != review.Succeeded || w.server.Run(w.t, into, "SELECT sum(n) FROM t") == "4950", "the copy has other rows")
			w.expectCleared()
		}
	})
}

func (w *warehouse) onlyBackup() string {
	w.t.Helper()
	made := w.artifacts("events")
	w.expect(len(made) == 1, "%d backups are listed", len(made))
	return made[0].ID
}

// faultyRequests makes each request to S3 a call, of which one Upload has several.
func (f *fixture) faultyRequests(w http.ResponseWriter, r *http.Request, server http.Handler) {
	inject, method := *f.latestFault.Load(), r.Method
	if inject == nil {
		server.ServeHTTP(w, r)
		return
	}
	if method == http.MethodGet || method == http.MethodHead {
		method = "Get"
	}
	reply := httptest.NewRecorder()
	if inject(call{r.Context(), "bucket", method, r.URL.RequestURI()}, func() error { server.ServeHTTP(reply, r); return nil }) != nil {
		http.Error(w, "<Error><Code>Injected</Code></Error>", http.StatusBadRequest) // which is not retried
		return
	}
	maps.Copy(w.Header(), reply.Header())
	w.WriteHeader(reply.Code)
	_, _ = reply.Body.WriteTo(w) // fails only if the client has gone
}

func TestTroubleAtAnyCallOfADrillLeavesNoDatabase(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t, 15)
	sweep(t, "drill", onRealClock, func(f *fixture) func() {
		// Other tests' drills use the server too, so each has an owner of its own.
		owner, shop := testenv.UniqueName("owner"), f.database(server, "shop")
		server.Query(f.t, shop.Database, "CREATE ROLE "+owner+" LOGIN CREATEDB PASSWORD $p$"+testenv.Password+"$p$; GRANT SELECT ON orders TO "+owner)
		shop.User = owner
		declare(f, spec.Source{Name: "shop", Runner: "one", Postgres: shop})
		f.schedule("hourly", from("shop"))
		f.once()
		f.drill(func(d *spec.Drill) { d.Schedule, d.Target = "hourly", "shop" })
		return func() {
			left := server.Query(f.t, "postgres", "SELECT datname FROM pg_database WHERE datdba = '"+owner+"'::regrole")
			f.expect(left == "", "the server still has %s", left)
			f.expectDrillSucceeds()
		}
	})
}
