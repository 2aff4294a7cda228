package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// serveRequest is any request but a backup that can run. None needs a claim: doing one twice does no harm.
type serveRequest struct{ request queue.Request }

func (t serveRequest) label() label {
	// Those about one artifact or schedule keep their order.
	return label{subject: subject{requestSubject, t.request.Artifact + t.request.Schedule}, attempt: t.request.ID, pool: chorePool}
}

func (t serveRequest) perform(p *performer) error {
	run, err := queue.FindRun(p.ctx, p.Workspace, t.request.ID)
	if err != nil {
		return err
	}
	if !run.Ended() {
		ctx, stop := queue.WatchCancel(p.ctx, p.Workspace, run.ID)
		defer stop()
		var notes queue.Notes
		run = queue.Start(t.request)
		if err = context.Cause(ctx); err == nil {
			err = p.serve(ctx, t.request, &notes)
		}
		run.End(err)
		run.Notes = notes.List()
	}
	if err := runner.Persist(p.ctx, func(ctx context.Context) error { return run.Save(ctx, p.Workspace) }); err != nil {
		return err
	}
	return p.report(run)
}

func (p *performer) serve(ctx context.Context, r queue.Request, notes *queue.Notes) error {
	switch r.Kind {
	case queue.Backup:
		_, err := p.set.Job(r.Schedule)
		return cmp.Or(err, fmt.Errorf("schedule %q has moved to another runner; ask again", r.Schedule))
	case queue.Prune:
		job, err := p.set.Job(r.Schedule)
		if err != nil {
			return err
		}
		return upkeep.Prune(ctx, p.Process, job, r.Actor, notes)
	case queue.Delete:
		return upkeep.Delete(ctx, p.Process, r.Artifact, r.Actor, notes)
	case queue.Hold:
		return upkeep.Hold(ctx, p.Process, r.Artifact, catalog.Hold{Reason: r.Reason, Actor: r.Actor})
	case queue.Release:
		return upkeep.Release(ctx, p.Process, r.Artifact, "", r.Actor)
	case queue.Accept:
		return upkeep.Accept(ctx, p.Process, r.Artifact, r.Actor)
	case queue.Check:
		var err error
		for _, result := range upkeep.ProberOf(p.Process, p.set).ProbeAll(ctx) {
			err = errors.Join(err, result.Publish(ctx, p.Workspace))
		}
		return err
	}
	return fmt.Errorf("this release cannot serve a request of the kind %q", r.Kind)
}
