package blob

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// follower takes what is read back, and lets the upload go on only once it has enough.
type follower struct {
	got    []byte
	enough chan struct{}
	err    error
}

func (f *follower) Write(p []byte) (int, error) {
	select {
	case <-f.enough:
	default:
		if f.err != nil || len(f.got)+len(p) > readBackStep {
			close(f.enough)
		}
	}
	f.got = append(f.got, p...)
	return len(p), f.err
}

// Read is the upload's body, which ends once the follower has enough.
func (f *follower) Read(p []byte) (int, error) {
	select {
	case <-f.enough:
		return 0, io.EOF
	default:
		return len(p), nil
	}
}

// noise is as long as its limit, and holds what random returns.
type noise struct {
	limit  io.Reader
	source *rand.ChaCha8
}

func (n noise) Read(p []byte) (int, error) {
	length, err := n.limit.Read(p)
	_, _ = n.source.Read(p[:length])
	return length, err
}

func followedUpload(f *follower, limit int64) Upload {
	return Upload{Key: key, Body: noise{io.LimitReader(f, limit), rand.NewChaCha8([32]byte{})}, ReadBack: f}
}

func directoryOnDisk(t *testing.T) Bucket {
	b, dir := newDirectory(t)
	f, err := os.Open(dir)
	must(t, err)
	defer f.Close()
	if !fsys.OnBlockDevice(f) {
		t.Skip("the temporary directory is not on a block device")
	}
	return b
}

func TestADiskIsReadBackDuringTheUpload(t *testing.T) {
	b, f := directoryOnDisk(t), &follower{enough: make(chan struct{})}
	_, err := b.Upload(t.Context(), followedUpload(f, 1<<30))
	must(t, err)
	if len(f.got) <= readBackStep || !bytes.Equal(f.got, random(len(f.got))) {
		t.Errorf("%d bytes were read back, which are too few or not the object's start", len(f.got))
	}
}

func TestAFailedReadBackFailsTheUpload(t *testing.T) {
	b, f := directoryOnDisk(t), &follower{enough: make(chan struct{}), err: errors.New("input/output error")}
	if _, err := b.Upload(t.Context(), followedUpload(f, 1<<30)); !errors.Is(err, f.err) {
		t.Errorf("got %v", err)
	}
	wantKeys(t, b, "ws/")
}

func TestOtherFileSystemsAreNotReadBackEarly(t *testing.T) {
	dir, err := os.MkdirTemp("/dev/shm", "agecask-test-")
	if err != nil {
		t.Skip("there is no file system in memory")
	}
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	b, f := open(t, spec.Destination{Directory: &spec.Directory{Path: dir}}), &follower{enough: make(chan struct{})}
	must(t, b.(Mountable).Establish("ws"))
	_, err = b.Upload(t.Context(), followedUpload(f, readBackStep+3*writebackStep))
	must(t, err)
	if len(f.got) > 0 {
		t.Errorf("%d bytes were read back", len(f.got))
	}
}
