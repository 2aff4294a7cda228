package declared

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want %q", err, want)
	}
}

func newWorkspace(t *testing.T) store.Workspace {
	s, err := store.OpenDirectory(filepath.Join(t.TempDir(), "store"))
	is(t, err, nil)
	w, err := store.Establish(t.Context(), s, "default")
	is(t, err, nil)
	return w
}

func get[T spec.Declaration](t *testing.T, w store.Workspace, name string) Record[T] {
	t.Helper()
	record, err := Get[T](t.Context(), w, name)
	is(t, err, nil)
	return record
}

// declare creates or updates, as an apply would.
func declare[T spec.Declaration](t *testing.T, w store.Workspace, declaration T) {
	t.Helper()
	_, err := Create(t.Context(), w, declaration, "ann")
	if errors.Is(err, ErrExists) {
		_, err = Update(t.Context(), w, declaration, get[T](t, w, declaration.DeclaredName()).Revision(), "ann")
	}
	is(t, err, nil)
}

func destroy[T spec.Declaration](t *testing.T, w store.Workspace, name string) {
	t.Helper()
	is(t, Delete[T](t.Context(), w, name, get[T](t, w, name).Revision(), "ann"), nil)
}

func directory(name, path string) spec.Destination {
	return spec.Destination{Name: name, Directory: &spec.Directory{Path: path}}
}

func TestLifeOfADeclaration(t *testing.T) {
	ctx, w := t.Context(), newWorkspace(t)
	_, err := Update(ctx, w, directory("main", "/a"), 0, "ann")
	is(t, err, Undeclared{spec.KindDestination, "main"})
	first, err := Create(ctx, w, directory("main", "/a"), "ann")
	is(t, err, nil)
	_, err = Create(ctx, w, directory("main", "/x"), "bob")
	is(t, err, ErrExists)
	second, err := Update(ctx, w, directory("main", "/b"), first, "bob")
	is(t, err, nil)
	_, err = Update(ctx, w, directory("main", "/x"), first, "ann")
	is(t, err, ErrStale)
	says(t, err, "bob wrote revision 2")
	is(t, Delete[spec.Destination](ctx, w, "main", first, "ann"), ErrStale)
	is(t, Delete[spec.Destination](ctx, w, "main", second, "ann"), nil)
	is(t, Delete[spec.Destination](ctx, w, "main", second, "ann"), nil)
	_, _, err = Find[spec.Destination](ctx, w, "main")
	is(t, err, Undeclared{spec.KindDestination, "main"})
	declare(t, w, directory("main", "/c"))
	_, err = Update(ctx, w, directory("main", "/x"), first, "ann")
	is(t, err, ErrStale)

	record, history := get[spec.Destination](t, w, "main"), ""
	for revision := range record.Revision() + 2 {
		if d, existed := record.At(revision); existed {
			history += d.Directory.Path
		} else {
			history += "-"
		}
	}
	if history != "-/a/b-/c-" || record.Created().Revision != 4 {
		t.Errorf("the history is %s, created at revision %d", history, record.Created().Revision)
	}
}

func TestInvalidDeclarationIsNotStored(t *testing.T) {
	w := newWorkspace(t)
	for path, want := range map[string]string{"relative": "directory.path", spec.Unknown: "not known yet"} {
		_, err := Create(t.Context(), w, directory("main", path), "ann")
		says(t, err, want)
	}
	if record := get[spec.Destination](t, w, "main"); record.Revision() > 0 {
		t.Errorf("stored %+v", record)
	}
}

func TestWritesAreAnnounced(t *testing.T) {
	w := newWorkspace(t)
	before, _ := w.Announcement(t.Context())
	declare(t, w, directory("main", "/a"))
	if after, err := w.Announcement(t.Context()); err != nil || after == before {
		t.Errorf("got %q, %v", after, err)
	}
}

func TestWorkspacesShareOnlyRunners(t *testing.T) {
	w := newDeclarations(t).Workspace
	w.Name = "other"
	if set := load(t, w); len(set.Runners) != 1 || len(set.Schedules)+len(set.Sources)+len(set.Destinations)+len(set.Recipients) > 0 {
		t.Errorf("another workspace sees %+v", set)
	}
}
