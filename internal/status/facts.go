package status

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Facts is all that health depends on, but for the time.
type Facts struct {
	workspace  store.Workspace
	set        declared.Set
	sifted     []sifted
	excusesEnd time.Time
	// schedules are in order of their names.
	schedules []scheduleFacts
	// copies has the findings about each declared schedule's copies.
	copies map[string][]finding
	// rest is the report without its schedules.
	rest Report
}

func readFacts(ctx context.Context, w store.Workspace) (*Facts, error) {
	set, err := declared.Load(ctx, w)
	if err != nil {
		return nil, err
	}
	f := &Facts{workspace: w, set: set}
	if f.sifted, err = readSifted(ctx, w, set); err != nil {
		return nil, err
	}
	f.excusesEnd = excusesEnd(f.sifted)
	var names []string
	for s := range set.Schedules.Current() {
		names, f.schedules = append(names, s.Name), append(f.schedules, scheduleFacts{Name: s.Name})
	}
	return f, f.reread(ctx, names)
}

func (f *Facts) indexOf(schedule string) (int, bool) {
	return slices.BinarySearchFunc(f.schedules, schedule, func(s scheduleFacts, name string) int { return strings.Compare(s.Name, name) })
}

// reread reads some of the schedules, and all that is not a schedule.
func (f *Facts) reread(ctx context.Context, schedules []string) error {
	artifacts, err := catalog.Open(ctx, f.workspace)
	if err != nil {
		return err
	}
	for s, err := range store.ReadEach(schedules, func(name string) (scheduleFacts, error) { return f.readSchedule(ctx, artifacts, name) }) {
		if err != nil {
			return err
		}
		i, _ := f.indexOf(s.Name)
		f.schedules[i] = s
	}
	return f.readRest(ctx, artifacts)
}

// readRest runs after every backup, so no reader here may cost more with more schedules or backups.
func (f *Facts) readRest(ctx context.Context, artifacts *catalog.Catalog) error {
	w, set, r := f.workspace, f.set, &Report{Runners: []Runner{}}
	if set.Unusable != nil {
		r.add(Problem{Event: spec.EventFailure, Message: set.Unusable.Error()})
	}
	err := errors.Join(
		r.readRunners(ctx, w, set),
		r.readDeliveries(ctx, w, set),
		r.readDrills(ctx, w, set),
		f.readCopies(ctx, artifacts, r),
	)
	r.addStates(f.sifted)
	f.rest = *r
	return err
}

func (r *Report) readRunners(ctx context.Context, w store.Workspace, set declared.Set) error {
	daemons, err := queue.Daemons(ctx, w, "")
	if err != nil {
		return err
	}
	for declaration := range set.Runners.Current() {
		runner := Runner{Name: declaration.Name, Hosts: []string{}}
		for _, lease := range daemons {
			if lease.Runner == runner.Name {
				runner.Hosts = append(runner.Hosts, lease.Host)
			}
		}
		if len(runner.Hosts) == 0 && hasWork(set, runner.Name) {
			presence, err := queue.PresenceOf(ctx, w, runner.Name)
			if err != nil {
				return err
			}
			if runner.Stopped = presence.Staying; runner.Stopped {
				r.add(Problem{Event: spec.EventStopped, Kind: spec.KindRunner, Name: runner.Name,
					Message: fmt.Sprintf("its daemon has stopped; it last started on %s", presence.Host)})
			}
			if presence == (queue.Presence{}) && w.Name != spec.DefaultWorkspace {
				r.Notices = append(r.Notices, fmt.Sprintf("runner %q has never served this workspace, and makes no backup and sends no notification here until its daemon runs with a block workspace %q in --config", runner.Name, w.Name))
			}
		}
		r.Runners = append(r.Runners, runner)
		slot, err := queue.LoadSlot(ctx, w, queue.UpkeepSlot(runner.Name))
		if err != nil {
			return err
		}
		if slot.Last != nil && slot.Last.Status == queue.Failed {
			r.add(Problem{Event: spec.EventFailure, Kind: spec.KindRunner, Name: runner.Name, Message: "upkeep failed: " + slot.Last.Error})
		}
	}
	return nil
}

// hasWork matters because runners belong to the installation, and one may have left this workspace for good.
func hasWork(set declared.Set, runner string) bool {
	return has(set.Sources, func(s spec.Source) bool { return s.Runner == runner }) ||
		has(set.Notifications, func(n spec.Notification) bool { return n.Runner == runner })
}

func has[T spec.Declaration](records declared.Records[T], wanted func(T) bool) bool {
	for _, record := range records {
		if current, ok := record.Current(); ok && wanted(current) {
			return true
		}
	}
	return false
}

// readDeliveries finds the notifications that do not get through, which their runner publishes as a failed probe.
func (r *Report) readDeliveries(ctx context.Context, w store.Workspace, set declared.Set) error {
	for n := range set.Notifications.Current() {
		subject := Subject{Event: spec.EventDelivery, Kind: n.Kind(), Name: n.Name}
		if _, err := set.Runners.Find(n.Runner); err != nil {
			r.add(Problem{Subject: subject, Message: err.Error()})
			continue
		}
		probes, err := queue.Probes(ctx, w, n.Kind(), n.Name, set.Notifications[n.Name].Revision())
		if err != nil {
			return err
		}
		for _, p := range probes {
			if p.Error != "" {
				r.add(Problem{Subject: subject, Message: p.Error})
			}
		}
		for _, name := range n.Schedules {
			if _, err := set.Schedules.Find(name); err != nil {
				r.Notices = append(r.Notices, fmt.Sprintf("notification %q: %v", n.Name, err))
			}
		}
	}
	return nil
}

// readNotices adds what is worth a look and decides nothing.
func (r *Report) readNotices(ctx context.Context, w store.Workspace, set declared.Set) error {
	ofSources, sourcesErr := readProbes(ctx, w, set.Sources)
	ofDestinations, destinationsErr := readProbes(ctx, w, set.Destinations)
	for _, p := range slices.Concat(ofSources, ofDestinations) {
		if p.Error != "" {
			r.Notices = append(r.Notices, fmt.Sprintf("%s %q failed its probe by runner %q at %s: %s", p.Kind, p.Name, p.Runner, p.At.Format(time.RFC3339), p.Error))
		}
	}
	r.noteUncovered(set, ofSources)
	return errors.Join(sourcesErr, destinationsErr, r.readRestores(ctx, w))
}

func (r *Report) readRestores(ctx context.Context, w store.Workspace) error {
	requests, err := review.Requests(ctx, w)
	for _, request := range requests {
		receipt, _, findErr := review.Find(ctx, w, request.ID)
		if err = errors.Join(err, findErr); findErr == nil && !receipt.Ended() {
			r.Notices = append(r.Notices, fmt.Sprintf("restore %q of %s is %s", request.ID, request.Review.Artifact.ID, receipt.Status))
		}
	}
	return err
}

func readProbes[T spec.Declaration](ctx context.Context, w store.Workspace, records declared.Records[T]) (all []queue.Probe, _ error) {
	read := func(d T) ([]queue.Probe, error) {
		return queue.Probes(ctx, w, d.Kind(), d.DeclaredName(), records[d.DeclaredName()].Revision())
	}
	for probes, err := range store.ReadEach(slices.Collect(records.Current()), read) {
		if err != nil {
			return nil, err
		}
		all = append(all, probes...)
	}
	return all, nil
}
