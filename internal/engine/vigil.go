package engine

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// missesInARow keeps a server's short absence from ending a session that has outlived it.
const missesInARow = 3

// Vigil ends a tool that would wait for a server which has vanished. Neither sign is enough
// alone: a long statement is silent, and a server that takes no new connections may serve the old.
type Vigil struct {
	Interval time.Duration
	// Missing is called after each Interval in which the tool has neither read nor printed.
	// It returns why the server seems to be gone, or nil.
	Missing func(context.Context) error
	// OutputOnly is for a tool whose input is padded, as a pipe takes that also when the tool is stuck.
	OutputOnly bool

	moved atomic.Bool
}

// keep returns the reason to end the tool, or that of ctx.
func (v *Vigil) keep(ctx context.Context) error {
	for misses := 0; ; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(v.Interval):
		}
		var reason error
		if !v.moved.Swap(false) {
			reason = v.Missing(ctx)
		}
		if misses++; reason == nil || v.moved.Load() {
			misses = 0
		}
		if misses == missesInARow {
			return reason
		}
	}
}

// watch has reads of r count as the tool's signs of life.
func (v *Vigil) watch(r io.Reader) io.Reader {
	if v == nil || r == nil {
		return r
	}
	return watched{r, &v.moved}
}

type watched struct {
	source io.Reader
	moved  *atomic.Bool
}

func (w watched) Read(p []byte) (int, error) {
	n, err := w.source.Read(p)
	if n > 0 {
		w.moved.Store(true)
	}
	return n, err
}
