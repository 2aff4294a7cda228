package daemon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// busyRefresh is how often the daemon looks at work that other processes have.
	busyRefresh = 2 * time.Second
	// lookInterval is how often it looks at the queues and the runners, in case an announcement was lost.
	lookInterval = time.Minute
	// rereadPace spaces the readings of everything that no one asked for, by
	// the schedule, so that they cost a large workspace no more each minute than a small one.
	rereadPace = 10 * time.Second
)

// freshness is how old the parts of a daemon's view are.
type freshness struct {
	// announcement and declarations are the versions that the view was read after.
	announcement, declarations store.Version
	lookedAt, refreshedAt      time.Time
	rereadAt                   time.Time
	readings                   int
	// states is the generation of Terraform's states that it was read after.
	states int64
	// changed and staleSlots say what the next refresh has to catch up with.
	changed    bool
	staleSlots []string
}

// retiredKey ends a daemon whose key may no longer act as its runner.
type retiredKey struct{ error }

// read brings the view up to date, as far as anything suggests that it is not.
func (d *daemon) read(ctx context.Context) error {
	announcement, err := d.Workspace.Announcement(ctx)
	if err != nil {
		return err
	}
	if d.view == nil || announcement != d.announcement || d.States.Generation() != d.states || time.Since(d.lookedAt) >= lookInterval {
		if err := d.readDeclarations(ctx); err != nil {
			return err
		}
		d.announcement, d.lookedAt, d.changed = announcement, time.Now(), true
		d.forgetRests()
	}
	if d.changed || d.view.waitsOnOthers() && time.Since(d.refreshedAt) >= busyRefresh {
		if err := d.view.refresh(ctx, d.Process, d.staleSlots); err != nil {
			return err
		}
		d.staleSlots, d.changed, d.refreshedAt, d.wakeAt = nil, false, time.Now(), time.Time{}
	}
	if len(d.staleSlots) > 0 {
		if err := d.view.refreshTaken(ctx, d.Process, d.staleSlots); err != nil {
			return err
		}
		d.staleSlots, d.wakeAt = nil, time.Time{}
	}
	return nil
}

// readDeclarations reads the runners every time: a change to them may have been announced in another workspace.
func (d *daemon) readDeclarations(ctx context.Context) error {
	version, err := d.Workspace.DeclarationsVersion(ctx)
	if err != nil {
		return err
	}
	runners, err := declared.All[spec.Runner](ctx, d.Workspace)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return err
	}
	if err := d.checkKey(runners); err != nil {
		return err
	}
	states := d.States.Generation()
	announced := d.view != nil && (version != d.declarations || states != d.states)
	sameRevision := func(a, b declared.Record[spec.Runner]) bool { return a.Revision() == b.Revision() }
	if d.view != nil && !announced && time.Now().Before(d.rereadAt) && !clockWasSet(d.lookedAt) && maps.EqualFunc(runners, d.view.set.Runners, sameRevision) {
		return nil
	}
	v, err := readView(ctx, d.Process, d.clock)
	if err != nil {
		return err
	}
	d.readings++
	d.view, v.reading, d.declarations, d.states = v, d.readings, version, states
	// A write is announced before and after. If it died in between, only a second reading finds it.
	pause := lookInterval
	if !announced && v.set.Unusable == nil && v.unusable == nil {
		pause = max(pause, time.Duration(len(v.set.Schedules))*rereadPace)
	}
	d.rereadAt = time.Now().Add(pause)
	return nil
}

// clockWasSet reports a jump of the wall clock, after which due times must be worked out anew.
func clockWasSet(since time.Time) bool {
	now := time.Now()
	return (now.Round(0).Sub(since.Round(0)) - now.Sub(since)).Abs() > time.Minute
}

func (d *daemon) checkKey(runners declared.Records[spec.Runner]) error {
	name, err := declared.RunnerOf(runners, d.Key.Public(), time.Now())
	switch {
	case err == nil && name == d.Name():
		return nil
	case err == nil:
		return retiredKey{fmt.Errorf("this key now belongs to runner %q; start the daemon again", name)}
	case errors.Is(err, declared.ErrKeyRetired):
		return retiredKey{err}
	}
	return err // as between the two halves of a replacement
}
