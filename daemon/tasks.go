package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/backup"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// performer is what a task works with.
type performer struct {
	*runner.Process
	ctx context.Context
	set declared.Set
	// isDue decides again, from a slot as it is now, whether a schedule is due.
	isDue func(declared.Job, queue.Slot) bool
}

// reported is a failure that is in the store and the log already.
type reported struct{ error }

func (p *performer) report(run queue.Run) error {
	fields := []any{"run", run.ID}
	for _, field := range [][2]string{{"schedule", run.Schedule}, {"artifact", run.Artifact}} {
		if field[1] != "" {
			fields = append(fields, field[0], field[1])
		}
	}
	for _, note := range run.Notes {
		p.Log.Info(note, "run", run.ID)
	}
	if run.Suspect != "" {
		p.Log.Error("the backup is suspect, and pruning is stopped", append(fields, "reason", run.Suspect)...)
	}
	message := fmt.Sprintf("%s %s", run.Kind, run.Status)
	if run.Status != queue.Succeeded {
		p.Log.Error(message, append(fields, "error", run.Error)...)
		return reported{run.Err()}
	}
	if run.Kind == queue.Backup {
		fields = append(fields, "bytes", run.Size, "took", run.FinishedAt.Sub(run.StartedAt).Round(time.Millisecond))
	}
	if run.Kind != queue.Upkeep {
		p.Log.Info(message, fields...)
	}
	return nil
}

// makeBackup is a schedule's own backup, or a requested one.
type makeBackup struct {
	job     declared.Job
	request queue.Request
}

func (t makeBackup) label() label {
	return label{subject{slotSubject, t.job.Schedule.Name}, "backup " + t.request.ID, backupPool, t.job.Source.Settings().Server()}
}

func (t makeBackup) perform(p *performer) error {
	name, request := t.job.Schedule.Name, t.request
	if request.ID == "" {
		request = queue.Request{Kind: queue.Backup, Actor: "schedule " + name, Schedule: name}
	}
	request.Runner = p.Name()
	run := queue.Start(request)
	claim, err := queue.Take(p.ctx, p.Workspace, name, p.Lease.Process, run, func(slot *queue.Slot) bool {
		if *slot = slot.For(t.job.Record.Created().Revision); run.Manual {
			return true
		}
		due := p.isDue(t.job, *slot)
		slot.Generation = t.job.Generation
		return due
	})
	if err != nil {
		return err
	}
	if run.Manual {
		// With the slot in hand, no one else can be between serving this request and removing it.
		if earlier, err := queue.FindRun(p.ctx, p.Workspace, run.ID); err != nil || earlier.Ended() {
			return errors.Join(cmp.Or(err, queue.ErrTaken), claim.Drop(p.ctx))
		}
	}
	p.Log.Info("backup started", "run", run.ID, "schedule", name)
	if err := backup.Run(p.ctx, p.Process, p.set, t.job, claim); err != nil {
		return err
	}
	return p.report(claim.Run)
}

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
}

func (t recoverRun) label() label {
	return label{subject: subject{slotSubject, t.slot}, attempt: "recover " + t.active.Run.ID, pool: chorePool}
}

func (t recoverRun) perform(p *performer) error {
	claim, err := queue.TakeOver(p.ctx, p.Workspace, t.slot, p.Lease.Process, t.active)
	if err != nil {
		return err
	}
	if claim.Run.Kind == queue.Upkeep {
		return claim.Drop(p.ctx)
	}
	if err := backup.Recover(p.ctx, p.Process, p.set, claim); err != nil {
		return err
	}
	_ = p.report(claim.Run) // the recovery has succeeded, whatever became of the run
	return nil
}

type serveRestore struct{ request review.Request }

func (t serveRestore) label() label {
	return label{subject: subject{restoreSubject, t.request.ID}, attempt: "serve", pool: restorePool}
}

func (t serveRestore) perform(p *performer) error {
	receipt, err := restore.Serve(p.ctx, p.Process, p.set, t.request)
	if err != nil {
		return err
	}
	if err := p.reportRestore(receipt); receipt.Status != review.Withdrawn {
		return err
	}
	return nil
}

func (p *performer) reportRestore(r review.Receipt) error {
	fields := []any{"request_id", r.ID, "artifact", r.Review.Artifact.ID, "into", r.Review.Options.Into}
	for _, note := range r.Notes {
		p.Log.Info(note, "request_id", r.ID)
	}
	if r.Status != review.Succeeded {
		p.Log.Error("restore "+string(r.Status), append(fields, "target_touched", r.Touched, "error", r.Error)...)
		return reported{r.Err()}
	}
	p.Log.Info("restore succeeded", fields...)
	return nil
}

