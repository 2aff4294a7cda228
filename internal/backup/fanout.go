package backup

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

var errAllFailed = errors.New("every destination failed")

// stream is an upload in progress.
type stream struct {
	*effort
	pipe *io.PipeWriter
}

func startStream(ctx context.Context, t *target, estimate func() int64) stream {
	body, pipe := io.Pipe()
	t.written = true
	e := begin(ctx, t, func(ctx context.Context, own *replica.Replica, _ spec.Destination, _ io.Writer) error {
		defer body.Close()
		return own.Upload(ctx, body, estimate)
	})
	context.AfterFunc(e.ctx, func() { pipe.CloseWithError(context.Cause(e.ctx)) })
	return stream{e, pipe}
}

// fanOut writes the same bytes to each stream that still takes them.
type fanOut struct {
	open     []stream
	patience func() time.Duration
}

func (f *fanOut) Write(p []byte) (int, error) {
	for i := 0; i < len(f.open); {
		if f.writeTo(f.open[i], p) == nil {
			i++
		} else {
			f.open = slices.Delete(f.open, i, i+1)
		}
	}
	if len(f.open) == 0 {
		return 0, errAllFailed
	}
	return len(p), nil
}

func (f *fanOut) writeTo(s stream, p []byte) error {
	if len(f.open) > 1 {
		defer time.AfterFunc(f.patience(), func() { s.cancel(errStalled) }).Stop()
	}
	_, err := s.pipe.Write(p)
	return err
}

// upload streams what produce writes to every destination. If produce fails, every upload is aborted.
func (r *run) upload(ctx context.Context, estimate func() int64, produce func(io.Writer) error) error {
	estimate = sync.OnceValue(estimate)
	var efforts []*effort
	out := &fanOut{patience: r.patience}
	for _, t := range r.working() {
		s := startStream(ctx, t, estimate)
		efforts, out.open = append(efforts, s.effort), append(out.open, s)
	}
	if len(efforts) == 0 {
		return r.failures()
	}
	produceErr := produce(out)
	for _, s := range out.open {
		if produceErr != nil {
			s.cancel(produceErr)
		} else {
			s.pipe.Close()
		}
	}
	err := r.await(efforts)
	if produceErr != nil && len(out.open) > 0 {
		return produceErr
	}
	return err
}
