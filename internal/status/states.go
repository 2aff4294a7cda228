package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/tfstate"
)

// A change may be ahead of Terraform's state for applyTime before that needs a person, and for lockedTime while a state is locked.
const (
	applyTime  = time.Minute
	lockedTime = time.Hour
)

// sifted is the declarations as a runner sees them that follows Terraform's states.
type sifted struct {
	tfstate.Record
	set declared.Set
}

func readSifted(ctx context.Context, w store.Workspace, set declared.Set) (all []sifted, _ error) {
	records, err := tfstate.Records(ctx, w)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return nil, err
	}
	for _, record := range records {
		if _, err := set.Runners.Find(record.Runner); err == nil {
			all = append(all, sifted{record, set.Only(record.Listed())})
		}
	}
	return all, nil
}

// lasting passes on the refusal of a declaration, unless an apply that is still under way would explain it.
func (s sifted) lasting(refusal error) error {
	l, leftOut := errors.AsType[declared.LeftOut](refusal)
	if !leftOut || time.Now().Before(s.excusedUntil(l)) {
		return nil
	}
	return l
}

func (s sifted) excusedUntil(l declared.LeftOut) time.Time {
	if slices.ContainsFunc(s.States, tfstate.State.Locked) {
		return l.At.Add(lockedTime)
	}
	return l.At.Add(applyTime)
}

// excusesEnd is when the first of the changes that are now excused no longer is, or zero.
func excusesEnd(all []sifted) (first time.Time) {
	for _, s := range all {
		for _, l := range s.set.LeftOut() {
			if until := s.excusedUntil(l); until.After(time.Now()) && (first.IsZero() || until.Before(first)) {
				first = until
			}
		}
	}
	return first
}

// leftOut says why a runner's states keep a schedule from running.
func (f *Facts) leftOut(job declared.Job) error {
	for _, s := range f.sifted {
		if s.Runner == job.Source.Runner {
			_, err := s.set.Job(job.Schedule.Name)
			return s.lasting(err)
		}
	}
	return nil
}

// addStates has problems for the work that is not done. Schedules have theirs already.
func (r *Report) addStates(all []sifted) {
	for _, s := range all {
		for _, state := range s.States {
			if state.Trouble != "" && !state.Locked() {
				r.add(Problem{Event: spec.EventFailure, Kind: spec.KindRunner, Name: s.Runner, Message: state.Problem()})
				break // a subject has one problem, and the notices have the rest
			}
		}
		for d := range s.set.Drills.Current() {
			if job, err := s.set.DrillJob(d.Name); job.Target.Runner == s.Runner && s.lasting(err) != nil {
				r.add(Problem{Event: spec.EventDrill, Kind: d.Kind(), Name: d.Name, Message: err.Error()})
			}
		}
	}
}

// noteStates names all that is left out, also by an apply that is under way.
func (r *Report) noteStates(all []sifted) {
	for _, s := range all {
		for _, state := range s.States {
			if state.Trouble != "" && !slices.ContainsFunc(r.Problems, func(p Problem) bool { return p.Message == state.Problem() }) {
				r.Notices = append(r.Notices, fmt.Sprintf("runner %q: %s", s.Runner, state.Problem()))
			}
		}
		for _, l := range s.set.LeftOut() {
			r.Notices = append(r.Notices, fmt.Sprintf("runner %q: %v", s.Runner, l))
		}
	}
}
