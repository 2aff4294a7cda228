// Package ask turns a person's wish into a request for the right runner, or refuses it at once.
package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// Submit queues a request. Only a check of everything names its own runner.
func Submit(ctx context.Context, w store.Workspace, r queue.Request) (queue.Request, error) {
	if err := checkShape(r); err != nil {
		return r, err
	}
	set, err := declared.Load(ctx, w)
	if err != nil {
		return r, err
	}
	if r.Kind == queue.Drill {
		job, err := set.DrillJob(r.Drill)
		if err != nil {
			return r, err
		}
		r.Runner = job.Target.Runner
		return queue.Submit(ctx, w, r)
	}
	if r.Kind == queue.Check {
		if r.Runner, err = prober(ctx, w, set, r); err != nil {
			return r, err
		}
		return queue.Submit(ctx, w, r)
	}
	if r.Kind == queue.Backup || r.Kind == queue.Prune {
		job, err := set.Job(r.Schedule)
		if err != nil {
			return r, err
		}
		r.Runner = job.Source.Runner
		return queue.Submit(ctx, w, r)
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return r, err
	}
	a, err := artifacts.Get(ctx, r.Artifact)
	if err != nil {
		return r, err
	}
	switch r.Runner = ""; r.Kind {
	case queue.Verify:
		r.Runner = upkeep.Responsible(set, a)
	case queue.Delete:
		r.Runner = upkeep.Responsible(set, a)
		for _, stored := range a.Copies {
			if why := catalog.Protection(a.Entry, stored); why != "" {
				return r, fmt.Errorf("artifact %s cannot be deleted: it is %s", a.ID, why)
			}
		}
	case queue.Accept:
		if a.Suspect == "" {
			return r, fmt.Errorf("artifact %s is not suspect for its size, so there is nothing to accept", a.ID)
		}
	}
	return queue.Submit(ctx, w, r)
}

// ToAccept returns the artifact that a name stands for: an id as it is, or a schedule's newest suspect backup.
func ToAccept(ctx context.Context, w store.Workspace, name string) (string, error) {
	if spec.CheckID(name) == nil {
		return name, nil
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return "", err
	}
	_, passedOver, err := artifacts.Latest(ctx, spec.Selector{Schedule: name})
	for _, a := range passedOver {
		if a.Counts() {
			break
		}
		if a.Suspect != "" {
			return a.ID, nil
		}
	}
	return "", errors.Join(err, fmt.Errorf("schedule %q has no suspect backup that is newer than its latest", name))
}

// Cancel ends what a name stands for: a run by its id, a restore by its request id, or a schedule's or drill's current run.
func Cancel(ctx context.Context, w store.Workspace, name, actor string) error {
	if _, isRestore, err := review.Find(ctx, w, name); isRestore || err != nil {
		return errors.Join(err, review.Cancel(ctx, w, name, actor))
	}
	if spec.CheckName(name) == nil {
		slot, err := queue.LoadSlot(ctx, w, name)
		if err == nil && slot.Active == nil {
			slot, err = queue.LoadSlot(ctx, w, queue.DrillSlot(name))
		}
		if err != nil || slot.Active == nil {
			return errors.Join(err, fmt.Errorf("%q is not a schedule or drill that is running, a run or a restore", name))
		}
		name = slot.Active.Run.ID
	}
	run, err := queue.FindRun(ctx, w, name)
	if err != nil {
		return err
	}
	if run.Ended() {
		return fmt.Errorf("run %s has ended already: %s", name, run.Status)
	}
	return queue.Cancel(ctx, w, name, actor)
}

// Check has a runner's daemon probe its sources and destinations, and returns what it found.
func Check(ctx context.Context, w store.Workspace, set declared.Set, runner, actor string) ([]queue.Probe, error) {
	request, err := queue.Submit(ctx, w, queue.Request{Kind: queue.Check, Runner: runner, Actor: actor})
	if err != nil {
		return nil, err
	}
	run, err := queue.Await(ctx, w, request.ID)
	if err != nil {
		return nil, err
	}
	var results []queue.Probe
	for _, subject := range upkeep.Subjects(set, runner) {
		probes, err := queue.Probes(ctx, w, subject.Kind, subject.Name, subject.Revision)
		if err != nil {
			return nil, err
		}
		results = append(results, slices.DeleteFunc(probes, func(p queue.Probe) bool { return p.Runner != runner })...)
	}
	return results, run.Err()
}
