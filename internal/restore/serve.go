package restore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// served is a request that this process has claimed.
type served struct {
	*runner.Process
	// mu guards receipt, which progress reports amend from other goroutines.
	mu         sync.Mutex
	receipt    review.Receipt
	request    review.Request
	unverified string
	notes      queue.Notes
}

// Serve claims a request and runs it. It returns queue.ErrTaken if another process was first.
func Serve(ctx context.Context, p *runner.Process, set declared.Set, request review.Request) (review.Receipt, error) {
	receipt, err := review.Claim(ctx, p.Workspace, request, p.Lease.Process)
	if errors.Is(err, store.ErrConflict) {
		err = queue.ErrTaken
	}
	if err != nil {
		return receipt, err
	}
	s := &served{Process: p, receipt: receipt, request: request, unverified: request.Review.Unverified}
	if receipt.Status == review.Withdrawn {
		return s.finish(ctx, audit.RestoreWithdrawn)
	}
	running, stop := queue.WatchCancel(ctx, p.Workspace, review.Name(request.ID), request.Actor.Name)
	defer stop()
	limit := p.Config.RestoreTimeout
	running, cancel := context.WithTimeoutCause(running, limit.Or(0), fmt.Errorf("the restore took longer than %s, the restore_timeout of the host configuration", limit))
	defer cancel()
	if err = context.Cause(running); err == nil {
		err = p.WithEnv(set, &s.notes, func(env engine.Env) error { return s.run(running, env) })
	}
	if err != nil && running.Err() != nil {
		err = context.Cause(running)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.receipt.Status, s.receipt.Error = review.Failed, err.Error()
		return s.finish(ctx, audit.RestoreFailed)
	}
	s.receipt.Status = review.Succeeded
	return s.finish(ctx, audit.RestoreCompleted)
}

func event(kind audit.Type, r review.Receipt, unverified string) audit.Event {
	o := r.Review.Options
	return audit.Event{
		Type: kind, Actor: r.Actor.Name, Artifact: r.Review.Artifact.ID, Schedule: r.Review.Artifact.Schedule, Detail: r.Error,
		Restore: &audit.Restore{RequestID: r.ID, Target: r.Review.Target.Name, Into: o.Into, Only: o.Only, Swap: o.Swap, Unverified: unverified, Touched: r.Touched},
	}
}

// finish waits for the store for as long as the process lives: no other knows the result.
func (s *served) finish(ctx context.Context, kind audit.Type) (review.Receipt, error) {
	s.receipt.Notes = s.notes.List()
	ended := event(kind, s.receipt, s.unverified)
	unrecorded := s.Trail.Append(context.WithoutCancel(ctx), ended)
	for {
		err := runner.Persist(ctx, func(ctx context.Context) error {
			return errors.Join(s.receipt.Finish(ctx, s.Workspace), queue.ForgetCancel(ctx, s.Workspace, review.Name(s.request.ID)))
		})
		if err == nil || errors.Is(err, store.ErrBadRecord) || ctx.Err() != nil {
			if unrecorded != nil {
				s.Record(ctx, ended)
			}
			return s.receipt, err
		}
		s.Log.Error("the result of a restore cannot be stored yet", "request_id", s.request.ID, "status", s.receipt.Status, "error", err)
	}
}

// announce writes the trail before anything else happens.
func (s *served) announce(ctx context.Context, kind audit.Type) error {
	err := s.Trail.Append(ctx, event(kind, s.receipt, s.unverified))
	if err != nil && s.request.Review.Options.AllowUnaudited {
		s.notes.Add("%s is missing from the audit trail: %v", kind, err)
		return nil
	}
	return err
}

