package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	// stallLimit, plus a tenth of the time so far, is how long one destination may keep the others waiting.
	stallLimit = 30 * time.Second
	// abortPatience is how long a cancelled upload gets to clean up after itself.
	abortPatience = 10 * time.Second
)

var (
	errStalled   = errors.New("it stalled, and was dropped so that the other destinations could go on")
	errAllFailed = errors.New("every destination failed")
)

func (r *run) working() []*target {
	return slices.DeleteFunc(slices.Clone(r.targets), func(t *target) bool { return t.err != nil })
}

// failures joins the errors of the destinations that have failed.
func (r *run) failures() error {
	var errs []error
	for _, t := range r.targets {
		if t.err != nil {
			errs = append(errs, fmt.Errorf("destination %q: %w", t.destination.Name, t.err))
		}
	}
	return errors.Join(errs...)
}

// each takes one step on all working destinations at once, and fails only if none is left.
func (r *run) each(step func(*target) error) error {
	var wg sync.WaitGroup
	for _, t := range r.working() {
		wg.Go(func() { t.err = step(t) })
	}
	wg.Wait()
	if len(r.working()) == 0 {
		return r.failures()
	}
	return nil
}

// stream is an upload in progress. It works on a copy of its replica, since a stalled one is left behind.
type stream struct {
	*target
	pipe   *io.PipeWriter
	ctx    context.Context
	cancel context.CancelCauseFunc
	done   chan uploaded
}

type uploaded struct {
	version string
	err     error
}

func startStream(ctx context.Context, t *target, estimate func() int64) *stream {
	body, pipe := io.Pipe()
	s := &stream{target: t, pipe: pipe, done: make(chan uploaded, 1)}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(s.ctx, func() { pipe.CloseWithError(context.Cause(s.ctx)) })
	t.written = true
	private := *t.Replica
	go func() {
		err := private.Upload(s.ctx, body, estimate)
		s.done <- uploaded{private.Versions.Object, err}
		body.Close()
	}()
	return s
}

func (s *stream) wait() {
	defer s.cancel(nil)
	var result uploaded
	select {
	case result = <-s.done:
	case <-s.ctx.Done():
		select {
		case result = <-s.done:
		case <-time.After(abortPatience):
			result.err = context.Cause(s.ctx)
		}
	}
	if s.Versions.Object, s.err = result.version, result.err; s.err != nil && s.ctx.Err() != nil {
		s.err = context.Cause(s.ctx)
	}
}

// fanOut writes the same bytes to each stream that still takes them.
type fanOut struct {
	open    []*stream
	started time.Time
}

func (f *fanOut) patience() time.Duration { return stallLimit + time.Since(f.started)/10 }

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

func (f *fanOut) writeTo(s *stream, p []byte) error {
	if len(f.open) > 1 {
		defer time.AfterFunc(f.patience(), func() { s.cancel(errStalled) }).Stop()
	}
	_, err := s.pipe.Write(p)
	return err
}

// upload streams what produce writes to every destination. If produce fails, every upload is aborted.
func (r *run) upload(ctx context.Context, estimate func() int64, produce func(io.Writer) error) error {
	estimate = sync.OnceValue(estimate)
	streams := map[*target]*stream{}
	out := &fanOut{started: time.Now()}
	for _, t := range r.working() {
		streams[t] = startStream(ctx, t, estimate)
		out.open = append(out.open, streams[t])
	}
	if len(streams) == 0 {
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
	var hurry sync.Once
	var deadline *time.Timer
	err := r.each(func(t *target) error {
		if streams[t].wait(); t.err == nil {
			hurry.Do(func() {
				deadline = time.AfterFunc(out.patience(), func() {
					for _, s := range streams {
						s.cancel(errStalled)
					}
				})
			})
		}
		return t.err
	})
	if deadline != nil {
		deadline.Stop()
	}
	if produceErr != nil && len(out.open) > 0 {
		return produceErr
	}
	return err
}

// limitedWriter holds a run to its schedule's bandwidth_limit and max_size.
type limitedWriter struct {
	ctx              context.Context
	dst              io.Writer
	pace             *rate.Limiter
	written, maxSize int64
}

func limited(ctx context.Context, dst io.Writer, s spec.Schedule) io.Writer {
	w := &limitedWriter{ctx: ctx, dst: dst, maxSize: s.MaxSize.Or(0)}
	if perSecond := s.BandwidthLimit.Or(0); perSecond > 0 {
		w.pace = rate.NewLimiter(rate.Limit(perSecond), int(min(max(perSecond/10, 1), 1<<30)))
	}
	return w
}

func (w *limitedWriter) Write(p []byte) (int, error) {
	if w.written += int64(len(p)); w.maxSize > 0 && w.written > w.maxSize {
		return 0, fmt.Errorf("the backup is larger than its max_size of %s", humanize.IBytes(uint64(w.maxSize)))
	}
	for left := len(p); w.pace != nil && left > 0; left -= w.pace.Burst() {
		if err := queue.Pause(w.ctx, w.pace.ReserveN(time.Now(), min(left, w.pace.Burst())).Delay()); err != nil {
			return 0, err
		}
	}
	return w.dst.Write(p)
}
