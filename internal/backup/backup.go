// Package backup makes one backup, from its intent to its record.
package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

type run struct {
	*runner.Process
	claim   *queue.Claim
	started time.Time
	targets []*target
	notes   queue.Notes

	// The rest is for a dump that a server makes on its own.
	idle    Idle
	source  spec.Source
	resumed bool
	// former are the targets of the process that was resumed, until this one has its own.
	former []*target
}

// Run makes the backup of a claimed run that has begun, prunes after it, and frees the slot.
// An error means that the store has no result yet, and Recover must follow.
func Run(ctx context.Context, p *runner.Process, set declared.Set, job declared.Job, claim *queue.Claim, idle Idle) error {
	return (&run{Process: p, claim: claim, idle: idle}).perform(ctx, set, job)
}

func (r *run) perform(ctx context.Context, set declared.Set, job declared.Job) error {
	p, claim := r.Process, r.claim
	ctx, stopWatching := queue.WatchCancel(ctx, p.Workspace, claim.Run.ID, claim.Run.Actor, job.Record.Last().Actor)
	defer stopWatching()
	ctx, stopGuarding := claim.Watch(ctx)
	defer stopGuarding()
	limit := job.Schedule.TimeLimit()
	ctx, cancel := context.WithDeadlineCause(ctx, claim.Run.StartedAt.Add(limit), fmt.Errorf("the run took longer than its timeout of %s", limit))
	defer cancel()

	r.started, r.source = time.Now(), job.Source
	err := cmp.Or(context.Cause(ctx), p.AdmitJob(set, job))
	if err == nil {
		err = p.WithEnv(set, &r.notes, func(env engine.Env) error { return r.write(ctx, job, env) })
	}
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if errors.Is(err, queue.ErrInterrupted) && claim.Intent.Delegation.Errand != "" {
		return ErrSuspended
	}
	if r.resumed && errors.Is(err, engine.ErrForgotten) {
		err = unresumable(fmt.Errorf("%w, or the order was never given", err))
	}
	if r.targets == nil {
		r.targets = r.former
	}
	return r.conclude(ctx, err, func() { r.prune(ctx, job) })
}

// prune is for the destinations that have the new backup, and never fails it.
func (r *run) prune(ctx context.Context, job declared.Job) {
	job.Destinations = nil
	for _, t := range r.working() {
		job.Destinations = append(job.Destinations, t.destination)
	}
	if err := upkeep.Prune(ctx, r.Process, job, "retention of schedule "+job.Schedule.Name, r.claim.Held, &r.notes); err != nil {
		r.notes.Add("pruning failed, and will be tried again: %v", err)
		r.Log.Warn("pruning failed", "schedule", job.Schedule.Name, "error", err)
	}
}

func (r *run) write(ctx context.Context, job declared.Job, env engine.Env) error {
	env.Errand.ID = cmp.Or(r.claim.Intent.Delegation.Errand, env.Errand.ID)
	source, err := r.OpenSource(job.Source, env)
	if err != nil {
		return err
	}
	if err := r.before(ctx, job.Source); err != nil {
		return err
	}
	server, delegates := source.(engine.Delegator)
	if delegates && r.resumed {
		if err := r.awaitServer(ctx, server.Rejoin); err != nil {
			return err
		}
	}
	dump, err := runner.Prepare(ctx, job.Source, source)
	if err != nil {
		return err
	}
	origin := r.origin(job, dump)
	r.claim.Intent = queue.Intent{Stem: origin.Stem(), Entry: catalog.Entry{ID: origin.ID, Series: job.Series()}}
	if delegates {
		r.claim.Intent.Delegation = queue.Delegation{Errand: env.Errand.ID, SourceRevision: job.SourceRevision}
	}
	for _, d := range job.Destinations {
		bucket, err := r.Bucket(ctx, d)
		t := &target{replica.New(bucket, d, origin.Stem()), d, false, err}
		t.Direct = job.Source.IsDirect()
		t.written = t.Direct && r.resumed
		r.targets = append(r.targets, t)
	}
	if err := r.saveIntent(ctx); err != nil {
		return err
	}
	var tree archive.Tree
	if delegates {
		if tree, err = r.delegate(ctx, job, server, &dump); err != nil {
			return err
		}
	}

	meter, stopPublishing := r.publishProgress(ctx, dump.Estimate)
	defer stopPublishing()
	options := archive.Options{
		Manifest:   archive.Manifest{Origin: origin, Location: job.Source.Settings().Location(), Settings: dump.Settings, ByHand: byHand(origin.ID, dump)},
		Recipients: job.Recipients, Level: job.Schedule.Level(), Scratch: string(env.Scratch), Progress: meter.add,
	}
	var contents archive.Contents
	err = r.upload(ctx, dump.Estimate, func(dst io.Writer) (err error) {
		contents, err = fsys.Attend(ctx, job.Source.Needs().Paths, func() (archive.Contents, error) {
			return archive.Write(limited(ctx, dst, job.Schedule), options, func(w *archive.Writer) error { return dump.Write(ctx, w) })
		})
		return err
	})
	if err != nil {
		return err
	}
	if contents.Tree = tree; contents.Direct() {
		contents.DataSize = tree.Size
	}
	meter.verifying.Store(true)
	err = r.each(ctx, func(ctx context.Context, own *replica.Replica, _ spec.Destination, progress io.Writer) error {
		return own.CheckUpload(ctx, contents, progress)
	})
	if err != nil {
		return err
	}
	if err := runner.Persist(ctx, func(ctx context.Context) error { return r.sign(ctx, job, origin, contents) }); err != nil {
		return err
	}
	if err := r.saveIntent(ctx); err != nil {
		return err
	}
	entry := r.claim.Intent.Entry
	return r.each(ctx, func(ctx context.Context, own *replica.Replica, d spec.Destination, _ io.Writer) error {
		own.Relock(d)
		return own.Publish(ctx, entry)
	})
}

