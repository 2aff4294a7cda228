package daemon

import (
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// serveRequest is any request but a backup or a drill. If its process dies, another does it again.
type serveRequest struct{ request queue.Request }

func (t serveRequest) label() label {
	if t.request.Kind == queue.Verify { // it may take hours, for which no hold should wait
		return label{subject: subject{probeSubject, t.request.Artifact}, attempt: t.request.ID, pool: probePool}
	}
	return label{subject: subject{requestSubject, t.request.Artifact + t.request.Schedule}, attempt: t.request.ID, pool: chorePool}
}

func (t serveRequest) perform(p *performer) error {
	run := queue.Start(t.request)
	run.Process = p.Lease.Process
	if err := run.Begin(p.ctx, p.Workspace); err != nil {
		return err
	}
	ctx, stop := queue.WatchCancel(p.ctx, p.Workspace, run.ID, run.Actor)
	defer stop()
	var notes queue.Notes
	err := context.Cause(ctx)
	if err == nil {
		err = p.serve(ctx, t.request, run.Fence(p.Workspace), &notes)
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, queue.ErrLeaseLost) { // the result is its successor's to give
		return queue.ErrTaken
	}
	run.End(err)
	run.Notes = notes.List()
	return p.finish(run)
}

func (p *performer) finish(run queue.Run) error {
	if err := runner.Persist(p.ctx, func(ctx context.Context) error { return run.Save(ctx, p.Workspace) }); err != nil {
		return err
	}
	return p.report(run)
}

func (p *performer) serve(ctx context.Context, r queue.Request, fence queue.Fence, notes *queue.Notes) error {
	switch r.Kind {
	case queue.Prune:
		job, err := p.set.Job(r.Schedule)
		if err != nil {
			return err
		}
		return upkeep.Prune(ctx, p.Process, job, r.Actor, fence, notes)
	case queue.Delete:
		return upkeep.Delete(ctx, p.Process, r.Artifact, r.Actor, fence, notes)
	case queue.Hold:
		return upkeep.Hold(ctx, p.Process, r.Artifact, catalog.Hold{Reason: r.Reason, Actor: r.Actor})
	case queue.Release:
		return upkeep.Release(ctx, p.Process, r.Artifact, "", r.Actor)
	case queue.Accept:
		return upkeep.Accept(ctx, p.Process, r.Artifact, r.Actor)
	case queue.Verify:
		return upkeep.Verify(ctx, p.Process, p.set, r.Artifact, notes)
	case queue.Check:
		if r.Destination != "" {
			return upkeep.Test(ctx, p.Process, r.Destination, notes)
		}
		var err error
		for _, result := range upkeep.ProberOf(p.Process, p.set).ProbeAll(ctx) {
			err = errors.Join(err, result.Publish(ctx, p.Workspace))
		}
		return err
	}
	return fmt.Errorf("this release cannot serve a request of the kind %q", r.Kind)
}

// refuseRequest ends a request that has not begun: a cancelled one, or a backup or drill that cannot run.
type refuseRequest struct{ request queue.Request }

func (t refuseRequest) label() label {
	return label{subject: subject{refusalSubject, t.request.ID}, pool: refusalPool}
}

func (t refuseRequest) perform(p *performer) error {
	run := queue.Start(t.request)
	if err := t.end(p, &run); err != nil {
		return err
	}
	if err := run.Begin(p.ctx, p.Workspace); err != nil {
		return err
	}
	return p.finish(run)
}

// end gives the run its reason from the store as it is now: a request may be newer than the view.
func (t refuseRequest) end(p *performer, run *queue.Run) error {
	cancelled, err := queue.Cancellation(p.ctx, p.Workspace, run.ID)
	if err == nil {
		run.End(cancelled)
	}
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	set, err := p.DeclarationsNow(p.ctx)
	if err != nil {
		return err
	}
	job, blocked := set.Job(run.Schedule)
	source := job.Source
	if run.Kind == queue.Drill {
		job, err := set.DrillJob(run.Drill)
		source, blocked = job.Target, err
	}
	switch {
	case run.Kind != queue.Backup && run.Kind != queue.Drill, blocked == nil && source.Runner == p.Name():
		return queue.ErrTaken
	case blocked != nil:
		run.End(blocked)
	default:
		run.End(fmt.Errorf("the source %q has moved to another runner; ask again", source.Name))
	}
	return nil
}
