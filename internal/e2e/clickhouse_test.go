package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func clickHouseHCL(name string, h spec.ClickHouse, more ...string) string {
	s := h.Staging
	return sourceHCL(name, fmt.Sprintf(`clickhouse {
    url        = %q
    allow_http = true
    database   = %q
    user       = %q
    password { env = %q }
    staging {
      bucket          = %q
      prefix          = %q
      endpoint        = %q
      server_endpoint = %q
      allow_http      = true
      access_key_id { env = %q }
      secret_access_key { env = %q }
    }
    %s
  }`, h.URL, h.Database, h.User, h.Password.Env, s.Bucket, s.Prefix, s.Endpoint, s.ServerEndpoint, s.AccessKeyID.Env, s.SecretAccessKey.Env, strings.Join(more, "\n")))
}

func TestClickHouseThroughCrashesInBothModes(t *testing.T) {
	w, server, minio := inTerraform(t), testenv.ClickHouse(t), testenv.MinIO(t)
	source, bucket := *server.Source(t, testenv.UniqueName("q3 report")), minio.NewBucket(t, false)
	server.Run(t, "", "CREATE DATABASE `"+source.Database+"`")
	server.Run(t, source.Database, "CREATE TABLE t (x String) ENGINE = MergeTree ORDER BY x", "INSERT INTO t SELECT 'backed up'")
	var victim atomic.Pointer[process]
	armed := make(chan struct{}, 1)
	source.Staging.ServerEndpoint = minio.Proxy(t, func(out http.ResponseWriter, r *http.Request, s3 http.Handler) {
		if strings.HasSuffix(r.URL.Path, "data.bin") && len(armed) > 0 {
			testenv.Eventually(t, "the daemon", func() bool { return victim.Load() != nil })
			victim.Load().signal(syscall.SIGKILL)
		}
		s3.ServeHTTP(out, r)
	})
	staging := func() []string {
		return slices.DeleteFunc(minio.Keys(t, source.Staging.Bucket), func(key string) bool { return strings.HasSuffix(key, ".probe") })
	}
	// crash runs a daemon that is killed while the server moves data.
	crash := func() {
		armed <- struct{}{}
		victim.Store(w.agecask("daemon", "--key", "runner.key", "--identity", "ops.identity"))
		victim.Load().exits(-1)
		<-armed
		equal(w, "plaintext is staged", len(staging()) > 0, true)
	}
	wantCopy := func(name string) {
		w.Helper()
		equal(w, "rows", server.Run(t, name, "SELECT x FROM t"), "backed up")
		equal(w, "staging", fmt.Sprint(staging()), "[]")
	}
	declaration := func(h spec.ClickHouse, more ...string) []string {
		return []string{bucketHCL("s3", bucket), clickHouseHCL("events", h, more...), scheduleHCL("events", "events", "s3"), runnerHCL(w.runnerKey), w.recipientsHCL()}
	}

	staged := w.module("backup", declaration(source)...)
	staged.apply().ok()
	staged.settled()
	crash()
	victim.Store(nil)
	w.once().ok("backup resumed", "backup succeeded")
	first := w.latest()
	equal(w, "proven", first.Proven, true)

	w.agecask("restore", first.ID, "--into", testenv.UniqueName("crashed"), "--yes")
	crash()
	w.once().ok("deleted what an earlier run had left")

	daemon, into := w.daemon(), testenv.UniqueName("q3 copy")
	w.module("restore", restoreHCL("it", "INC-1", set("source", "events"), set("target", "events"), set("into", into))).apply().ok("passes unencrypted through")
	daemon.signal(syscall.SIGTERM)
	wantCopy(into)

	inside, insideStaging := source, *source.Staging
	inside.Staging, insideStaging.Bucket, insideStaging.Prefix = &insideStaging, bucket.Bucket, "prod/staging"
	w.module("backup", declaration(inside)...).tf("plan").fails(`overlaps destination "s3"`)

	w.module("backup", declaration(source, set("mode", "direct"))...).apply().ok("neither encrypted nor hashed")
	direct := w.backUp("events")
	w.agecask("list").ok("neither encrypted nor hashed")
	w.agecask("audit", "verify").ok()
	w.agecask("verify", direct.ID).ok("not proven", "is not hashed")

	w.env = append(w.env, "AWS_ENDPOINT_URL="+minio.Endpoint, "AWS_ACCESS_KEY_ID="+testenv.AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.SecretKey,
		"STAGING_ACCESS_KEY_ID="+testenv.AccessKey, "STAGING_SECRET_ACCESS_KEY="+testenv.SecretKey, "CLICKHOUSE_PASSWORD="+testenv.Password)
	from := []string{"--from", "s3://" + bucket.Bucket + "/prod", "--signer", "runner.key.pub"}
	equal(w, "listed without a store", w.latest(from...).Direct, true)
	into = testenv.UniqueName("copy")
	url := strings.Replace(server.URL, "://", "://admin@", 1) + "/" + into + "?staging=s3://" + source.Staging.Bucket
	restore := append([]string{"restore", direct.ID, "--identity", "ops.identity", "--yes", "--into", url}, from...)
	w.agecask(restore...).exits(2, "allow_unverified")
	w.agecask(append(restore, "--allow-unverified", "--recipient", w.ops)...).ok("UNVERIFIED")
	wantCopy(into)

	into = testenv.UniqueName("by_hand")
	tree := fmt.Sprintf("%s/%s/prod/default/events/%s.tree", minio.Endpoint, bucket.Bucket, direct.ID)
	server.Run(t, "", fmt.Sprintf("RESTORE DATABASE `%s` AS %s FROM S3('%s', '%s', '%s') SETTINGS create_database = 'create'", source.Database, into, tree, testenv.AccessKey, testenv.SecretKey))
	wantCopy(into)

	for _, secret := range []string{testenv.SecretKey, "marker-pw"} {
		equal(w, "printed "+secret, strings.Contains(w.printed.String(), secret), false)
	}
}
