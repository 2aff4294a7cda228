package daemon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// schedule is one of this runner's schedules, or one whose runner cannot be told.
type schedule struct {
	job declared.Job
	// blocked says why it cannot run.
	blocked error
	slot    queue.Slot
	due     time.Time
}

// view is what the daemon last read from the store. It may be old: every claim
// is a compare-and-swap that looks again.
type view struct {
	runner, process string
	set             declared.Set
	// reading counts the times that the declarations were read.
	reading   int
	schedules []*schedule
	byName    map[string]*schedule
	// drills are by the names of their slots.
	drills map[string]*plannedDrill
	clock  clock
	// occupied are the slots that one of this runner's processes has, by name.
	occupied map[string]queue.Active
	// alive says which of the other processes that have work hold their lease.
	alive    map[string]bool
	requests []queue.Request
	// cancelled are the ids of the runs that someone wants ended.
	cancelled []string
	restores  []review.Receipt
	probes    []queue.Probe
	upkeep    queue.Slot
	// unsettled stands for what there may be to mend, and is empty if there is nothing.
	unsettled digest.SHA256
	// unusable names the requests and slots that could not be understood.
	unusable error
}

// readView reads the declarations and every slot.
func readView(ctx context.Context, p *runner.Process, c clock) (*view, error) {
	set, err := p.Declarations(ctx)
	if err != nil {
		return nil, err
	}
	v := &view{
		runner: p.Name(), process: p.Lease.Process, set: set, clock: c, drills: map[string]*plannedDrill{}, probes: upkeep.Subjects(set, p.Name()),
		byName: map[string]*schedule{}, occupied: map[string]queue.Active{},
	}
	for s := range set.Schedules.Current() {
		if job, err := set.Job(s.Name); job.Source.Runner == v.runner || job.Source.Runner == "" {
			v.byName[s.Name] = &schedule{job: job, blocked: err}
			v.schedules = append(v.schedules, v.byName[s.Name])
		}
	}
	for d := range set.Drills.Current() {
		if job, err := set.DrillJob(d.Name); err == nil && job.Target.Runner == v.runner {
			v.drills[queue.DrillSlot(d.Name)] = &plannedDrill{job: job}
		}
	}
	slots, err := queue.Slots(ctx, p.Workspace)
	if v.tolerate(err) != nil {
		return nil, err
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(v.byName)), slices.Collect(maps.Keys(v.drills))) {
		if _, used := slots[name]; !used {
			slots[name] = queue.Slot{}
		}
	}
	for name, slot := range slots {
		v.noteSlot(name, slot)
	}
	return v, nil
}

func (v *view) noteSlot(name string, slot queue.Slot) {
	delete(v.occupied, name)
	// A schedule that moved to this runner must not wait for ever on its former one.
	if slot.Active != nil && (slot.Active.Run.Runner == v.runner || v.byName[name] != nil || v.drills[name] != nil) {
		v.occupied[name] = *slot.Active
	}
	if s := v.byName[name]; s != nil {
		s.slot, s.due = slot, v.clock.due(s.job, slot)
	}
	if d := v.drills[name]; d != nil {
		d.slot, d.due = slot, v.clock.drillDue(d.job, slot)
	}
	if name == queue.UpkeepSlot(v.runner) {
		v.upkeep = slot
	}
}

func (v *view) tolerate(err error) error {
	if errors.Is(err, store.ErrBadRecord) {
		v.unusable = err
		return nil
	}
	return err
}

// refresh reads what changes while work goes on: the named and the occupied slots, the queues and the leases.
func (v *view) refresh(ctx context.Context, p *runner.Process, slots []string) (err error) {
	for name := range v.occupied {
		slots = append(slots, name)
	}
	if err := v.readSlots(ctx, p, slots); err != nil {
		return err
	}
	var reads sync.WaitGroup
	var requestsErr, cancelledErr, unsettledErr error
	reads.Go(func() {
		v.requests, requestsErr = queue.Requests(ctx, p.Workspace)
		v.cancelled, cancelledErr = queue.Cancellations(ctx, p.Workspace)
	})
	reads.Go(func() { v.unsettled, unsettledErr = upkeep.Waiting(ctx, p) })
	// The leases come after the claims, so a process that is missing here has really gone.
	if err = v.readRestores(ctx, p); err == nil {
		v.alive, err = p.Others(ctx)
	}
	reads.Wait()
	return cmp.Or(err, v.tolerate(requestsErr), cancelledErr, unsettledErr)
}

// refreshTaken is refresh after a replica was first at some slots, as happens to most backups. Nothing else has changed.
func (v *view) refreshTaken(ctx context.Context, p *runner.Process, slots []string) (err error) {
	err = v.readSlots(ctx, p, slots)
	for _, name := range slots {
		if active, occupied := v.occupied[name]; err == nil && occupied && !v.alive[active.Process] {
			v.alive, err = p.Others(ctx)
		}
	}
	return err
}

func (v *view) readSlots(ctx context.Context, p *runner.Process, names []string) error {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for slot, err := range store.ReadEach(names, func(name string) (queue.Slot, error) { return queue.LoadSlot(ctx, p.Workspace, name) }) {
		if v.tolerate(err) != nil {
			return err
		}
		v.noteSlot(names[0], slot)
		names = names[1:]
	}
	return nil
}

func (v *view) readRestores(ctx context.Context, p *runner.Process) error {
	requests, err := review.Requests(ctx, p.Workspace)
	if v.tolerate(err) != nil {
		return err
	}
	v.restores = nil
	for _, request := range requests {
		if request.Review.Target.Runner != v.runner {
			continue
		}
		receipt, found, err := review.Find(ctx, p.Workspace, request.ID)
		if v.tolerate(err) != nil {
			return err
		}
		if found {
			v.restores = append(v.restores, receipt)
		}
	}
	return nil
}

// waitsOnOthers reports whether something may change without an announcement.
func (v *view) waitsOnOthers() bool { return len(v.occupied)+len(v.restores)+len(v.requests) > 0 }