func (s *served) run(ctx context.Context, env engine.Env) error {
	r := s.request.Review
	// The pin comes before the check, so that what was checked cannot then be deleted.
	release, err := s.Pin(ctx, r.Artifact.ID, fmt.Sprintf("restore %q", s.request.ID))
	if err != nil {
		return err
	}
	defer release()
	checked, err := review.Check(ctx, s.Workspace, r, s.request.Actor)
	if err != nil {
		return err
	}
	if s.unverified = checked.Unverified; s.unverified != "" {
		if err := s.announce(ctx, audit.RestoreOverride); err != nil {
			return fmt.Errorf("an unverified restore must be on record, unless allow_unaudited is set: %w", err)
		}
	}
	if err := s.announce(ctx, audit.RestoreStarted); err != nil {
		return err
	}
	target, err := s.reachTarget(ctx, checked.Target, env)
	if err != nil {
		return err
	}
	job := Job{Target: target, Options: r.Options, SetTouched: func(touched bool) error {
		return runner.Persist(ctx, func(ctx context.Context) error {
			return s.amend(ctx, func(r *review.Receipt) { r.Touched = touched })
		})
	}}
	if job.Stored, err = Catalogued(ctx, s.Process, checked.Catalog, checked.Artifact, env); err != nil {
		return err
	}
	job.OnProgress = func(p queue.Progress) {
		_ = s.amend(ctx, func(r *review.Receipt) { r.Progress = p }) // only for show
	}
	if err := job.Run(ctx); err != nil {
		return err
	}
	if len(r.Options.Only) > 0 {
		return nil
	}
	if err := MarkRestored(ctx, s.Workspace, r.Artifact.ID); err != nil {
		s.notes.Add("the artifact's restored_at could not be set: %v", err)
	}
	return nil
}

func (s *served) amend(ctx context.Context, change func(*review.Receipt)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.receipt.Ended() {
		return nil
	}
	return s.receipt.Amend(ctx, s.Workspace, change)
}

// reachTarget publishes a fingerprint that has changed, so that the next review pins the new one.
func (s *served) reachTarget(ctx context.Context, source spec.Source, env engine.Env) (engine.Engine, error) {
	pinned := s.request.Review.Target
	if err := s.AdmitNewName(s.request.Review.Options.Into); err != nil {
		return nil, err
	}
	target, err := s.OpenSource(source, env)
	if err != nil {
		return nil, err
	}
	fingerprint, err := runner.Fingerprint(ctx, source, target)
	if err != nil {
		return nil, err
	}
	if err := pinned.CheckFingerprint(fingerprint); err != nil {
		probe := queue.Probe{Kind: spec.KindSource, Name: pinned.Name, Runner: s.Name(), Revision: pinned.Revision, At: time.Now().UTC(), Fingerprint: fingerprint}
		return nil, errors.Join(err, probe.Publish(ctx, s.Workspace))
	}
	return target, nil
}

var endings = map[audit.Type]review.Status{
	audit.RestoreCompleted: review.Succeeded, audit.RestoreFailed: review.Failed, audit.RestoreWithdrawn: review.Withdrawn,
}

// ReportDead ends the receipt of a restore whose process has died, with the result that
// reached the trail, if one did. It is never run again.
func ReportDead(ctx context.Context, p *runner.Process, receipt review.Receipt) (review.Receipt, error) {
	last, err := audit.LastOfRestore(ctx, p.Workspace, receipt.Review.Target.Runner, receipt.ID, receipt.StartedAt)
	if err != nil && !receipt.Review.Options.AllowUnaudited {
		return receipt, err
	}
	status, recorded := endings[last.Type]
	if !recorded {
		status, last.Detail = review.Failed, queue.ErrInterrupted.Error()
	}
	err = receipt.Amend(ctx, p.Workspace, func(r *review.Receipt) {
		r.Status, r.Error, r.FinishedAt, r.Progress = status, last.Detail, time.Now().UTC(), queue.Progress{}
	})
	if err != nil {
		return receipt, err
	}
	if !recorded {
		p.Record(ctx, event(audit.RestoreFailed, receipt, receipt.Review.Unverified))
	}
	return receipt, review.Dequeue(ctx, p.Workspace, receipt.ID)
}
