package blob

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	writebackStep = 8 << 20
	// readBackStep is how far the writing gets ahead before it is read back. Each step costs an fsync.
	readBackStep = 4 * writebackStep
	// transferStep is the size of one read or write. Linux serves a much larger
	// read without its read-ahead, page by page, at four times the cost.
	transferStep = 256 << 10
)

// growingFile is an object while it is written.
type growingFile struct {
	file *os.File
	// synced is how much is on the disk. Those pages are the reader's to drop.
	synced atomic.Int64
	// lengths tells the reader how much there is.
	lengths chan int64
}

// writeDurably closes f. It gives readBack, if that is set, as much as can be read from the disk meanwhile.
func writeDurably(ctx context.Context, f *os.File, body io.Reader, readBack io.Writer) error {
	g := &growingFile{file: f, lengths: make(chan int64)}
	both, writing := errgroup.WithContext(ctx)
	following, stopFollowing := context.WithCancel(writing)
	if readBack != nil && fsys.ReadsFromDisk(int(f.Fd())) {
		both.Go(func() error { return g.follow(following, readBack) })
	}
	both.Go(func() error {
		defer stopFollowing()
		return g.fill(writing, body)
	})
	if err := both.Wait(); err != nil {
		return errors.Join(err, f.Close())
	}
	err := f.Sync()
	g.dropCache(0, 0)
	return errors.Join(err, f.Close(), context.Cause(ctx))
}

func (g *growingFile) fill(ctx context.Context, body io.Reader) error {
	buffer := make([]byte, transferStep)
	for length := int64(0); ; {
		// The wrapper hides File.ReadFrom, which would copy in smaller steps.
		n, err := io.CopyBuffer(struct{ io.Writer }{g.file}, io.LimitReader(body, writebackStep), buffer)
		if err = errors.Join(err, context.Cause(ctx)); err != nil || n < writebackStep {
			return err
		}
		g.dropCache(g.synced.Load(), 0)
		length += n
		select {
		case g.lengths <- length:
		default:
		}
	}
}

// follow reads behind the writer until ctx ends. Its error must fail the write: the system reports a lost page to one fsync only.
func (g *growingFile) follow(ctx context.Context, readBack io.Writer) error {
	for from, length := int64(0), int64(0); ; {
		select {
		case length = <-g.lengths:
		case <-ctx.Done():
			return nil
		}
		if length-from < readBackStep {
			continue
		}
		if err := g.file.Sync(); err != nil {
			return err
		}
		g.dropCache(from, length-from)
		g.synced.Store(length)
		buffer := make([]byte, transferStep)
		for ; from < length && ctx.Err() == nil; from += writebackStep {
			if _, err := io.CopyBuffer(readBack, io.NewSectionReader(g.file, from, writebackStep), buffer); err != nil {
				return err
			}
			g.dropCache(from, writebackStep)
		}
	}
}

func (g *growingFile) dropCache(offset, length int64) {
	fsys.DropCache(int(g.file.Fd()), offset, length)
}
