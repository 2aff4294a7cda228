package queue

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Progress is how far running work is, in bytes. Total may be an estimate, and is zero when there is none.
type Progress struct {
	Phase string `json:"phase"`
	Done  int64  `json:"done"`
	Total int64  `json:"total"`
}

// progressRecord lies beside a schedule's slot, so that writing it never competes with a claim.
type progressRecord struct {
	Run string `json:"run"`
	Progress
}

func progressKey(w store.Workspace, r Run) store.Key { return w.Runner("progress").Child(r.Schedule) }

// Publish stores the progress of a running backup.
func (p Progress) Publish(ctx context.Context, w store.Workspace, r Run) error {
	return store.Save(ctx, w, progressKey(w, r), progressRecord{r.ID, p}, store.Any)
}

// ProgressOf returns how far a run is, with one read at most. Where nothing is published, the phase is the run's status.
func ProgressOf(ctx context.Context, w store.Workspace, r Run) (Progress, error) {
	unpublished := Progress{Phase: string(r.Status)}
	if r.Kind != Backup || r.Status != Running {
		return unpublished, nil
	}
	record, _, err := store.LoadOrZero[progressRecord](ctx, w, progressKey(w, r))
	if errors.Is(err, store.ErrBadRecord) || err == nil && record.Run != r.ID {
		return unpublished, nil
	}
	return record.Progress, err
}

// Follow is Await that also reports each change of the run's progress.
func Follow(ctx context.Context, w store.Workspace, id string, onChange func(Progress)) (Run, error) {
	var last Progress
	for since := time.Now(); ; {
		run, err := FindRun(ctx, w, id)
		if err != nil || run.Ended() {
			return run, err
		}
		progress, err := ProgressOf(ctx, w, run)
		if err != nil {
			return run, err
		}
		if progress != last {
			onChange(progress)
		}
		last = progress
		if err := Pace(ctx, since); err != nil {
			return run, err
		}
	}
}
