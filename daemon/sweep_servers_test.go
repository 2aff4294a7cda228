package daemon

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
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
			names, unfinished := f.versions(server, settings)
			foreign := func(key string) bool { return !strings.Contains(key, made[0].ID) }
			f.expect(len(made) == 1 && len(names) == 3 && !slices.ContainsFunc(names, foreign) && unfinished == 0,
				"%d backups are listed, and the bucket has %v and %d unfinished uploads", len(made), names, unfinished)
			probes, err := server.Client.ListObjectsV2(ctx, &s3.ListObjectsV2Input{Bucket: &settings.Bucket, Prefix: new("prod/default/.probe")})
			f.expect(err == nil && len(probes.Contents) == 0, "a probe's object is left: %v", err)
			check := f.ask(queue.Request{Kind: queue.Verify, Artifact: made[0].ID})
			f.once()
			f.expectRun(f.run(check), queue.Succeeded, "")
		}
	})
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
