package files_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// pack makes a backup of a root directory and empty members.
func (f *fixture) pack(t *testing.T, members ...archive.Member) enginetest.Backup {
	t.Helper()
	backup, err := f.Pack(t.Context(), engine.Dump{Write: func(_ context.Context, w *archive.Writer) error {
		err := w.Add(archive.Member{Name: archive.Root, Type: archive.Directory, Mode: 0o755}, nil)
		for _, m := range members {
			err = errors.Join(err, w.Add(m, strings.NewReader("")))
		}
		return err
	}})
	must(t, err)
	return backup
}

func TestExtractionCannotLeaveItsDirectory(t *testing.T) {
	f := newFixture(t, "echo precious > victim")
	file := func(name string) archive.Member {
		return archive.Member{Name: name, Type: archive.Regular, Mode: 0o777}
	}
	dir := func(name string) archive.Member {
		return archive.Member{Name: name, Type: archive.Directory, Mode: 0o777}
	}
	symlink := func(name, to string) archive.Member {
		return archive.Member{Name: name, Type: archive.Symlink, Link: to}
	}
	link := func(name, to string) archive.Member {
		return archive.Member{Name: name, Type: archive.HardLink, Link: to}
	}
	before := describe(t, f.Path)
	for name, members := range map[string][]archive.Member{
		"dot dot":                  {file("../live/new")},
		"dot dot as a directory":   {dir("..")},
		"dot dot inside":           {dir("a"), file("a/../../live/new")},
		"absolute":                 {file(f.in("new"))},
		"through a symlink":        {symlink("s", f.Path), file("s/new")},
		"file over a symlink":      {symlink("s", f.in("victim")), file("s")},
		"directory over a symlink": {symlink("s", f.Path), dir("s"), file("s/new")},
		"FIFO over a symlink":      {symlink("s", f.in("victim")), {Name: "s", Type: archive.FIFO, Mode: 0o777}},
		"hard link out":            {link("h", "../live/victim")},
		"absolute hard link":       {link("h", f.in("victim"))},
		"hard link via a symlink":  {symlink("s", f.Path), link("h", "s/victim")},
		"a second root":            {dir(archive.Root)},
	} {
		t.Run(name, func(t *testing.T) {
			err := f.Restore(f.source(), f.pack(t, members...), spec.RestoreOptions{Into: filepath.Join(f.dir, "copy")})
			enginetest.WantError(t, err, "restoring")
			equal(t, "names", names(t, f.dir), "live live/victim")
			equal(t, "the tree outside", describe(t, f.Path), before)
			enginetest.Equal(t, "touched", f.Touched, false)
		})
	}
}

func TestManySmallFilesComeBackWithTheirDirectoriesTimes(t *testing.T) {
	f := newFixture(t, `mkdir wide; (cd wide; seq 2500 | split -l 1 -a 4; mkdir xaaba.d; seq 400000 | split -b 70000 - xaaba.d/)
		for n in $(seq 40); do mkdir -p deep/$n/in; echo $n > deep/$n/a; echo $n > deep/$n/in/b; echo $n > deep/$n/z; done
		ln deep/40/z deep/40/zz; ln wide/xadsd zlink; find . -type d -exec touch -t 202001020304 {} +`)
	into := filepath.Join(f.dir, "copy")
	must(t, f.Restore(f.source(), f.BackUp(f.source()), spec.RestoreOptions{Into: into}))
	equal(t, "the tree", describe(t, into), describe(t, f.Path))
}

func TestASmallFileThatCannotBeCreatedFailsTheRestore(t *testing.T) {
	f := newFixture(t, "true")
	tooLong := archive.Member{Name: "dir/" + strings.Repeat("n", 300), Type: archive.Regular}
	for _, later := range []int{0, 100} {
		members := []archive.Member{{Name: "dir", Type: archive.Directory, Mode: 0o755}, tooLong}
		for n := range later {
			members = append(members, archive.Member{Name: strconv.Itoa(n), Type: archive.Directory, Mode: 0o755})
		}
		err := f.Restore(f.source(), f.pack(t, members...), spec.RestoreOptions{Into: filepath.Join(f.dir, "copy")})
		enginetest.WantError(t, err, `restoring "dir/nnn`, "too long")
		equal(t, "names", names(t, f.dir), "live")
	}
}

func TestUserWhoCannotSetOwnersGetsTheFilesWithoutSetID(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, "true")
	backup := f.pack(t,
		archive.Member{Name: "dir", Type: archive.Directory, Mode: 0o500},
		archive.Member{Name: "dir/su", Type: archive.Regular, Mode: 0o6555, Xattrs: map[string]string{"user.a": "b"}},
		archive.Member{Name: "link", Type: archive.HardLink, Link: "dir/su"},
		archive.Member{Name: "null", Type: archive.CharDevice, Major: 1, Minor: 3},
	)
	into := filepath.Join(f.dir, "copy")
	must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: into}))
	equal(t, "names", names(t, into), "dir dir/su link")
	equal(t, "mode", shell(t, into, "ls -l link | cut -c1-10"), "-r-xr-xr-x")
	equal(t, "attributes", strings.Join(xattrs(filepath.Join(into, "link")), " "), "user.a:b")
	f.WantNote("the owner could not be restored")
	f.WantNote("a device")
}

