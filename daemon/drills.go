package daemon

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/drill"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// plannedDrill is a drill whose target is this runner's.
type plannedDrill struct {
	job  declared.DrillJob
	slot queue.Slot
	due  time.Time
}

// planDrills leaves a drill to a process that holds a matching identity. Status tells when none has come.
func planDrills(v *view, identities []digest.SHA256, now time.Time) (tasks []task) {
	ready := func(d *plannedDrill) bool {
		return d != nil && d.slot.Active == nil && queue.Lease{Identities: identities}.Opens(d.job.Recipients)
	}
	for _, r := range v.requests {
		if d := v.drills[queue.DrillSlot(r.Drill)]; r.Kind == queue.Drill && ready(d) && !slices.Contains(v.cancelled, r.ID) {
			tasks = append(tasks, runDrill{job: d.job, request: r})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(v.drills)) {
		if d := v.drills[name]; ready(d) && !d.job.Drill.IsPaused() && !d.due.After(now) {
			t := runDrill{job: d.job}
			if s := v.byName[d.job.Drill.Schedule]; s != nil {
				t.backedUp = s.slot.LastSuccess != nil
			}
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// runDrill is a drill's own run, or a requested one.
type runDrill struct {
	job     declared.DrillJob
	request queue.Request
	// backedUp makes it another attempt when the schedule's first backup lands.
	backedUp bool
}

func (t runDrill) label() label {
	return label{
		subject: subject{slotSubject, queue.DrillSlot(t.job.Drill.Name)}, attempt: fmt.Sprint("drill ", t.request.ID, t.backedUp),
		pool: backupPool, server: t.job.Target.Settings().Server(), ownBackoff: true,
	}
}

func (t runDrill) perform(p *performer) error {
	d, request := t.job.Drill, t.request
	if request.ID == "" {
		request = queue.Request{Kind: queue.Drill, Actor: "drill " + d.Name, Drill: d.Name}
		if err := t.awaitFirstBackup(p); err != nil {
			return err
		}
	}
	request.Schedule = d.Schedule
	claim, err := p.begin(queue.DrillSlot(d.Name), request, t.job.Record.Created().Revision, t.job.Generation, func(slot queue.Slot) time.Time {
		return p.clock.drillDue(t.job, slot)
	})
	if err != nil {
		return err
	}
	p.Log.Info("drill started", "run", claim.Run.ID, "drill", d.Name)
	if err := drill.Run(p.ctx, p.Process, p.set, t.job, claim); err != nil {
		return err
	}
	return p.report(claim.Run)
}

// awaitFirstBackup keeps a drill from failing for what its schedule's health already tells.
func (t runDrill) awaitFirstBackup(p *performer) error {
	artifacts, err := catalog.Open(p.ctx, p.Workspace)
	if err != nil {
		return err
	}
	latest, _, err := artifacts.Latest(p.ctx, spec.Selector{Schedule: t.job.Drill.Schedule})
	if latest == nil {
		return cmp.Or(err, errUnfinished)
	}
	return nil
}
