package declared

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// declarations is a workspace with one schedule, and all that it refers to.
type declarations struct {
	store.Workspace
	schedule spec.Schedule
}

func files(name, runner, path string) spec.Source {
	return spec.Source{Name: name, Runner: runner, Files: &spec.Files{Path: path}}
}

func newDeclarations(t *testing.T) declarations {
	w := newWorkspace(t)
	_, recipient, err := keys.NewIdentity(false)
	is(t, err, nil)
	schedule := spec.Schedule{Name: "nightly", Source: "shop", Destinations: []string{"a", "b"}, Recipients: []string{recipient}, Every: "1d"}
	declare(t, w, runner("db", newKey(t)))
	declare(t, w, spec.Recipient{Name: "ops", PublicKey: "# ops\r\n" + recipient + "\r\n"})
	declare(t, w, directory("a", "/mnt/a"))
	declare(t, w, directory("b", "/mnt/b"))
	declare(t, w, files("shop", "db", "/srv/shop"))
	declare(t, w, schedule)
	return declarations{w, schedule}
}

func load(t *testing.T, w store.Workspace) Set {
	t.Helper()
	set, err := Load(t.Context(), w)
	is(t, err, nil)
	return set
}

func (d declarations) job(t *testing.T) Job {
	t.Helper()
	job, err := load(t, d.Workspace).Job("nightly")
	is(t, err, nil)
	return job
}

func TestJobNeverDropsWhatItRefersTo(t *testing.T) {
	for want, change := range map[string]func(store.Workspace){
		`source "shop" is not declared`:        func(w store.Workspace) { destroy[spec.Source](t, w, "shop") },
		`runner "db" is not declared`:          func(w store.Workspace) { destroy[spec.Runner](t, w, "db") },
		`destination "b" is not declared`:      func(w store.Workspace) { destroy[spec.Destination](t, w, "b") },
		"not declared as an agecask_recipient": func(w store.Workspace) { destroy[spec.Recipient](t, w, "ops") },
		"are the same place":                   func(w store.Workspace) { declare(t, w, directory("b", "/mnt/a/")) },
		"lies inside the destination":          func(w store.Workspace) { declare(t, w, directory("b", filepath.Dir(w.String()))) },
	} {
		d := newDeclarations(t)
		if job := d.job(t); len(job.Destinations) != 2 || len(job.Recipients) != 1 {
			t.Fatalf("got %+v", job)
		}
		change(d.Workspace)
		_, err := load(t, d.Workspace).Job("nightly")
		says(t, err, want)
	}
}

func TestScheduleNeedsItsRecipientsDeclared(t *testing.T) {
	d := newDeclarations(t)
	is(t, CheckRecipients(t.Context(), d.Workspace, d.schedule), nil)
	d.schedule.Recipients = append(d.schedule.Recipients, string(newKey(t)))
	says(t, CheckRecipients(t.Context(), d.Workspace, d.schedule), "not declared")
}

func TestBadRecordCostsOnlyItself(t *testing.T) {
	d := newDeclarations(t)
	invalid := Record[spec.Source]{"empty", []Revision[spec.Source]{{Spec: &spec.Source{Name: "empty"}}}}
	is(t, store.Save(t.Context(), d, d.Client("source").Child("empty"), invalid, store.Absent), nil)
	is(t, d.Put(t.Context(), d.Client("source").Child("torn"), []byte("{"), store.Absent), nil)
	set := load(t, d.Workspace)
	says(t, set.Unusable, `source "empty"`)
	says(t, set.Unusable, "source/torn")
	if len(set.Sources) != 1 || d.job(t).Source.Name != "shop" {
		t.Errorf("got %+v", set.Sources)
	}

	is(t, os.RemoveAll(d.String()), nil)
	_, err := Load(t.Context(), d.Workspace)
	is(t, err, store.ErrNoStore)
}

func TestGenerationGrowsWithEveryChange(t *testing.T) {
	d := newDeclarations(t)
	declare(t, d.Workspace, files("fresh", "db", "/srv/fresh"))
	for i, change := range []func(){
		func() { declare(t, d.Workspace, files("shop", "db", "/srv/typo")) },
		func() { declare(t, d.Workspace, directory("b", "/mnt/c")) },
		func() { d.schedule.Source = "fresh"; declare(t, d.Workspace, d.schedule) },
	} {
		before := d.job(t).Generation
		change()
		if after := d.job(t).Generation; after <= before {
			t.Errorf("change %d: from %d to %d", i, before, after)
		}
	}
}

func TestSeriesEndsWhenTheDataIsOther(t *testing.T) {
	d := newDeclarations(t)
	w := d.Workspace
	declare(t, w, runner("web", newKey(t)))
	source := func(s spec.Source) func() { return func() { declare(t, w, s) } }
	postgres := func(runner, host, database string) func() {
		return source(spec.Source{Name: "shop", Runner: runner, Postgres: &spec.Postgres{Host: host, Database: database, User: "backup"}})
	}
	for _, step := range []struct {
		name   string
		change func()
		same   bool
	}{
		{"the path is respelled", source(files("shop", "db", "/srv/shop/")), true},
		{"the timing changes", func() { d.schedule.Every = "1h"; declare(t, w, d.schedule) }, true},
		{"the name is used again", func() { destroy[spec.Schedule](t, w, "nightly"); declare(t, w, d.schedule) }, false},
		{"another path", source(files("shop", "db", "/srv/other")), false},
		{"that path on another runner", source(files("shop", "web", "/srv/other")), false},
		{"another engine", postgres("db", "pg.test", "shop"), false},
		{"that server from another runner", postgres("web", "pg.test", "shop"), true},
		{"another database", postgres("web", "pg.test", "mail"), false},
		{"another server", postgres("web", "127.0.0.1", "mail"), false},
		{"another runner's loopback", postgres("db", "127.0.0.1", "mail"), false},
	} {
		before := d.job(t).Series()
		step.change()
		if same := d.job(t).Series() == before; same != step.same {
			t.Errorf("%s: the same series is %t", step.name, same)
		}
	}
}

func TestRenamedDestinationIsFoundByItsLocation(t *testing.T) {
	all := load(t, newDeclarations(t).Workspace).Destinations
	if d, found := DestinationAt(all, "a", spec.Location{URL: "/mnt/b"}); !found || d.Name != "b" {
		t.Errorf("got %+v", d)
	}
	if d, found := DestinationAt(all, "a", spec.Location{URL: "/mnt/gone"}); found {
		t.Errorf("got %+v", d)
	}
}

func TestStoreMustLieOutsideADestination(t *testing.T) {
	dir := t.TempDir()
	is(t, os.MkdirAll(filepath.Join(dir, "backups", "store"), 0o700), nil)
	is(t, os.Symlink("backups", filepath.Join(dir, "link")), nil)
	for _, c := range []struct {
		destination, store string
		apart              bool
	}{
		{"backups", "backups", false}, {"backups", "backups/store", false}, {"link", "backups/store", false},
		{"backups", "link/store", false}, {"backups", "link/not/yet", false}, {"backups", "backups-store", true},
	} {
		if err := CheckApart(directory("main", filepath.Join(dir, c.destination)), filepath.Join(dir, c.store)); (err == nil) != c.apart {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