func (r *run) origin(job declared.Job, dump engine.Dump) archive.Origin {
	run := &r.claim.Run
	created := run.StartedAt
	switch {
	case r.resumed:
	case run.Manual: // its id is as old as the request
		run.Artifact = store.NewID(created)
	default:
		run.Artifact = run.ID
	}
	versions := map[string]string{"agecask": version.Number}
	maps.Copy(versions, dump.Versions)
	return archive.Origin{
		Format: archive.Format, Installation: r.Workspace.Installation, ID: run.Artifact, Workspace: r.Workspace.Name,
		Schedule: job.Schedule.Name, Source: job.Source.Name, Runner: r.Name(), Engine: job.Source.Settings().Engine(),
		Versions: versions, CreatedAt: created, Covers: dump.Covers, LeavesOut: dump.LeavesOut,
	}
}

func byHand(id string, dump engine.Dump) []string {
	return append([]string{
		"umask 077",
		"age --decrypt --identity IDENTITY --output backup.tar.gz " + id + ".tar.gz.age",
		"tar --xattrs --xattrs-include='*' --numeric-owner -xpzf backup.tar.gz",
		"sha256sum --quiet -c SHA256SUMS",
	}, dump.ByHand...)
}

// sign puts the signed sidecar in the intent.
func (r *run) sign(ctx context.Context, job declared.Job, origin archive.Origin, contents archive.Contents) (err error) {
	sidecar := archive.Sidecar{
		Origin: origin, ScheduleRevision: job.Record.Revision(), SourceRevision: job.SourceRevision, Manual: r.claim.Run.Manual,
		FinishedAt: time.Now().UTC(), Key: origin.Stem().Object(), Contents: contents,
	}
	for _, recipient := range job.Recipients {
		sidecar.Recipients = append(sidecar.Recipients, recipient.Hash())
	}
	if sidecar.TrailHead, err = r.Trail.Head(ctx); err != nil {
		return fmt.Errorf("reading the audit trail: %w", err)
	}
	if sidecar.Suspect, err = suspicion(ctx, r.Workspace, job, contents); err != nil {
		return err
	}
	text, err := sidecar.Encode()
	if err != nil {
		return err
	}
	entry := &r.claim.Intent.Entry
	entry.Sidecar, entry.Suspect = string(text), sidecar.Suspect
	entry.Signature, err = r.Key.Sign(keys.SidecarNamespace, text)
	return err
}

// saveIntent also fences: it fails if another process has taken the run over.
func (r *run) saveIntent(ctx context.Context) error {
	entry := &r.claim.Intent.Entry
	entry.Copies = nil
	for _, t := range r.targets {
		stored := t.Copy
		if t.err != nil {
			stored = catalog.Copy{Destination: t.Destination, Location: t.Location, Direct: t.Direct, Status: catalog.Pending, Reason: t.err.Error()}
		}
		entry.Copies = append(entry.Copies, stored)
	}
	return runner.Persist(ctx, r.claim.Save)
}
