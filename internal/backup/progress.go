package backup

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// progressInterval is also the delay of the first record, so a short run writes none.
const progressInterval = time.Second

// meter counts a run's bytes before compression.
type meter struct {
	done, estimate atomic.Int64
	verifying      atomic.Bool
}

func (m *meter) add(bytes int) { m.done.Add(int64(bytes)) }

func (m *meter) reading() queue.Progress {
	if m.verifying.Load() {
		return queue.Progress{Phase: "verifying"}
	}
	p := queue.Progress{Phase: "backing up", Done: m.done.Load(), Total: m.estimate.Load()}
	if p.Total > 0 {
		p.Total = max(p.Total, p.Done)
	}
	return p
}

// publishProgress keeps the meter's reading in the store until stop is called. Failing to do so fails nothing.
func (r *run) publishProgress(ctx context.Context, guess func() int64) (_ *meter, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	m, run := &meter{}, r.claim.Run
	estimating := time.AfterFunc(progressInterval/2, func() { m.estimate.Store(r.expectedSize(ctx, run.Schedule, guess)) })
	var publishing sync.WaitGroup
	publishing.Go(func() {
		var published queue.Progress
		for queue.Pause(ctx, progressInterval) == nil {
			if now := m.reading(); now != published && now.Publish(ctx, r.Workspace, run) == nil {
				published = now
			}
		}
	})
	return m, func() { estimating.Stop(); cancel(); publishing.Wait() }
}

// expectedSize prefers the last backup to the engine's guess, which is rougher and may mean a second walk of a tree.
func (r *run) expectedSize(ctx context.Context, schedule string, guess func() int64) int64 {
	if artifacts, err := catalog.Open(ctx, r.Workspace); err == nil {
		for last, err := range artifacts.All(ctx, spec.Selector{Schedule: schedule}) {
			if err == nil && last.Counts() {
				return last.Facts.DataSize
			}
			break
		}
	}
	return guess()
}
