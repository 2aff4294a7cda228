// Package drill proves that a backup restores: it loads one under a scratch
// name, looks at it, and removes it again.
package drill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type run struct {
	*runner.Process
	set   declared.Set
	claim *queue.Claim
	notes queue.Notes
}

// Run does the drill of a claimed run that has begun, and frees the slot. An
// error means that the result is not stored or the scratch not gone, and Recover must follow.
func Run(ctx context.Context, p *runner.Process, set declared.Set, job declared.DrillJob, claim *queue.Claim) error {
	working, stopWatching := queue.WatchCancel(ctx, p.Workspace, claim.Run.ID, claim.Run.Actor, job.Record.Last().Actor)
	defer stopWatching()
	working, stopGuarding := claim.Watch(working)
	defer stopGuarding()
	limit := job.Drill.TimeLimit()
	working, cancel := context.WithTimeoutCause(working, limit, fmt.Errorf("the drill took longer than its timeout of %s", limit))
	defer cancel()

	r := &run{Process: p, set: set, claim: claim}
	err := p.WithEnv(set, &r.notes, func(env engine.Env) error { return r.drill(working, job, env) })
	if err != nil && working.Err() != nil {
		err = context.Cause(working)
	}
	if errors.Is(err, queue.ErrLeaseLost) { // whoever took over may have cleaned up before this was made
		return errors.Join(err, r.removeScratch(ctx))
	}
	return r.conclude(ctx, err)
}

// Recover ends the drill of a process that died, or that could not remove its scratch.
func Recover(ctx context.Context, p *runner.Process, set declared.Set, claim *queue.Claim) error {
	return (&run{Process: p, set: set, claim: claim}).conclude(ctx, queue.ErrInterrupted)
}

// conclude keeps the slot until the scratch is gone, so that none piles up. The result does not wait for that.
func (r *run) conclude(ctx context.Context, failure error) error {
	result := &r.claim.Run
	if !result.Ended() {
		result.End(failure)
		result.Notes = r.notes.List()
		if err := runner.Persist(ctx, r.claim.Save); err != nil {
			return err
		}
		event := audit.Event{Type: audit.DrillCompleted, Actor: result.Actor, Artifact: result.Artifact, Schedule: result.Schedule, Detail: "drill " + result.Drill}
		if failure != nil {
			event.Type, event.Detail = audit.DrillFailed, event.Detail+": "+result.Error
		}
		r.Record(ctx, event)
	}
	if err := r.removeScratch(ctx); err != nil {
		err = fmt.Errorf("drill %q cannot remove %s yet, and does not run again until it has: %w", result.Drill, r.claim.Intent.Scratch.Name, err)
		soFar := *result
		soFar.Notes = append(slices.Clone(soFar.Notes), err.Error())
		return errors.Join(result.Err(), err, soFar.Save(ctx, r.Workspace))
	}
	return runner.Persist(ctx, r.claim.Finish)
}

func (r *run) drill(ctx context.Context, job declared.DrillJob, env engine.Env) error {
	artifacts, err := catalog.Open(ctx, r.Workspace)
	if err != nil {
		return err
	}
	a, err := r.pick(ctx, artifacts, job.Drill)
	if err != nil {
		return err
	}
	r.claim.Run.Artifact, r.claim.Run.Size = a.ID, a.Facts.Size
	release, err := r.Pin(ctx, a.ID, fmt.Sprintf("drill %q", job.Drill.Name))
	if err != nil {
		return err
	}
	defer release()
	if settings := job.Target.Settings(); settings.Engine() != a.Facts.Engine {
		return fmt.Errorf("the backup is of engine %s, and the target %q of engine %s", a.Facts.Engine, job.Target.Name, settings.Engine())
	}
	target, err := r.OpenSource(job.Target, env)
	if err != nil {
		return err
	}
	if _, err := runner.Fingerprint(ctx, job.Target, target); err != nil { // on a dead mount, the load would wait for ever
		return err
	}
	querier, hasTables := target.(engine.Querier)
	if !hasTables && len(job.Drill.Checks) > 0 {
		return fmt.Errorf("the engine %s has no tables to query; remove the check blocks", a.Facts.Engine)
	}
	load := restore.Job{Target: target}
	if load.Options.Into, load.SetTouched, err = r.newScratch(ctx, job, target, env); err != nil {
		return err
	}
	if load.Stored, err = restore.Catalogued(ctx, r.Process, artifacts, a, env); err != nil {
		return err
	}
	if err := load.Run(ctx); err != nil {
		return fmt.Errorf("%s does not restore: %w", a.ID, err)
	}
	if hasTables {
		if err := r.examine(ctx, querier, load.Options.Into, job.Drill.Checks); err != nil {
			return fmt.Errorf("%s restores, but %w", a.ID, err)
		}
	}
	return restore.MarkRestored(ctx, r.Workspace, a.ID)
}

// pick passes over older backups to other recipients, but never over the latest.
func (r *run) pick(ctx context.Context, artifacts *catalog.Catalog, d spec.Drill) (chosen catalog.Artifact, _ error) {
	candidates := 0
	for a, err := range artifacts.All(ctx, spec.Selector{Schedule: d.Schedule}) {
		switch {
		case err != nil:
			return a, err
		case a.Counts() && a.Facts.Direct() && candidates == 0:
			return a, fmt.Errorf("%s is a direct backup, which is restored only with allow_unverified, and so never by a drill", a.ID)
		case !a.Eligible():
		case !d.PicksAtRandom():
			return a, nil
		case r.Identities.Open(a.Facts.Recipients):
			if candidates++; rand.N(candidates) == 0 {
				chosen = a
			}
		}
	}
	if candidates == 0 {
		return chosen, fmt.Errorf("schedule %q has no good backup that this process can decrypt", d.Schedule)
	}
	return chosen, nil
}

// examine asks every check, also after one has failed.
func (r *run) examine(ctx context.Context, target engine.Querier, name string, checks []spec.DrillCheck) (failures error) {
	rows, err := target.CountRows(ctx, name)
	if r.claim.Run.Rows = rows; err != nil {
		return fmt.Errorf("its rows cannot be counted: %w", err)
	}
	for _, check := range checks {
		answer, err := target.Query(ctx, name, check.Query)
		if err == nil {
			err = check.Judge(answer)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("check %q failed: %w", check.Name, err))
		}
	}
	return failures
}
