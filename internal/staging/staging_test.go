package staging

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var must = testenv.Must

func open(t *testing.T, parent string) *Area {
	t.Helper()
	a, err := Open(parent)
	must(t, err)
	t.Cleanup(func() { _ = a.locked.Close() })
	return a
}

// startJob leaves a staged file, and a half-built tree beside a target.
func startJob(t *testing.T, a *Area) (staged, partial string) {
	t.Helper()
	dir, err := a.NewDir()
	must(t, err)
	staged = dir.NewPath()
	partial, err = dir.Beside(filepath.Join(t.TempDir(), "target"))
	must(t, errors.Join(err, os.WriteFile(staged, nil, 0o600), os.MkdirAll(filepath.Join(partial, "a", "b"), 0o700), os.Chmod(filepath.Join(partial, "a"), 0o500)))
	return staged, partial
}

func wantExist(t *testing.T, want bool, names ...string) {
	t.Helper()
	for _, name := range names {
		if exists, err := fsys.Exists(name); err != nil || exists != want {
			t.Errorf("%s exists: %v, %v", name, exists, err)
		}
	}
}

func TestNextProcessClearsAwayOnlyWhatADeadOneLeft(t *testing.T) {
	parent := t.TempDir()
	crashed, alive := open(t, parent), open(t, parent)
	lostFile, lostTree := startJob(t, crashed)
	keptFile, keptTree := startJob(t, alive)
	must(t, crashed.locked.Close()) // all that the kernel does for a killed process

	next := open(t, parent)
	wantExist(t, false, lostFile, lostTree)
	wantExist(t, true, keptFile, keptTree)
	if !next.Dead(crashed.ProcessID) || next.Dead(alive.ProcessID) || next.Dead(next.ProcessID) {
		t.Error("the dead are not told from the living")
	}
	if next.RootID != alive.RootID || next.RootID == open(t, t.TempDir()).RootID {
		t.Error("the root's id does not say who shares it")
	}
	must(t, alive.Close())
	wantExist(t, false, keptFile, keptTree, alive.dir(alive.ProcessID))
}

func TestWhatWasPublishedOutlivesItsJob(t *testing.T) {
	a := open(t, t.TempDir())
	_, partial := startJob(t, a)
	target := filepath.Join(filepath.Dir(partial), "target")
	must(t, errors.Join(os.Chmod(filepath.Join(partial, "a"), 0o700), os.Rename(partial, target), a.Close()))
	wantExist(t, true, filepath.Join(target, "a", "b"))
}

func TestRootThatOthersCouldReachIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(root string) error{
		"readable": func(root string) error { return os.Chmod(root, 0o755) },
		"a link": func(root string) error {
			return errors.Join(os.Rename(root, root+"-real"), os.Symlink(root+"-real", root))
		},
	} {
		parent := t.TempDir()
		must(t, spoil(open(t, parent).Root))
		if _, err := Open(parent); err == nil || !strings.Contains(err.Error(), "0700") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestRoomIncludesTheReserve(t *testing.T) {
	dir := t.TempDir()
	free, err := fsys.FreeBytes(dir)
	must(t, errors.Join(err, CheckRoom(dir, 1)))
	if err := CheckRoom(dir, free); err == nil || !strings.Contains(err.Error(), "512 MiB") {
		t.Errorf("got %v", err)
	}
}
