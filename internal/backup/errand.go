package backup

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// Idle runs wait while the caller's worker does other things. It ends
// the wait with queue.ErrInterrupted as soon as the daemon begins to stop.
type Idle func(ctx context.Context, wait func(context.Context) error) error

// ErrSuspended leaves a run in its slot, and its server at work, for the next process to Recover.
var ErrSuspended = errors.New("the daemon stopped, and the next one resumes the backup")

// delegate has the server make the dump, or waits again for one that it is making.
// It completes the dump, and returns the tree of a direct one.
func (r *run) delegate(ctx context.Context, job declared.Job, server engine.Delegator, dump *engine.Dump) (tree archive.Tree, err error) {
	if len(r.working()) == 0 {
		return tree, r.failures()
	}
	delegation, t := &r.claim.Intent.Delegation, r.targets[0]
	var direct *engine.Direct
	if t.Direct {
		t.written, direct = true, &engine.Direct{Folder: t.Tree(), Location: t.Location}
	}
	if r.resumed {
		err = r.Errand(delegation.Errand, job.Source).Begin(ctx)
	} else {
		err = server.Order(ctx, direct)
	}
	if err != nil {
		return tree, err
	}
	var delivery engine.Delivery
	err = r.awaitServer(ctx, func(ctx context.Context) (err error) {
		delivery, err = server.Await(ctx, direct)
		return err
	})
	if err != nil {
		return tree, err
	}
	delegation.Collecting = true
	if err := r.saveIntent(ctx); err != nil {
		return tree, err
	}
	var size int64
	if direct != nil {
		tree, err = t.ListTree(ctx, delivery.Sizes)
	} else {
		for _, objectSize := range delivery.Sizes {
			size += objectSize
		}
	}
	dump.Write, dump.Estimate = delivery.Write, func() int64 { return size }
	return tree, err
}

func (r *run) awaitServer(ctx context.Context, wait func(context.Context) error) error {
	_ = queue.Progress{Phase: "waiting for the server"}.Publish(ctx, r.Workspace, r.claim.Run) // only for show
	return r.idle(ctx, wait)
}

// endErrand comes before a failed run's keys are removed, since the server may be writing them.
func (r *run) endErrand(ctx context.Context, failure error) {
	id := r.claim.Intent.Delegation.Errand
	if id == "" {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if errors.Is(failure, queue.ErrLeaseLost) {
		// The errand is the successor's. If that has cleared it before it was ordered here, upkeep must hear of it again.
		if r.source.Name != "" {
			_ = r.Errand(id, r.source).End(ctx, false) // there is no run left to tell
		}
		return
	}
	record, err := queue.LoadErrand(ctx, r.Workspace, r.claim.Run.Runner, id)
	switch {
	case errors.Is(err, store.ErrNotFound): // it never began, or has been cleared
	case err != nil && r.source.Name == "":
		r.notes.Add("plaintext may remain in staging, as the record of it cannot be read: %v", err)
	case err != nil:
		r.ClearErrand(ctx, queue.Errand{ID: id, Runner: r.Name(), Since: r.claim.Run.StartedAt, Source: r.source}, &r.notes)
	default:
		r.ClearErrand(ctx, record, &r.notes)
	}
}

// resumable returns the job of a run whose server may have gone on, or why it cannot be resumed.
func (r *run) resumable(set declared.Set) (declared.Job, error) {
	intent := r.claim.Intent
	job, err := set.Job(r.claim.Run.Schedule)
	switch {
	case err != nil:
		return job, err
	case job.Series() != intent.Entry.Series || job.SourceRevision != intent.Delegation.SourceRevision:
		return job, errors.New("its source has changed since")
	case job.Source.IsDirect() && intent.Entry.CopyAt(job.Destinations[0].Location()) == nil:
		return job, errors.New("its destination has changed since")
	case job.Source.IsDirect() && intent.Delegation.Collecting:
		return job, errors.New("it was being signed")
	}
	return job, nil
}

func unresumable(why error) error {
	return fmt.Errorf("%w, and it cannot be resumed: %w", errCutShort, why)
}

// resume takes up a run that has no complete copy. What was being uploaded is removed and the
// backup gets another id, so that a process which was only frozen can never write over it.
func (r *run) resume(ctx context.Context, set declared.Set) error {
	job, err := r.resumable(set)
	if err != nil {
		return r.conclude(ctx, unresumable(err), nil)
	}
	if intent := &r.claim.Intent; intent.Delegation.Collecting {
		intent.Entry.Sidecar, intent.Entry.Signature = "", ""
		if err := r.saveIntent(ctx); err != nil {
			return err
		}
		if err := r.eachWritten(func(t *target) error { return upkeep.Abandon(ctx, r.Process, t.Replica, &r.notes) }); err != nil {
			return err
		}
		r.claim.Run.Artifact = store.NewID(r.claim.Run.StartedAt)
	}
	r.notes.Add("the daemon stopped during the run, and the backup was resumed")
	r.Log.Info("backup resumed", "run", r.claim.Run.ID, "schedule", job.Schedule.Name)
	r.resumed, r.former, r.targets = true, r.targets, nil
	return r.perform(ctx, set, job)
}
