package daemon

import (
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/backup"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/drill"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// makeBackup is a schedule's own backup, or a requested one.
type makeBackup struct {
	job     declared.Job
	request queue.Request
}

func (t makeBackup) label() label {
	return label{
		subject: subject{slotSubject, t.job.Schedule.Name}, attempt: "backup " + t.request.ID,
		pool: backupPool, server: t.job.Source.Settings().Server(), ownBackoff: true,
	}
}

func (t makeBackup) perform(p *performer) error {
	name, request := t.job.Schedule.Name, t.request
	if request.ID == "" {
		request = queue.Request{Kind: queue.Backup, Actor: "schedule " + name, Schedule: name}
	}
	claim, err := p.begin(name, request, t.job.Record.Created().Revision, t.job.Generation, func(slot queue.Slot) time.Time { return p.clock.due(t.job, slot) })
	if err != nil {
		return err
	}
	p.Log.Info("backup started", "run", claim.Run.ID, "schedule", name)
	if err := backup.Run(p.ctx, p.Process, p.set, t.job, claim, p.idle); err != nil {
		return err
	}
	return p.report(claim.Run)
}

// skipSchedule is a schedule that is due and cannot run.
type skipSchedule struct {
	name   string
	reason error
}

func (t skipSchedule) label() label {
	return label{subject: subject{slotSubject, t.name}, attempt: t.reason.Error(), pool: chorePool}
}

func (t skipSchedule) perform(*performer) error {
	return fmt.Errorf("schedule %q is due, and is skipped: %w", t.name, t.reason)
}

// recoverRun ends the run of a process that is gone, or one whose result this process could not store.
type recoverRun struct {
	slot   string
	active queue.Active
	// server is set for a backup that a server has gone on with.
	server string
}

func (t recoverRun) label() label {
	l := label{subject: subject{slotSubject, t.slot}, attempt: "recover " + t.active.Run.ID, pool: chorePool, server: t.server}
	if t.server != "" {
		l.pool = backupPool
	}
	return l
}

func (t recoverRun) perform(p *performer) error {
	claim, err := queue.TakeOver(p.ctx, p.Workspace, t.slot, p.Lease.Process, t.active)
	if err != nil {
		return err
	}
	if claim.Run.Kind == queue.Upkeep {
		return claim.Drop(p.ctx)
	}
	if claim.Run.Manual && !claim.Run.Ended() {
		// Its process may have died just before it would have seen that the request has its result.
		stored, err := queue.FindRun(p.ctx, p.Workspace, claim.Run.ID)
		if err == nil && stored.Ended() {
			return claim.Drop(p.ctx)
		}
	}
	if claim.Run.Kind == queue.Drill {
		err = drill.Recover(p.ctx, p.Process, p.set, claim)
	} else {
		err = backup.Recover(p.ctx, p.Process, p.set, claim, p.idle)
	}
	if err != nil {
		return err
	}
	if t.active.Intent.Delegation.Errand != "" && claim.Run.Status == queue.Failed { // it was resumed, and failed here
		return p.report(claim.Run)
	}
	_ = p.report(claim.Run) // the recovery has succeeded, whatever became of the run
	return nil
}
