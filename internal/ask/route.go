package ask

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// MaxReason is the limit on the reason of a hold, in bytes.
const MaxReason = 1000

// checkShape refuses a request with a field that its kind does not have: a runner would act on it.
func checkShape(r queue.Request) error {
	plain := queue.Request{ID: r.ID, Kind: r.Kind, Actor: r.Actor, Runner: r.Runner}
	switch r.Kind {
	case queue.Backup, queue.Prune:
		plain.Schedule = r.Schedule
	case queue.Drill:
		plain.Drill = r.Drill
	case queue.Hold:
		plain.Artifact, plain.Reason = r.Artifact, r.Reason
	case queue.Delete, queue.Release, queue.Accept, queue.Verify:
		plain.Artifact = r.Artifact
	case queue.Check:
		plain.Destination = r.Destination
	default:
		return fmt.Errorf("%q is not a kind of run that can be asked for", r.Kind)
	}
	if len(r.Reason) > MaxReason {
		return fmt.Errorf("a reason has at most %d bytes, and this one has %d", MaxReason, len(r.Reason))
	}
	if r != plain {
		return errors.New("the request has a field that its kind does not take")
	}
	return nil
}

// prober returns the runner for a check. Of those that use a destination, one with a daemon comes first.
func prober(ctx context.Context, w store.Workspace, set declared.Set, r queue.Request) (string, error) {
	if r.Destination == "" {
		_, err := set.Runners.Find(r.Runner)
		return r.Runner, err
	}
	if _, err := set.Destinations.Find(r.Destination); err != nil {
		return "", err
	}
	daemons, err := queue.Daemons(ctx, w, "")
	chosen := ""
	for runner := range set.Runners.Current() {
		uses := slices.ContainsFunc(upkeep.Subjects(set, runner.Name), func(p queue.Probe) bool {
			return p.Kind == spec.KindDestination && p.Name == r.Destination
		})
		if uses && (chosen == "" || slices.ContainsFunc(daemons, func(l queue.Lease) bool { return l.Runner == runner.Name })) {
			chosen = runner.Name
		}
	}
	return chosen, err
}
