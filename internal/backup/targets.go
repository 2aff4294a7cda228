package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	// stallLimit, plus a tenth of the time so far, is how long one destination may keep the others waiting.
	stallLimit = 30 * time.Second
	// abortPatience is how long a cancelled upload gets to clean up after itself.
	abortPatience = 10 * time.Second
)

var errStalled = errors.New("it stalled, and was dropped so that the other destinations could go on")

// target is one destination of a run. After its first failure it is left alone.
type target struct {
	*replica.Replica
	destination spec.Destination
	// written is set once anything of this run may lie in the destination.
	written bool
	err     error
}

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

func (r *run) patience() time.Duration { return stallLimit + time.Since(r.started)/10 }

// step is work on one copy. If it may take long, it shows that it is alive by writing to progress.
type step func(ctx context.Context, own *replica.Replica, d spec.Destination, progress io.Writer) error

// effort is a step in progress. It has a replica of its own, since a stalled one is left behind.
type effort struct {
	target   *target
	ctx      context.Context
	cancel   context.CancelCauseFunc
	progress pulse
	done     chan outcome
}

type outcome struct {
	stored catalog.Copy
	err    error
}

// pulse tells that something was written, and never blocks.
type pulse chan struct{}

func (p pulse) Write(data []byte) (int, error) {
	select {
	case p <- struct{}{}:
	default:
	}
	return len(data), nil
}

func begin(ctx context.Context, t *target, work step) *effort {
	e := &effort{target: t, progress: make(pulse, 1), done: make(chan outcome, 1)}
	e.ctx, e.cancel = context.WithCancelCause(ctx)
	own := *t.Replica
	go func() {
		err := work(e.ctx, &own, t.destination, e.progress)
		e.done <- outcome{own.Copy, err}
	}()
	return e
}

// wait gives an effort all the time it takes, until another destination is waiting for it.
func (e *effort) wait(anotherIsDone <-chan struct{}, patience func() time.Duration) outcome {
	var stalled, abandoned <-chan time.Time
	for ended := e.ctx.Done(); ; {
		select {
		case o := <-e.done:
			if o.err != nil && e.ctx.Err() != nil {
				o.err = context.Cause(e.ctx)
			}
			return o
		case <-anotherIsDone:
			anotherIsDone, stalled = nil, time.After(patience())
		case <-e.progress:
			if stalled != nil {
				stalled = time.After(patience())
			}
		case <-stalled:
			e.cancel(errStalled)
		case <-ended:
			ended, abandoned = nil, time.After(abortPatience)
		case <-abandoned:
			return outcome{e.target.Copy, context.Cause(e.ctx)}
		}
	}
}

// await gives each target its effort's outcome, and fails only if none is left working.
func (r *run) await(efforts []*effort) error {
	oneIsDone := make(chan struct{})
	announce := sync.OnceFunc(func() { close(oneIsDone) })
	var wg sync.WaitGroup
	for _, e := range efforts {
		wg.Go(func() {
			defer e.cancel(nil)
			o := e.wait(oneIsDone, r.patience)
			if e.target.Copy, e.target.err = o.stored, o.err; o.err == nil {
				announce()
			}
		})
	}
	wg.Wait()
	if len(r.working()) == 0 {
		return r.failures()
	}
	return nil
}

// each takes one step on all working destinations at once.
func (r *run) each(ctx context.Context, work step) error {
	var efforts []*effort
	for _, t := range r.working() {
		efforts = append(efforts, begin(ctx, t, work))
	}
	return r.await(efforts)
}
