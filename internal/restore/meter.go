package restore

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

const progressInterval = 250 * time.Millisecond

// meter reports the bytes that pass, and stops them when the restore is cancelled.
type meter struct {
	ctx      context.Context
	progress queue.Progress
	report   func(queue.Progress)
	reported time.Time
	mu       sync.Mutex
}

func (s Stored) meter(ctx context.Context, phase string) *meter {
	return &meter{ctx: ctx, progress: queue.Progress{Phase: phase, Total: s.Sidecar.Size}, report: s.OnProgress}
}

func (m *meter) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Done = min(m.progress.Done+int64(len(p)), m.progress.Total) // age reads the ends twice
	if time.Since(m.reported) >= progressInterval {
		m.report(m.progress)
		m.reported = time.Now()
	}
	return len(p), context.Cause(m.ctx)
}

type meteredFile struct {
	file  *os.File
	meter *meter
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if _, stopped := f.meter.Write(p[:n]); stopped != nil {
		return 0, stopped
	}
	return n, err
}
