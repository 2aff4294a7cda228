package daemon

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// plan returns what is due, most urgent first. It does no I/O.
func plan(v *view, identities []digest.SHA256, now time.Time) []task {
	return slices.Concat(planRestores(v, identities, now), planRecoveries(v), planRequests(v), planBackups(v, now), planDrills(v, identities, now), planProbes(v), planUpkeep(v, now))
}

func planRestores(v *view, identities []digest.SHA256, now time.Time) (tasks []task) {
	for _, r := range v.restores {
		switch unclaimed := r.Process == ""; {
		case r.Status == review.Running && !v.alive[r.Process], !unclaimed && r.Ended():
			tasks = append(tasks, closeRestore{r})
		case !unclaimed:
		case r.Withdrawn || !now.Before(r.Review.ExpiresAt) || queue.Lease{Identities: identities}.Opens(r.Review.Artifact.Recipients):
			tasks = append(tasks, serveRestore{r.Request})
		default:
			tasks = append(tasks, leaveRestore{r.Request})
		}
	}
	return tasks
}

func planRecoveries(v *view) (tasks []task) {
	for _, name := range slices.Sorted(maps.Keys(v.occupied)) {
		if active := v.occupied[name]; !v.alive[active.Process] {
			t := recoverRun{slot: name, active: active}
			if s := v.byName[name]; s != nil && s.blocked == nil && active.Intent.Delegation.Errand != "" {
				t.server = s.job.Source.Settings().Server()
			}
			tasks = append(tasks, t)
		}
	}
	return tasks
}

// planRequests keeps a request for a backup waiting while its schedule runs, and
// serves the others about one artifact or schedule in their order.
func planRequests(v *view) (tasks []task) {
	ahead := map[subject]bool{}
	for _, r := range v.requests {
		s := v.byName[r.Schedule]
		switch {
		case v.occupied[r.Schedule].Run.ID == r.ID, v.occupied[queue.DrillSlot(r.Drill)].Run.ID == r.ID: // its run watches for a cancellation itself
		case slices.Contains(v.cancelled, r.ID):
			tasks = append(tasks, refuseRequest{r})
		case r.Kind == queue.Backup && s != nil && s.blocked == nil:
			if s.slot.Active == nil {
				tasks = append(tasks, makeBackup{s.job, r})
			}
		case v.drills[queue.DrillSlot(r.Drill)] != nil: // planDrills has it
		case r.Runner != "" && r.Runner != v.runner:
		case r.Kind == queue.Backup, r.Kind == queue.Drill:
			tasks = append(tasks, refuseRequest{r})
		default:
			if t := (serveRequest{r}); !ahead[t.label().subject] {
				tasks, ahead[t.label().subject] = append(tasks, t), true
			}
		}
	}
	return tasks
}

func planBackups(v *view, now time.Time) (tasks []task) {
	due := slices.DeleteFunc(slices.Clone(v.schedules), func(s *schedule) bool {
		return s.job.Schedule.IsPaused() || s.slot.Active != nil || s.due.After(now)
	})
	slices.SortStableFunc(due, func(a, b *schedule) int { return cmp.Compare(a.due.UnixNano(), b.due.UnixNano()) })
	for _, s := range due {
		if s.blocked != nil {
			tasks = append(tasks, skipSchedule{s.job.Schedule.Name, s.blocked})
		} else {
			tasks = append(tasks, makeBackup{job: s.job})
		}
	}
	return tasks
}

func planProbes(v *view) []task {
	tasks := []task{keepLedger{v.reading}}
	for _, subject := range v.probes {
		tasks = append(tasks, probe{subject})
	}
	return tasks
}

func planUpkeep(v *view, now time.Time) []task {
	since := now.Sub(v.upkeep.Served)
	inspect := since >= upkeep.InspectionInterval(v.set) || since < -24*time.Hour
	failed := v.upkeep.Last != nil && v.upkeep.Last.Status == queue.Failed // status tells of it until one succeeds
	if v.upkeep.Active != nil || !inspect && !failed && v.unsettled == "" {
		return nil
	}
	return []task{keepUp{queue.UpkeepSlot(v.runner), inspect, v.upkeep.Served, v.unsettled}}
}

// nextChange is the first moment after now at which plan may give more for the
// same view, the expiry of a review aside: a view with a restore is refreshed anyway.
func nextChange(v *view, now time.Time) time.Time {
	next := now.Add(lookInterval)
	consider := func(t time.Time) {
		if t.After(now) && t.Before(next) {
			next = t
		}
	}
	for _, s := range v.schedules {
		consider(s.due)
	}
	for _, d := range v.drills {
		consider(d.due)
	}
	consider(v.upkeep.Served.Add(upkeep.InspectionInterval(v.set)))
	return next
}
