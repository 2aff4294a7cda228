package backup

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

var errAllFailed = errors.New("every destination failed")

// stream is an upload in progress.
type stream struct {
	*effort
	pipe *io.PipeWriter
	// dropped is set at its first failure, perhaps by a producer that has been left behind.
	dropped *atomic.Bool
}

func startStream(ctx context.Context, t *target, estimate func() int64) stream {
	body, pipe := io.Pipe()
	t.written = true
	e := begin(ctx, t, func(ctx context.Context, own *replica.Replica, _ spec.Destination, _ io.Writer) error {
		defer body.Close()
		return own.Upload(ctx, body, estimate)
	})
	context.AfterFunc(e.ctx, func() { pipe.CloseWithError(context.Cause(e.ctx)) })
	return stream{e, pipe, &atomic.Bool{}}
}

// fanOut writes the same bytes to each stream that still takes them.
type fanOut struct {
	streams  []stream
	patience func() time.Duration
}

func (f *fanOut) Write(p []byte) (int, error) {
	for _, s := range f.streams {
		if !s.dropped.Load() && f.writeTo(s, p) != nil {
			s.dropped.Store(true)
		}
	}
	if f.open() == 0 {
		return 0, errAllFailed
	}
	return len(p), nil
}

func (f *fanOut) open() (count int) {
	for _, s := range f.streams {
		if !s.dropped.Load() {
			count++
		}
	}
	return count
}

func (f *fanOut) writeTo(s stream, p []byte) error {
	if f.open() > 1 {
		defer time.AfterFunc(f.patience(), func() { s.cancel(errStalled) }).Stop()
	}
	_, err := s.pipe.Write(p)
	return err
}

// upload streams what produce writes to every destination. If produce fails, every upload is aborted.
func (r *run) upload(ctx context.Context, estimate func() int64, produce func(io.Writer) error) error {
	estimate = sync.OnceValue(estimate)
	var efforts []*effort
	var streams []stream
	for _, t := range r.working() {
		s := startStream(ctx, t, estimate)
		efforts, streams = append(efforts, s.effort), append(streams, s)
	}
	if len(efforts) == 0 {
		return r.failures()
	}
	out := &fanOut{streams: streams, patience: r.patience}
	produceErr := produce(out)
	for _, s := range streams {
		switch {
		case s.dropped.Load():
		case produceErr != nil:
			s.cancel(produceErr)
		default:
			s.pipe.Close()
		}
	}
	someOpen := out.open() > 0
	err := r.await(efforts)
	if produceErr != nil && someOpen {
		return produceErr
	}
	return err
}