// leaveRestore is a restore that this process cannot do. Another may.
type leaveRestore struct{ request review.Request }

func (t leaveRestore) label() label {
	return label{subject: subject{restoreSubject, t.request.ID}, attempt: "leave", pool: chorePool}
}

func (t leaveRestore) perform(p *performer) error {
	daemons, err := queue.Daemons(p.ctx, p.Workspace, p.Name())
	if err != nil || slices.ContainsFunc(daemons, func(l queue.Lease) bool { return l.Opens(t.request.Review.Artifact.Recipients) }) {
		return cmp.Or(err, queue.ErrTaken)
	}
	return fmt.Errorf("restore %q is waiting: this process has no --identity that can decrypt %s", t.request.ID, t.request.Review.Artifact.ID)
}

// closeRestore clears away a request whose restore has ended, or whose process has.
type closeRestore struct{ receipt review.Receipt }

func (t closeRestore) label() label {
	return label{subject: subject{restoreSubject, t.receipt.ID}, attempt: "close", pool: chorePool}
}

func (t closeRestore) perform(p *performer) error {
	receipt, _, err := review.Find(p.ctx, p.Workspace, t.receipt.ID)
	if err != nil {
		return err
	}
	if receipt.Ended() {
		return review.Dequeue(p.ctx, p.Workspace, receipt.ID)
	}
	if receipt, err = restore.ReportDead(p.ctx, p.Process, receipt); err == nil {
		_ = p.reportRestore(receipt) // the report has succeeded, though the restore has not
	}
	return err
}

// keepLedger brings the trail and the holds up to date with the declarations.
type keepLedger struct{ reading int }

func (t keepLedger) label() label {
	return label{subject: subject{kind: ledgerSubject}, attempt: strconv.Itoa(t.reading), pool: chorePool}
}

func (keepLedger) perform(p *performer) error {
	return errors.Join(upkeep.SyncHolds(p.ctx, p.Process, p.set), p.Trail.RecordChanges(p.ctx, p.set))
}

type probe struct{ subject queue.Probe }

func (t probe) label() label {
	return label{subject: subject{probeSubject, string(t.subject.Kind) + " " + t.subject.Name}, attempt: strconv.Itoa(t.subject.Revision), pool: probePool}
}

// errProbeFailed has the probe tried again, and fails nothing: a source may be there only to be restored to.
var errProbeFailed = errors.New("the probe failed")

func (t probe) perform(p *performer) error {
	if t.subject.Kind == spec.KindDestination { // it writes, so once for each revision is enough
		earlier, err := queue.Probes(p.ctx, p.Workspace, t.subject.Kind, t.subject.Name, t.subject.Revision)
		if err != nil || slices.ContainsFunc(earlier, func(e queue.Probe) bool { return e.Runner == p.Name() && e.Error == "" }) {
			return err
		}
	}
	result := upkeep.ProberOf(p.Process, p.set).Probe(p.ctx, t.subject)
	if p.ctx.Err() != nil {
		return nil
	}
	if err := result.Publish(p.ctx, p.Workspace); err != nil || result.Error == "" {
		return err
	}
	p.Log.Warn("probe failed", string(result.Kind), result.Name, "error", result.Error)
	return errProbeFailed
}

// keepUp mends what is unsettled and, with inspect, first looks at every copy.
type keepUp struct {
	slot    string
	inspect bool
	// unsettled makes it another attempt when there is something new to mend.
	unsettled digest.SHA256
}

func (t keepUp) label() label {
	return label{subject: subject{slotSubject, t.slot}, attempt: fmt.Sprint(t.inspect, t.unsettled), pool: chorePool}
}

func (t keepUp) perform(p *performer) error {
	run := queue.Start(queue.Request{Kind: queue.Upkeep, Actor: p.Actor(), Runner: p.Name()})
	claim, err := queue.Take(p.ctx, p.Workspace, t.slot, p.Lease.Process, run, func(*queue.Slot) bool { return true })
	if err != nil {
		return err
	}
	var notes queue.Notes
	claim.Run.End(cmp.Or(upkeep.Run(p.ctx, p.Process, p.set, t.inspect, &notes), context.Cause(p.ctx)))
	claim.Run.Notes = notes.List()
	if err := runner.Persist(p.ctx, func(ctx context.Context) error { return claim.FinishUpkeep(ctx, t.inspect) }); err != nil {
		return err
	}
	return p.report(claim.Run)
}
