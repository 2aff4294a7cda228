package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// traffic counts what passes between agecask and a bucket.
type traffic struct{ downloaded, writes atomic.Int64 }

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	c.count.Add(int64(len(p)))
	return c.ResponseWriter.Write(p)
}

// watchS3 sets the AWS SDK's usual variables, with an endpoint that counts.
func (w *world) watchS3(server testenv.S3Server) *traffic {
	seen := &traffic{}
	endpoint := server.Proxy(w, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			seen.writes.Add(1)
		}
		next.ServeHTTP(countingWriter{out, &seen.downloaded}, r)
	})
	w.env = append(w.env, "AWS_ENDPOINT_URL="+endpoint, "AWS_ACCESS_KEY_ID="+testenv.AccessKey, "AWS_SECRET_ACCESS_KEY="+testenv.SecretKey)
	return seen
}

func TestTheWorstDayGuideBringsEverythingBack(t *testing.T) {
	inBoth(t, func(w *world) {
		minio, server := testenv.MinIO(w), testenv.Postgres(w, 18)
		bucket, shop := minio.NewBucket(w, true), server.NewDatabase(w, testenv.UniqueName("shop"), shopSchema)
		writeUploads(w)
		w.prependPath(server.Bin)
		declarations := []string{bucketHCL("bucket", bucket), w.filesHCL("uploads"), postgresHCL("shop", shop),
			scheduleHCL("uploads", "uploads", "bucket", "retention { last = 1 }"), scheduleHCL("shop", "shop", "bucket", "retention { last = 1 }")}
		w.declare(declarations...)
		w.once().ok()
		w.write("kit.txt", w.agecask("kit").ok("s3://"+bucket.Bucket+"/prod", w.runnerKey, w.offline).line())
		requireNoMarkers(w, "the kit", []byte(w.read("kit.txt")))
		files, rows, backups := describeTree(w, "uploads"), server.Query(w, shop.Database, shopContents), w.artifacts()

		// Everything goes, and in the bucket one backup is deleted and the other overwritten.
		w.remove("store", "backup", "uploads", "runner.key", "runner.key.pub", "ops.identity")
		server.Query(w, "postgres", "DROP DATABASE "+shop.Database+" WITH (FORCE)")
		for key, content := range bucketObjects(w, minio, bucket.Bucket) {
			_, err := minio.Client.PutObject(w.Context(), &s3.PutObjectInput{Bucket: &bucket.Bucket, Key: &key, Body: bytes.NewReader(make([]byte, len(content)))})
			must(w, err)
			if strings.Contains(key, "/shop/") {
				_, err = minio.Client.DeleteObject(w.Context(), &s3.DeleteObjectInput{Bucket: &bucket.Bucket, Key: aws.String(key)})
				must(w, err)
			}
		}

		seen, from, into := w.watchS3(minio), "s3://"+bucket.Bucket+"/prod", testenv.UniqueName("rescued")
		url := fmt.Sprintf("postgres://admin@127.0.0.1:%d/%s", server.Port, into)
		w.env = append(w.env, "PGPASSWORD="+testenv.Password)
		w.run(filepath.Join(testenv.Root(), "examples/recovery/worst-day.sh"), from, "kit.txt", "offline.identity", "rescued", url).ok("read from an earlier version")
		equal(w, "files", describeTree(w, "rescued"), files)
		equal(w, "PostgreSQL", server.Query(w, into, shopContents), rows)
		w.agecask("list", "--from=s3://id:hunter2@"+bucket.Bucket, "--signer=kit.txt").exits(2, "password").without("hunter2")
		w.agecask("restore", w.latest("--from", from, "--signer=kit.txt", "--source=shop").ID, "--from", from, "--signer=kit.txt", "--identity=offline.identity",
			"--into=postgres://admin:hunter2@127.0.0.1/x").exits(2, "password").without("hunter2")
		equal(w, "writes to the bucket", seen.writes.Load(), 0)

		// The installation is rebuilt, and its sources are still empty.
		w.runnerKey = w.agecask("keygen", "runner", "runner.key").line()
		must(w, os.Mkdir(w.path("uploads"), 0o755))
		server.NewDatabase(w, shop.Database, "SELECT 1")
		w.declare(declarations...)
		w.agecask("adopt", "bucket", "--key=runner.key").fails("unknown key")
		w.agecask("adopt", "bucket", "--key=runner.key", "--signer=kit.txt").ok("shop adopted", "uploads adopted")
		w.agecask("adopt", "bucket", "--key=runner.key", "--signer=kit.txt").ok("already catalogued")
		w.agecask("audit", "verify").fails("Findings: 2", "as long as the bucket keeps old versions")
		w.once().ok("the backup is suspect", "written anew from its earlier version")
		for _, old := range backups {
			listed := w.artifacts("--source", old.Source)
			equal(w, "new, then old", fmt.Sprint(listed[0].Suspect, listed[1].ID, listed[1].Held, listed[1].Copies[0].Status), fmt.Sprint(true, old.ID, true, catalog.Good))
		}
		w.agecask("audit", "verify").ok("Findings: 0")
		equal(w, "suspect without a store", w.latest("--from="+from, "--signer=runner.key.pub").Suspect, true)
		apply := w.module("restore", restoreHCL("it", "INC-1", set("source", "uploads"), set("target", "uploads"), "swap = true")).apply()
		w.awaitPending()
		w.once("--identity=offline.identity").ok()
		apply.ok()
		equal(w, "files after the adoption", describeTree(w, "uploads"), files)
	})
}

