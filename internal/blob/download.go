package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	rangeSize      = 4 << 20
	rangesInFlight = 6
)

// ErrShort means that an object ends before the bytes that were asked for.
var ErrShort = errors.New("the object is cut short")

// Download streams exactly length bytes from offset. It fetches several ranges
// at once, and resumes one that breaks. The caller must Close it.
func Download(ctx context.Context, b Bucket, ref Ref, offset, length int64) io.ReadCloser {
	ctx, cancel := context.WithCancel(ctx)
	return &download{
		ctx: ctx, cancel: cancel, next: offset, end: offset + length,
		fetch: func(buffer []byte, from, size int64) ([]byte, error) {
			return fetchRange(ctx, b, ref, buffer, from, size)
		},
	}
}

type fetched struct {
	data []byte
	err  error
}

type download struct {
	fetch     func(buffer []byte, from, size int64) ([]byte, error)
	ctx       context.Context
	cancel    context.CancelFunc
	next, end int64
	pending   []chan fetched
	current   fetched
	read      int
}

func (d *download) Read(p []byte) (int, error) {
	if d.current.err == nil && d.read == len(d.current.data) {
		d.advance()
	}
	if d.current.err != nil {
		return 0, d.current.err
	}
	n := copy(p, d.current.data[d.read:])
	d.read += n
	return n, nil
}

func (d *download) advance() {
	for spare := d.current.data; len(d.pending) < rangesInFlight && d.next < d.end; spare = nil {
		from, size, result := d.next, min(rangeSize, d.end-d.next), make(chan fetched, 1)
		go func() {
			data, err := d.fetch(spare[:0], from, size)
			result <- fetched{data, err}
		}()
		d.next, d.pending = from+size, append(d.pending, result)
	}
	if len(d.pending) == 0 {
		d.current = fetched{err: io.EOF}
		return
	}
	select {
	case d.current = <-d.pending[0]:
		d.pending, d.read = d.pending[1:], 0
	case <-d.ctx.Done():
		d.current = fetched{err: context.Cause(d.ctx)}
	}
}

func (d *download) Close() error {
	d.cancel()
	return nil
}

// fetchRange retries only a body that broke: the bucket has already retried its request.
func fetchRange(ctx context.Context, b Bucket, ref Ref, buffer []byte, from, size int64) ([]byte, error) {
	for fruitless := 0; ctx.Err() == nil; {
		had := int64(len(buffer))
		body, err := b.Get(ctx, ref, from+had, size-had)
		if err != nil {
			return nil, err
		}
		buffer, err = fill(buffer, body, size)
		_ = body.Close() // the bytes that were read stand or fall by their hash
		switch {
		case int64(len(buffer)) == size:
			return buffer, nil
		case errors.Is(err, fsys.ErrSilent):
			return nil, err
		case err == nil:
			return nil, fmt.Errorf("%w: %s", ErrShort, ref.Key)
		case int64(len(buffer)) > had:
			fruitless = 0
		case fruitless == requestAttempts:
			return nil, fmt.Errorf("downloading %s: %w", ref.Key, err)
		default:
			fruitless++
			select {
			case <-ctx.Done():
			case <-time.After(backoff(fruitless)):
			}
		}
	}
	return nil, context.Cause(ctx)
}
