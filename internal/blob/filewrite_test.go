package blob

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// follower takes what is read back. As an upload's body, it yields what random returns until a step has been read back.
type follower struct {
	source *rand.ChaCha8
	sent   int
	got    []byte
	enough chan struct{}
	err    error
}

func newFollower(err error) *follower {
	return &follower{source: rand.NewChaCha8([32]byte{}), enough: make(chan struct{}), err: err}
}

func (f *follower) Write(p []byte) (int, error) {
	if f.err != nil {
		return 0, f.err
	}
	if len(f.got) < readBackStep && len(f.got)+len(p) >= readBackStep {
		close(f.enough)
	}
	f.got = append(f.got, p...)
	return len(p), nil
}

func (f *follower) Read(p []byte) (int, error) {
	if f.sent > 2*readBackStep { // leaves a slow disk time
		time.Sleep(100 * time.Millisecond)
	}
	select {
	case <-f.enough:
		return 0, io.EOF
	default:
		f.sent += len(p)
		return f.source.Read(p)
	}
}

func (f *follower) upload(limit int64) Upload {
	return Upload{Key: key, Body: io.LimitReader(f, limit), ReadBack: f}
}

func directoryOnDisk(t *testing.T) Bucket {
	b, dir := newDirectory(t)
	f, err := os.Open(dir)
	must(t, err)
	defer f.Close()
	if !fsys.ReadsFromDisk(int(f.Fd())) {
		t.Skip("the temporary directory is not on a block device under Linux")
	}
	return b
}

// fetchedFromDisk counts what this process did not find in the page cache.
func fetchedFromDisk(t *testing.T) (count int) {
	stat, err := os.ReadFile("/proc/self/io")
	must(t, err)
	_, value, _ := bytes.Cut(stat, []byte("read_bytes:"))
	_, err = fmt.Sscan(string(value), &count)
	must(t, err)
	return count
}

func TestADiskIsReadBackDuringTheUpload(t *testing.T) {
	b, f := directoryOnDisk(t), newFollower(nil)
	before := fetchedFromDisk(t)
	_, err := b.Upload(t.Context(), f.upload(8*readBackStep))
	must(t, err)
	if fetched := fetchedFromDisk(t) - before; fetched < len(f.got) {
		t.Errorf("of %d bytes that were read back, only %d came from the disk", len(f.got), fetched)
	}
	if len(f.got) < readBackStep || !bytes.Equal(f.got, random(len(f.got))) {
		t.Errorf("%d bytes were read back, which are too few or not the object's start", len(f.got))
	}
}

func TestAFailedReadBackEndsTheUpload(t *testing.T) {
	b, f := directoryOnDisk(t), newFollower(errors.New("input/output error"))
	if _, err := b.Upload(t.Context(), f.upload(8*readBackStep)); !errors.Is(err, f.err) || f.sent == 8*readBackStep {
		t.Errorf("got %v after %d bytes", err, f.sent)
	}
	wantKeys(t, b, "ws/")
}

func TestOtherFileSystemsAreNotReadBackEarly(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "agecask-test-")
	if err != nil {
		t.Skip("there is no file system in memory")
	}
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	b, f := open(t, spec.Destination{Directory: &spec.Directory{Path: dir}}), newFollower(nil)
	must(t, b.(Mountable).Establish("ws"))
	_, err = b.Upload(t.Context(), f.upload(readBackStep+2*writebackStep))
	must(t, err)
	if len(f.got) > 0 {
		t.Errorf("%d bytes were read back", len(f.got))
	}
}
