package blob

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// subject is an empty bucket, with ways to start and count unfinished uploads of a key.
type subject struct {
	Bucket
	abandon    func(key string)
	unfinished func(key string) int
}

func directorySubject(t *testing.T) subject {
	b, dir := newDirectory(t)
	return subject{b, func(key string) {
		partial := filepath.Join(dir, key+partialSuffix)
		must(t, os.MkdirAll(filepath.Dir(partial), 0o700))
		must(t, os.WriteFile(partial, []byte("half"), 0o600))
	}, func(key string) int {
		found, _ := filepath.Glob(filepath.Join(dir, key+"?*"))
		return len(found)
	}}
}

func s3Subject(start func(testing.TB) testenv.S3Server) func(*testing.T) subject {
	return func(t *testing.T) subject {
		server := start(t)
		settings := server.NewBucket(t, false)
		settings.PartSize = "5MiB"
		return subject{openBucket(t, settings), func(key string) { abandonUpload(t, server, settings, key) }, func(key string) int { return unfinished(t, server, settings, key) }}
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for backend, newSubject := range map[string]func(*testing.T) subject{
		"directory": directorySubject, "MinIO": s3Subject(testenv.MinIO), "SeaweedFS": s3Subject(testenv.SeaweedFS),
	} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			for name, check := range map[string]func(*testing.T, subject){
				"uploads come back":             uploadsComeBack,
				"ranges are exact":              rangesAreExact,
				"listing follows the prefix":    listingFollowsThePrefix,
				"deleted is not found":          deletedIsNotFound,
				"abort spares the object":       abortSparesTheObject,
				"a failed body leaves nothing":  failedBodyLeavesNothing,
				"a cancelled upload is removed": cancelledUploadLeavesNothing,
				"the probe leaves nothing":      probeLeavesNothing,
			} {
				t.Run(name, func(t *testing.T) { check(t, newSubject(t)) })
			}
		})
	}
}

func uploadsComeBack(t *testing.T, s subject) {
	for _, size := range []int{0, 1, 5 * mib, 11*mib + 3} {
		data := random(size)
		u := upload(key, data)
		u.Body = iotest.DataErrReader(u.Body)
		version, err := s.Upload(t.Context(), u)
		must(t, err)
		wantObject(t, s, Ref{key, version}, data)
	}
}

func rangesAreExact(t *testing.T, s subject) {
	ref := put(t, s, key, "0123456789")
	for _, c := range []struct {
		offset, length int64
		want           string
	}{{0, 10, "0123456789"}, {3, 4, "3456"}, {8, 100, "89"}, {10, 5, ""}, {0, 0, ""}, {4, 0, ""}} {
		body, err := s.Get(t.Context(), ref, c.offset, c.length)
		must(t, err)
		got, err := io.ReadAll(body)
		must(t, errors.Join(err, body.Close()))
		if string(got) != c.want {
			t.Errorf("%d bytes from %d = %q, want %q", c.length, c.offset, got, c.want)
		}
	}
	if _, err := readAll(t, s, ref, 5, 6); !errors.Is(err, ErrShort) {
		t.Errorf("a download past the end: %v", err)
	}
	if _, err := ReadSmall(t.Context(), s, ref, 9); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a read over its limit: %v", err)
	}
	if got, err := ReadSmall(t.Context(), s, put(t, s, key, ""), 9); err != nil || len(got) > 0 {
		t.Errorf("an empty object = %q, %v", got, err)
	}
}

func listingFollowsThePrefix(t *testing.T, s subject) {
	all := []string{"ws/a/1", "ws/a/2 +%é", "ws/ab/1"}
	for _, key := range all {
		put(t, s, key, key)
	}
	s.abandon(key)
	wantKeys(t, s, "", all...)
	wantKeys(t, s, "ws/", all...)
	wantKeys(t, s, "ws/a/", all[:2]...)
	wantKeys(t, s, "ws/a/2", all[1])
	wantKeys(t, s, "ws/none/")
	objects, err := s.List(t.Context(), "ws/ab/")
	if want := (Object{Key: all[2], Size: 7}); err != nil || len(objects) != 1 || objects[0] != want {
		t.Errorf("got %v, %v, want %v", objects, err, want)
	}
}

func deletedIsNotFound(t *testing.T, s subject) {
	ref := put(t, s, key, "x")
	put(t, s, key+".json", "stays")
	must(t, s.Delete(t.Context(), ref))
	must(t, s.Delete(t.Context(), ref))
	must(t, s.Delete(t.Context(), Ref{Key: "ws/never/there"}))
	_, statErr := s.Stat(t.Context(), ref)
	_, getErr := readAll(t, s, ref, 0, 1)
	if !errors.Is(statErr, ErrNotFound) || !errors.Is(getErr, ErrNotFound) {
		t.Errorf("Stat: %v; Get: %v", statErr, getErr)
	}
	wantKeys(t, s, "ws/", key+".json")
}

func abortSparesTheObject(t *testing.T, s subject) {
	must(t, s.Abort(t.Context(), key))
	ref := put(t, s, key, "whole")
	s.abandon(key)
	must(t, s.Abort(t.Context(), key[:len(key)-1]))
	before := s.unfinished(key)
	must(t, s.Abort(t.Context(), key))
	if after := s.unfinished(key); before != 1 || after != 0 {
		t.Errorf("%d unfinished uploads before and %d after, want 1 and 0", before, after)
	}
	wantObject(t, s, ref, []byte("whole"))
}

func wantNothingLeft(t *testing.T, s subject, err, cause error) {
	t.Helper()
	if !errors.Is(err, cause) || s.unfinished(key) > 0 {
		t.Errorf("got %v and %d unfinished uploads, want %v and none", err, s.unfinished(key), cause)
	}
	wantKeys(t, s, "")
}

func failedBodyLeavesNothing(t *testing.T, s subject) {
	for _, size := range []int{100, 5 * mib, 8 * mib} {
		u := upload(key, random(size))
		u.Body = io.MultiReader(u.Body, iotest.ErrReader(io.ErrUnexpectedEOF))
		_, err := s.Upload(t.Context(), u)
		wantNothingLeft(t, s, err, io.ErrUnexpectedEOF)
	}
}

// cancelling ends a stream as a pipe does whose writer was cancelled.
type cancelling context.CancelFunc

func (c cancelling) Read([]byte) (int, error) {
	c()
	return 0, io.EOF
}

func cancelledUploadLeavesNothing(t *testing.T, s subject) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := s.Upload(ctx, Upload{Key: key, Body: io.MultiReader(bytes.NewReader(random(6*mib)), cancelling(cancel))})
	wantNothingLeft(t, s, err, context.Canceled)
}

func probeLeavesNothing(t *testing.T, s subject) {
	const interrupted = "ws/.probe-test.1"
	s.abandon(interrupted)
	if note, err := Probe(t.Context(), s, spec.Destination{}, "ws", "test"); note != "" || err != nil || s.unfinished(interrupted) > 0 {
		t.Errorf("got %q, %v and %d unfinished uploads", note, err, s.unfinished(interrupted))
	}
	wantKeys(t, s, "")
}