func TestOneFileOfAGigabyteCostsUnderTwoPercent(t *testing.T) {
	inBoth(t, func(w *world) {
		minio := testenv.MinIO(w)
		bucket, random := minio.NewBucket(w, false), rand.NewChaCha8([32]byte{})
		for i := range 100 {
			for j := range 20 {
				w.write(fmt.Sprintf("app/%02d/notes/%d.txt", i, j), fmt.Sprint("note ", i, j))
			}
			f, err := os.Create(w.path(fmt.Sprintf("app/%02d/video", i)))
			must(w, err)
			_, err = io.CopyN(f, random, 10_000_000)
			must(w, errors.Join(err, f.Close()))
		}
		seen := w.watchS3(minio)
		// Without an endpoint of its own, the destination goes through the one that counts.
		destination := strings.Replace(bucketHCL("bucket", bucket), fmt.Sprintf("endpoint   = %q", bucket.Endpoint), "", 1)
		w.declare(destination, w.filesHCL("app"), scheduleHCL("app", "app", "bucket"))
		w.once().ok()
		w.remove("app")
		backup := w.latest()
		w.daemon()
		cheaply := func(what string, do func()) {
			seen.downloaded.Store(0)
			do()
			w.Logf("%s: %d of %d bytes", what, seen.downloaded.Load(), backup.Size)
			if got := seen.downloaded.Load(); backup.Size < 1e9 || got == 0 || got >= backup.Size/50 {
				w.Errorf("%s took %d of %d bytes", what, got, backup.Size)
			}
		}
		cheaply("a reviewed restore", func() { w.restoreApp("INC-1", `only = ["57/notes/7.txt"]`).apply().ok() })
		equal(w, "restored", fmt.Sprint(w.glob("restored/*/*/*"), w.read("restored/57/notes/7.txt")), fmt.Sprint([]string{w.path("restored/57/notes/7.txt")}, "note 57 7"))
		from := "s3://" + bucket.Bucket + "/prod"
		cheaply("--from", func() { w.restoreFrom(backup.ID, from, "ops.identity", "one", "--only=99/notes").ok() })
		cheaply("ls", func() {
			equal(w, "members", len(decode[[]struct{ Name string }](w.agecask("ls", backup.ID, "--identity=ops.identity", "--json"))), 1+100*23)
		})
		w.restoreFrom(backup.ID, from, "ops.identity", "none", "--only=57/mistyped").fails(`holds no ["57/mistyped"]`, "not touched")
	})
}

// cutWriter breaks the connection after some bytes of a response.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (c *cutWriter) Write(p []byte) (int, error) {
	if c.left -= len(p); c.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return c.ResponseWriter.Write(p)
}

func TestARestoreOutlastsADownloadThatKeepsBreaking(t *testing.T) {
	w := inTerraform(t)
	minio, video := testenv.MinIO(t), make([]byte, 12<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(video)
	w.write("app/video", string(video))
	bucket := minio.NewBucket(t, false)
	w.declare(bucketHCL("bucket", bucket), w.filesHCL("app"), scheduleHCL("app", "app", "bucket"))
	w.once().ok()

	seen := w.watchS3(minio)
	w.env = append(w.env, "AWS_ENDPOINT_URL="+minio.Proxy(t, func(out http.ResponseWriter, r *http.Request, next http.Handler) {
		next.ServeHTTP(&cutWriter{countingWriter{out, &seen.downloaded}, 1 << 20}, r)
	}))
	w.restoreFrom(w.latest().ID, "s3://"+bucket.Bucket+"/prod", "ops.identity", "restored").ok()
	equal(w, "restored", w.read("restored/video") == string(video), true)
	if got := seen.downloaded.Load(); got < 12<<20 || got > 14<<20 {
		t.Errorf("12 MiB took %d bytes", got)
	}
}
