package daemon

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

// artifacts returns a schedule's catalogue, or the whole one, newest first.
func (f *fixture) artifacts(schedule string) (list []catalog.Artifact) {
	f.t.Helper()
	c, err := catalog.Open(ctx, f.w)
	f.must(err)
	for a, err := range c.All(ctx, spec.Selector{Schedule: schedule}) {
		f.must(err)
		list = append(list, a)
	}
	return list
}

func (f *fixture) artifact(id string) catalog.Artifact {
	f.t.Helper()
	c, err := catalog.Open(ctx, f.w)
	f.must(err)
	a, err := c.Get(ctx, id)
	f.must(err)
	return a
}

func (f *fixture) latest() string {
	f.t.Helper()
	c, err := catalog.Open(ctx, f.w)
	f.must(err)
	a, _, err := c.Latest(ctx, spec.Selector{})
	f.must(err)
	f.expect(a != nil, "no backup is the latest")
	return a.ID
}

// kept returns the ids in the catalogue, oldest first.
func (f *fixture) kept() (ids []string) {
	f.t.Helper()
	for _, a := range slices.Backward(f.artifacts("")) {
		ids = append(ids, a.ID)
	}
	return ids
}

func (f *fixture) expectKept(ids ...string) {
	f.t.Helper()
	f.expect(slices.Equal(f.kept(), ids), "the catalogue has %v, and should have %v", f.kept(), ids)
	f.expectSound()
}

func (f *fixture) expectCopies(id string, want ...catalog.Status) {
	f.t.Helper()
	var got []catalog.Status
	for _, c := range f.artifact(id).Copies {
		got = append(got, c.Status)
	}
	f.expect(slices.Equal(got, want), "the copies of %s are %v, and should be %v", id, got, want)
}

// stored returns the files in a directory destination.
func (f *fixture) stored(dir string) (names []string) {
	f.t.Helper()
	f.must(filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && entry.Name() != "notes.txt" {
			names = append(names, name)
		}
		return err
	}))
	return names
}

func (f *fixture) object(destination, id string) string {
	f.t.Helper()
	return f.path(destination, f.artifact(id).Facts.Key)
}

// expectSound holds the directory destinations against the catalogue: every
// artifact is proven and whole, and no other file is there.
func (f *fixture) expectSound() {
	f.t.Helper()
	var want, got []string
	for _, a := range f.artifacts("") {
		f.expect(a.Listed(), "%s is not listed: %+v, %+v", a.ID, a.Proof, a.Copies)
		records, err := audit.Vouching(ctx, f.w, a.ID)
		f.expect(err == nil && len(records) == 1, "%s has %d records in the trail: %v", a.ID, len(records), err)
		for _, c := range a.Copies {
			f.expect(c.Status == catalog.Good, "the copy of %s in %s is %s: %s", a.ID, c.Destination, c.Status, c.Reason)
			if !filepath.IsAbs(c.Location.URL) {
				continue
			}
			stem := a.Facts.Stem()
			for key, sum := range map[string]digest.SHA256{stem.Object(): a.Facts.SHA256, stem.Sidecar(): digest.Of(a.Sidecar), stem.Signature(): digest.Of(a.Signature)} {
				data, err := os.ReadFile(filepath.Join(c.Location.URL, key))
				f.expect(err == nil && digest.Of(data) == sum, "%s in %s is not what was signed: %v", key, c.Destination, err)
				want = append(want, filepath.Join(c.Location.URL, key))
			}
		}
	}
	destinations, err := declared.All[spec.Destination](ctx, f.w)
	f.must(err)
	for d := range destinations.Current() {
		if d.Directory != nil {
			got = append(got, f.stored(d.Directory.Path)...)
		}
	}
	for _, name := range got {
		f.expect(slices.Contains(want, name), "%s belongs to no backup", name)
	}
}

// backups returns a schedule's backup runs that have begun, oldest first.
func (f *fixture) backups(schedule string) []queue.Run {
	f.t.Helper()
	runs, err := queue.Runs(ctx, f.w, schedule, 10_000)
	f.must(err)
	slices.Reverse(runs)
	return slices.DeleteFunc(runs, func(r queue.Run) bool { return r.Kind != queue.Backup || r.Status == queue.Queued })
}

func (f *fixture) lastBackup(schedule string) queue.Run {
	f.t.Helper()
	runs := f.backups(schedule)
	f.expect(len(runs) > 0, "schedule %q has not run", schedule)
	return runs[len(runs)-1]
}

func (f *fixture) run(id string) queue.Run {
	f.t.Helper()
	run, err := queue.FindRun(ctx, f.w, id)
	f.must(err)
	return run
}

// expectRun looks for mention in the run's error and notes.
func (f *fixture) expectRun(run queue.Run, want queue.Status, mention string) {
	f.t.Helper()
	said := run.Error + strings.Join(run.Notes, "\n")
	f.expect(run.Status == want && strings.Contains(said, mention), "the run is %s with %q, and should be %s with %q", run.Status, said, want, mention)
}

func (f *fixture) expectStatuses(schedule string, want ...queue.Status) {
	f.t.Helper()
	var got []queue.Status
	for _, run := range f.backups(schedule) {
		got = append(got, run.Status)
	}
	f.expect(slices.Equal(got, want), "the runs of %q are %v, and should be %v", schedule, got, want)
}

// expectStarts compares, to the second, when a schedule's runs began on a fake clock.
func (f *fixture) expectStarts(schedule string, want ...time.Duration) {
	f.t.Helper()
	var got []time.Duration
	for _, run := range f.backups(schedule) {
		got = append(got, run.StartedAt.Sub(year(2000)).Truncate(time.Second))
	}
	f.expect(slices.Equal(got, want), "%q ran at %v, and should have at %v", schedule, got, want)
}

func (f *fixture) status() status.Report {
	f.t.Helper()
	report, err := status.Read(ctx, f.w)
	f.must(err)
	return report
}

func (f *fixture) events(kind audit.Type) []audit.Record {
	f.t.Helper()
	records, _, err := audit.Log(ctx, f.w, audit.Query{Type: string(kind), Limit: 1000})
	f.must(err)
	return records
}

func (f *fixture) receipt(requestID string) review.Receipt {
	f.t.Helper()
	receipt, _, err := review.Find(ctx, f.w, requestID)
	f.must(err)
	return receipt
}

func (f *fixture) job(schedule string) declared.Job {
	f.t.Helper()
	set, err := declared.Load(ctx, f.w)
	f.must(err)
	job, err := set.Job(schedule)
	f.must(err)
	return job
}
