package backup

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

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
