package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// conclude commits a backup that has a complete copy, or else removes all that
// the run wrote, and records the result. Copies that failed are left to upkeep.
func (r *run) conclude(ctx context.Context, failure error, afterSuccess func()) (err error) {
	r.endErrand(ctx, failure)
	result, hookFailure := &r.claim.Run, r.after(ctx, failure)
	switch {
	case errors.Is(failure, queue.ErrLeaseLost):
		err = failure
	case failure != nil:
		failure = errors.Join(failure, hookFailure)
		err = r.abandon(ctx, failure)
	default:
		if err = r.commit(ctx); err == nil && result.Suspect == "" {
			afterSuccess()
		}
		if failure = errors.Join(r.failures(), hookFailure); failure != nil {
			result.Status = queue.Partial
		}
	}
	if errors.Is(err, queue.ErrLeaseLost) {
		// Whoever took over may have completed the backup, or cleaned up before all this was written.
		return errors.Join(err, r.eachWritten(func(t *target) error { return upkeep.AbandonLater(ctx, r.Process, t.Replica) }))
	}
	if err != nil {
		return err
	}
	result.End(failure)
	result.Notes = r.notes.List()
	return runner.Persist(ctx, r.claim.Finish)
}

// abandon first takes the sidecar out of the intent, so that no one completes what is being removed.
func (r *run) abandon(ctx context.Context, failure error) error {
	result := &r.claim.Run
	result.Artifact = ""
	if entry := &r.claim.Intent.Entry; entry.Sidecar != "" {
		entry.Sidecar, entry.Signature = "", ""
		if err := runner.Persist(ctx, r.claim.Save); err != nil {
			return err
		}
	}
	r.Record(ctx, audit.Event{Type: audit.BackupFailed, Actor: result.Actor, Schedule: result.Schedule, Detail: failure.Error()})
	return r.eachWritten(func(t *target) error { return upkeep.Abandon(ctx, r.Process, t.Replica, &r.notes) })
}

func (r *run) eachWritten(do func(*target) error) error {
	for _, t := range r.targets {
		if t.written {
			if err := do(t); err != nil {
				return err
			}
		}
	}
	return nil
}

// commit may be repeated, by this process or by one that takes over.
func (r *run) commit(ctx context.Context) error {
	if err := r.saveIntent(ctx); err != nil {
		return err
	}
	entry, result := r.claim.Intent.Entry, &r.claim.Run
	sidecar, err := archive.ParseSidecar([]byte(entry.Sidecar))
	if err != nil {
		return err
	}
	signer, err := keys.SignedBy(keys.SidecarNamespace, []byte(entry.Sidecar), entry.Signature)
	if err != nil {
		return err
	}
	event := audit.Event{Type: audit.BackupCompleted, Actor: result.Actor, Artifact: entry.ID, Schedule: sidecar.Schedule, Backup: audit.BackupOf(sidecar, entry.Sidecar, signer)}
	err = runner.Persist(ctx, func(ctx context.Context) error {
		err := r.Trail.Append(ctx, event)
		if err == nil { // behind the fence, since a successor's entry may have been pruned by now
			err = queue.Fence(r.claim.Held).Do(ctx, func(ctx context.Context) error { return catalog.Add(ctx, r.Workspace, entry) })
		}
		if errors.Is(err, store.ErrConflict) {
			return nil
		}
		return err
	})
	if result.Size, result.Suspect = sidecar.StoredSize(), entry.Suspect; err == nil && entry.Suspect != "" {
		r.Record(ctx, audit.Event{Type: audit.BackupSuspect, Actor: result.Actor, Artifact: entry.ID, Schedule: sidecar.Schedule, Detail: entry.Suspect})
	}
	return err
}

var errCutShort = fmt.Errorf("%w, before the backup was complete", queue.ErrInterrupted)

// Recover ends the run of a process that died. If a sidecar that matches its
// intent is in place, the backup is completed. One that a server was making is
// resumed; otherwise the intent's keys are removed.
func Recover(ctx context.Context, p *runner.Process, set declared.Set, claim *queue.Claim, idle Idle) error {
	if claim.Run.Ended() {
		return runner.Persist(ctx, claim.Finish)
	}
	r := &run{Process: p, claim: claim, idle: idle}
	intent := claim.Intent
	for _, stored := range intent.Entry.Copies {
		t := &target{Replica: &replica.Replica{Copy: stored, Stem: intent.Stem}, written: true}
		var declaredNow bool
		if t.destination, declaredNow = declared.DestinationAt(set.Destinations, stored.Destination, stored.Location); declaredNow {
			t.Bucket, t.err = p.Bucket(ctx, t.destination)
		} else {
			t.destination.Name, t.err = stored.Destination, errors.New("it is no longer declared")
		}
		switch {
		case stored.Status == catalog.Good:
			t.err = nil
		case t.err == nil && intent.Entry.Sidecar != "" && stored.Reason == "":
			t.err = t.Confirm(ctx, intent.Entry, t.destination.Readable())
		default:
			t.err = cmp.Or(t.err, queue.ErrInterrupted)
		}
		r.targets = append(r.targets, t)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if !slices.ContainsFunc(r.targets, func(t *target) bool { return t.err == nil }) {
		if intent.Delegation.Errand != "" {
			return r.resume(ctx, set)
		}
		return r.conclude(ctx, errCutShort, nil)
	}
	r.notes.Add("the daemon stopped during the run, after the backup was complete")
	return r.conclude(ctx, nil, func() {})
}
