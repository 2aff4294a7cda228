package web

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// history is a schedule's past, as signed records without the backups themselves.
type history struct {
	schedule string
	runs     int
	every    time.Duration
	size     int64
	took     time.Duration
	// failures has the errors of some runs, by how many came after them.
	failures map[int]string
}

func (s *site) job(name string) declared.Job {
	set, err := declared.Load(ctx, s.w)
	must(s, err)
	job, err := set.Job(name)
	must(s, err)
	return job
}

func (s *site) begin(job declared.Job, at time.Time) *queue.Claim {
	name := job.Schedule.Name
	run := queue.Run{ID: store.NewID(at), Kind: queue.Backup, Schedule: name, Actor: "schedule " + name, Runner: "db-1", Status: queue.Running, StartedAt: at}
	claim, err := queue.Take(ctx, s.w, name, s.process.Lease.Process, run, func(slot *queue.Slot) bool {
		*slot = slot.For(job.Record.Created().Revision)
		return true
	})
	must(s, err)
	return claim
}

func (s *site) invent(h history) {
	job, noise := s.job(h.schedule), rand.New(rand.NewPCG(uint64(h.size), 0))
	for left := h.runs - 1; left >= 0; left-- {
		at := time.Now().UTC().Add(-h.every/3 - time.Duration(left)*h.every)
		claim := s.begin(job, at)
		run := &claim.Run
		if reason, failed := h.failures[left]; failed {
			run.End(errors.New(reason))
			run.FinishedAt = at.Add(h.took / 9)
		} else {
			run.End(nil)
			run.FinishedAt = at.Add(time.Duration(float64(h.took) * (0.85 + 0.3*noise.Float64())))
			run.Artifact, run.Size = run.ID, int64(float64(h.size)*(1-0.3*float64(left)/float64(h.runs)+0.02*noise.Float64()))
			claim.Intent.Entry = s.catalogue(job, *run)
		}
		must(s, claim.Finish(ctx))
	}
}

func (s *site) catalogue(job declared.Job, run queue.Run) catalog.Entry {
	hash := digest.Of(run.ID)
	closing := archive.ClosingMember{Offset: 1, Length: 1, Size: 1, SHA256: hash}
	sidecar := archive.Sidecar{
		Format: archive.Format, Installation: s.w.Installation, ID: run.ID, Workspace: s.w.Name, Schedule: run.Schedule, Source: job.Source.Name,
		Runner: run.Runner, Engine: job.Source.Settings().Engine(), CreatedAt: run.StartedAt,
		ScheduleRevision: job.Record.Revision(), SourceRevision: job.SourceRevision, FinishedAt: run.FinishedAt,
		Size: run.Size, DataSize: 4 * run.Size, SHA256: hash, Index: closing, Checksums: closing,
		Recipients: []digest.SHA256{job.Recipients[0].Hash()},
	}
	sidecar.Key = sidecar.Stem().Object()
	text, err := json.Marshal(sidecar)
	must(s, err)
	entry := catalog.Entry{ID: run.ID, Sidecar: string(text), Series: job.Series()}
	entry.Signature, err = s.process.Key.Sign(keys.SidecarNamespace, text)
	must(s, err)
	for _, d := range job.Destinations {
		entry.Copies = append(entry.Copies, catalog.Copy{Destination: d.Name, Location: d.Location(), Status: catalog.Good, ReadBackAt: run.FinishedAt})
	}
	vouched := audit.BackupOf(sidecar, entry.Sidecar, s.process.Key.Public())
	must(s, s.process.Trail.Append(ctx, audit.Event{Type: audit.BackupCompleted, Actor: run.Actor, Artifact: run.ID, Schedule: run.Schedule, Backup: vouched}))
	must(s, catalog.Add(ctx, s.w, entry))
	return entry
}

// inventShop is a small company's month. No daemon may run on it: its sources do not exist.
func (s *site) inventShop(t *testing.T) {
	const day, mebibyte = 24 * time.Hour, 1 << 20
	declare(s, spec.Destination{Name: "offsite", Directory: &spec.Directory{Path: s.path("offsite")}})
	for _, name := range []string{"shop", "billing", "analytics"} {
		declare(s, spec.Source{Name: name, Runner: "db-1", Postgres: &spec.Postgres{Host: "127.0.0.1", Database: name, User: "backup"}})
	}
	declare(s, spec.Source{Name: "uploads", Runner: "db-1", Files: &spec.Files{Path: s.path("uploads")}})
	declare(s, spec.Source{Name: "wiki", Runner: "db-1", SQLite: &spec.SQLite{Path: s.path("wiki.db")}})
	lease := s.process.Lease
	lease.Host = "db-1.internal"
	must(s, lease.Renew(ctx, s.w))
	now := time.Now()
	const denied = "pg_dump: error: query failed: ERROR: permission denied for table invoices"
	for source, h := range map[string]history{
		"shop":      {"shop-nightly", 30, day, 6300 * mebibyte, 94 * time.Second, map[int]string{11: `destination "disk": no space left on device`}},
		"billing":   {"billing-hourly", 30, time.Hour, 412 * mebibyte, 8 * time.Second, map[int]string{0: denied}},
		"uploads":   {"uploads-nightly", 30, day, 48000 * mebibyte, 11 * time.Minute, nil},
		"wiki":      {"wiki", 17, 6 * time.Hour, 37 * mebibyte, time.Second, nil},
		"analytics": {"analytics-weekly", 9, 7 * day, 131000 * mebibyte, 38 * time.Minute, nil},
	} {
		synctest.Test(t, func(*testing.T) { // a schedule's due times count from when it was declared
			time.Sleep(time.Until(now.Add(-h.every / 3)))
			s.schedule(h.schedule, source, func(d *spec.Schedule) {
				d.Every = map[time.Duration]spec.Duration{time.Hour: "1h", 6 * time.Hour: "6h", day: "1d", 7 * day: "1w"}[h.every]
				d.Destinations, d.Retention = []string{"disk", "offsite"}, &spec.Retention{Last: new(3), Hourly: new(30), Monthly: new(12)}
				if h.every >= day {
					d.Retention = &spec.Retention{Last: new(3), Daily: new(30), Monthly: new(12)}
				}
			})
		})
		s.invent(h)
	}
	declare(s, spec.Drill{Name: "shop-weekly", Schedule: "shop-nightly", Target: "shop", Every: "1w"})
	drill := queue.Start(queue.Request{Kind: queue.Drill, Drill: "shop-weekly", Actor: "drill shop-weekly"})
	drilling, err := queue.Take(ctx, s.w, queue.DrillSlot(drill.Drill), lease.Process, drill, func(slot *queue.Slot) bool { slot.Created = 1; return true })
	must(s, err)
	drilling.Run.End(nil)
	drilling.Run.FinishedAt = now.Add(-25 * time.Minute)
	must(s, drilling.Finish(ctx))

	running := s.begin(s.job("shop-nightly"), time.Now().UTC().Add(-time.Minute))
	must(s, running.Run.Save(ctx, s.w))
	must(s, queue.Progress{Phase: "dumping", Done: 15500 * mebibyte, Total: 25000 * mebibyte}.Publish(ctx, s.w, running.Run))
}
