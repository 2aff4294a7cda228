package change

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// BackUp has a backup made ahead of a change, and fails unless it can be relied
// on: complete on every destination, and not suspect. It gives up when its
// runner has had no daemon for the length of patience.
func BackUp(ctx context.Context, w store.Workspace, schedule, actor string, patience time.Duration, onProgress func(queue.Progress)) (queue.Run, error) {
	set, err := declared.Load(ctx, w)
	if err != nil {
		return queue.Run{}, err
	}
	job, err := set.Job(schedule)
	if err != nil {
		return queue.Run{}, err
	}
	request, err := queue.Submit(ctx, w, queue.Request{Kind: queue.Backup, Schedule: schedule, Runner: job.Source.Runner, Actor: actor})
	if err != nil {
		return queue.Run{}, err
	}
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(awaitAbsence(ctx, w, request.Runner, patience)) }()

	run, err := queue.Follow(ctx, w, request.ID, onProgress)
	if err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		// Left in the queue, it would later pass for a backup from before the change.
		return run, errors.Join(fmt.Errorf("%w; run %s is cancelled", err, request.ID), queue.Cancel(context.WithoutCancel(ctx), w, request.ID, actor))
	}
	if run.Status == queue.Succeeded && run.Suspect != "" {
		return run, fmt.Errorf("backup %s is suspect: %s; if that is as it should be, run: agecask accept %[1]s", run.Artifact, run.Suspect)
	}
	return run, run.Err()
}

func awaitAbsence(ctx context.Context, w store.Workspace, runner string, patience time.Duration) error {
	for seen := time.Now(); queue.Pause(ctx, time.Second) == nil; {
		if daemons, err := queue.Daemons(ctx, w, runner); err != nil || len(daemons) > 0 {
			seen = time.Now()
		} else if time.Since(seen) >= patience {
			return fmt.Errorf("runner %q has had no daemon for %s", runner, patience)
		}
	}
	return context.Cause(ctx)
}