func TestTakenNameIsRefusedUntouched(t *testing.T) {
	for _, take := range []string{"mkdir copy", "mkdir copy; touch copy/mine", "touch copy", "ln -s nowhere copy"} {
		f := newFixture(t, "touch a; cd ..; "+take)
		backup, o := f.BackUp(f.source()), spec.RestoreOptions{Into: filepath.Join(f.dir, "copy") + "/"}
		before := names(t, f.dir)
		for _, err := range []error{f.source().CheckTarget(t.Context(), o, backup.Sidecar), f.Load(f.source(), backup, o)} {
			if !errors.Is(err, engine.ErrExists) || f.Touched {
				t.Errorf("after %q: got %v, touched %v", take, err, f.Touched)
			}
		}
		equal(t, "names", names(t, f.dir), before)
	}
}

func TestRestoreThatCannotFitIsRefused(t *testing.T) {
	f := newFixture(t, "true")
	backup := f.BackUp(f.source())
	backup.Sidecar.DataSize = 1 << 62
	enginetest.WantError(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: filepath.Join(f.dir, "new", "copy")}), "free", "reserve")
	equal(t, "names", names(t, f.dir), "live")
}

func TestSwap(t *testing.T) {
	for name, c := range map[string]struct{ since, want string }{
		"keeps the old tree":  {"mv live/good live/bad", "live live/good old old/bad"},
		"live path is gone":   {"rm -r live", "live live/good"},
		"live path is a link": {"mv live/good live/bad; mv live real; ln -s real live", "live old old/bad real real/good"},
		"link dangles":        {"rm -r live; ln -s gone/real live", "gone gone/real gone/real/good live"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "touch good")
			backup := f.BackUp(f.source())
			shell(t, f.dir, c.since)
			must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: filepath.Join(f.dir, "old"), Swap: true}))
			equal(t, "names", names(t, f.dir), c.want)
			enginetest.Equal(t, "touched", f.Touched, true)
		})
	}
}

func TestSwapIsRefusedWhenOwnPathsWouldMove(t *testing.T) {
	f := newFixture(t, "mkdir store")
	f.Env.Own = []engine.OwnPath{{Path: f.in("store"), What: "the store", BackedUp: true}}
	err := f.Restore(f.source(), f.BackUp(f.source()), spec.RestoreOptions{Into: filepath.Join(f.dir, "old"), Swap: true})
	enginetest.WantError(t, err, "would move", "the store")
	equal(t, "names", names(t, f.dir), "live live/store")
}

func TestSwapIsRefusedWhenALinkLeadsIntoTheLiveTree(t *testing.T) {
	f := newFixture(t, "touch a")
	must(t, os.Symlink("live", filepath.Join(f.dir, "alias")))
	err := f.Restore(f.source(), f.BackUp(f.source()), spec.RestoreOptions{Into: filepath.Join(f.dir, "alias", "old"), Swap: true})
	enginetest.WantError(t, err, "lies inside")
	equal(t, "names", names(t, f.Path), "a")
}

func TestPlaintextIsNeverRestoredIntoADestination(t *testing.T) {
	f := newFixture(t, "touch a; cd ..; mkdir backups; ln -s backups alias")
	f.Env.Own = []engine.OwnPath{{Path: filepath.Join(f.dir, "backups"), What: `the destination "main"`}}
	backup := f.BackUp(f.source())
	for _, into := range []string{"backups/new/copy", "alias/copy"} {
		err := f.Restore(f.source(), backup, spec.RestoreOptions{Into: filepath.Join(f.dir, into)})
		enginetest.WantError(t, err, "lies inside", `the destination "main"`)
	}
	equal(t, "names", names(t, f.dir), "alias backups live live/a")
}

func TestUserWhoIsNotRootLinksIntoADirectoryThatEndsUpClosed(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, "true")
	backup := f.pack(t,
		archive.Member{Name: "dir", Type: archive.Directory, Mode: 0o100},
		archive.Member{Name: "dir/closed", Type: archive.Directory, Mode: 0o040},
		archive.Member{Name: "dir/closed/file", Type: archive.Regular, Mode: 0o644},
		archive.Member{Name: "link", Type: archive.HardLink, Link: "dir/closed/file"},
	)
	into := filepath.Join(f.dir, "copy")
	must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: into}))
	equal(t, "modes", shell(t, into, "ls -ld dir dir/closed | cut -c1-10 | xargs"), "d--x------ d---r-----")
	equal(t, "links", shell(t, into, "find link -links 2"), "link")
}
