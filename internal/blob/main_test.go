package blob

import (
	"bytes"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	mib = 1 << 20
	key = "ws/nightly/object"
)

var (
	must   = testenv.Must
	noLock time.Time
)

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func open(t *testing.T, d spec.Destination) Bucket {
	t.Helper()
	d.Name = "main"
	must(t, d.Validate().Err())
	b, err := Open(t.Context(), d)
	must(t, err)
	return b
}

func openBucket(t *testing.T, settings *spec.S3) Bucket {
	t.Helper()
	return open(t, spec.Destination{S3: settings})
}

func upload(key string, data []byte) Upload {
	return Upload{Key: key, Body: bytes.NewReader(data), Estimate: func() int64 { return int64(len(data)) }}
}

func put(t *testing.T, b Bucket, key, text string) Ref {
	t.Helper()
	version, err := b.Put(t.Context(), key, []byte(text), noLock)
	must(t, err)
	return Ref{key, version}
}

func readAll(t *testing.T, b Bucket, ref Ref, offset, length int) ([]byte, error) {
	body := Download(t.Context(), b, ref, int64(offset), int64(length))
	defer body.Close()
	return io.ReadAll(body)
}

func wantObject(t *testing.T, b Bucket, ref Ref, want []byte) {
	t.Helper()
	stored, err := b.Stat(t.Context(), ref)
	must(t, err)
	got, err := readAll(t, b, ref, 0, int(stored.Size))
	must(t, err)
	if !bytes.Equal(got, want) {
		t.Fatalf("%s holds %d bytes that are not the %d written", ref.Key, len(got), len(want))
	}
}

func wantKeys(t *testing.T, b Bucket, prefix string, want ...string) {
	t.Helper()
	objects, err := b.List(t.Context(), prefix)
	must(t, err)
	var got []string
	for _, o := range objects {
		got = append(got, o.Key)
	}
	if strings.Join(got, " ") != strings.Join(want, " ") {
		t.Fatalf("List(%q) = %q, want %q", prefix, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

// unfinished counts uploads behind the product's back.
func unfinished(t *testing.T, server testenv.S3Server, settings *spec.S3, key string) int {
	t.Helper()
	out, err := server.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &settings.Bucket, Prefix: new("prod/" + key)})
	must(t, err)
	return len(out.Uploads)
}

func abandonUpload(t *testing.T, server testenv.S3Server, settings *spec.S3, key string) {
	t.Helper()
	_, err := server.Client.CreateMultipartUpload(t.Context(), &s3.CreateMultipartUploadInput{Bucket: &settings.Bucket, Key: new("prod/" + key)})
	must(t, err)
}

// everyCall returns the error of each operation on key.
func everyCall(t *testing.T, b Bucket) map[string]error {
	ctx, errs := t.Context(), map[string]error{}
	_, errs["Upload"] = b.Upload(ctx, upload(key, []byte("x")))
	_, errs["Put"] = b.Put(ctx, key, []byte("x"), noLock)
	_, errs["Get"] = ReadSmall(ctx, b, Ref{Key: key}, 10)
	_, errs["Stat"] = b.Stat(ctx, Ref{Key: key})
	_, errs["List"] = b.List(ctx, "ws/")
	errs["Delete"] = b.Delete(ctx, Ref{Key: key})
	errs["Abort"] = b.Abort(ctx, key)
	return errs
}
