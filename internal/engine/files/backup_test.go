package files_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestTreeComesBackIdentical(t *testing.T) {
	f := newFixture(t, `
		mkdir -p empty a/b sticky read-only; : > zero; seq 400000 > a/large; head -c 262144 a/large > exactly-a-buffer
		echo x > a/b/first; ln a/b/first second; ln a/b/first read-only/third; echo y > setuid
		ln -s a/large link; ln -s /nowhere/../x dangling; ln -s a dir-link; mkfifo -m 640 fifo`)
	for _, name := range []string{"new\nline", "cr\r", `back\slash`, "\xff\xfe", " space ", "-rf", "[a]*", "%41", "..."} {
		must(t, os.WriteFile(f.in(name), []byte(name), 0o644))
		must(t, os.Symlink(name, f.in("to "+name)))
	}
	must(t, os.WriteFile(f.in(strings.Repeat("n", 255)), nil, 0o644))
	for _, name := range []string{".", "a", "zero"} {
		for key, value := range map[string]string{"user.a=b%3D": "\x00\xff\n", "user.empty": ""} {
			must(t, unix.Setxattr(f.in(name), key, []byte(value), 0))
		}
	}
	if os.Geteuid() == 0 {
		shell(t, f.Path, "chown -h 3000000:1234 setuid link a fifo")
	}
	shell(t, f.Path, "chmod 6755 setuid; chmod 1777 sticky; chmod 555 read-only; chmod 400 zero; chmod 2750 .")
	must(t, os.Chtimes(f.in("a"), time.Time{}, time.Unix(-86400, 5)))
	must(t, os.Chtimes(f.in("zero"), time.Time{}, time.Unix(1<<33, 123456789)))

	before := describe(t, f.Path)
	equal(t, "the copy", describe(t, f.copy(t)), before)
	equal(t, "the source", describe(t, f.Path), before)
	equal(t, "notes", f.Notes, "")
}

func TestSparseFilesKeepTheirHoles(t *testing.T) {
	const size = 16 << 20
	f := newFixture(t, "true")
	layouts := map[string][]int64{"all hole": nil, "ends in a hole": {0, 5 << 20}, "ends in data": {1 << 20, size - 4}}
	for name, offsets := range layouts {
		file, err := os.Create(f.in(name))
		must(t, err)
		for _, offset := range offsets {
			_, err := file.WriteAt([]byte("data"), offset)
			must(t, err)
		}
		must(t, errors.Join(file.Truncate(size), file.Close()))
	}
	restored := f.copy(t)
	equal(t, "the copy", describe(t, restored), describe(t, f.Path))
	for name := range layouts {
		var st unix.Stat_t
		if must(t, unix.Stat(filepath.Join(restored, name), &st)); st.Blocks*512 > size/16 {
			t.Errorf("%q takes %d blocks", name, st.Blocks)
		}
	}
}

func TestHolesPastTheLastExtentAreStoredAsZeros(t *testing.T) {
	const page, extents = 4096, archive.MaxExtents + 1
	const size = extents * 2 * page
	var memory unix.Statfs_t // a disk may take many seconds over so many extents
	if unix.Statfs("/dev/shm", &memory) == nil && memory.Bavail > 4*size/page {
		t.Setenv("TMPDIR", "/dev/shm")
	}
	f := newFixture(t, "true")
	file, err := os.Create(f.in("sieve"))
	must(t, err)
	for i := range int64(extents) {
		_, err := file.WriteAt(strconv.AppendInt(nil, i, 10), i*2*page)
		must(t, err)
	}
	must(t, errors.Join(file.Truncate(size), file.Close()))

	backup := f.BackUp(f.source())
	// The last extent takes in the hole before it, and all that follows.
	enginetest.Equal(t, "holes left out", (size-backup.Sidecar.DataSize)/page, 20_000-2)
	must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: filepath.Join(f.dir, "copy")}))
	shell(t, f.dir, "cmp live/sieve copy/sieve")
}

func TestTreeMayBeDeeperThanAPathIsLong(t *testing.T) {
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 30)
	f := newFixture(t, "true")
	live, err := os.OpenRoot(f.Path)
	must(t, err)
	defer live.Close()
	must(t, errors.Join(live.MkdirAll(deep, 0o755), live.WriteFile(deep+"file", []byte("bottom"), 0o644), live.Link(deep+"file", "z")))
	restored, err := os.OpenRoot(f.copy(t))
	must(t, err)
	defer restored.Close()
	for _, name := range []string{deep + "file", "z"} {
		content, err := restored.ReadFile(name)
		must(t, err)
		equal(t, "content", string(content), "bottom")
	}
}

func TestIncludeAndExclude(t *testing.T) {
	f := newFixture(t, "mkdir -p a/b c/d empty; touch a/x.log a/b/y.log a/b/z c/d/w top.log '[id]'; ln a/b/z c/link")
	for _, c := range []struct{ include, exclude, want string }{
		{"a/b", "", "a a/b a/b/y.log a/b/z"},
		{"./a/b/z empty/", "", "a a/b a/b/z empty"},
		{"**/*.log", "", "a a/b a/b/y.log a/x.log top.log"},
		{"*/d/*", "", "c c/d c/d/w"},
		{"{a/b,c/d}/?", "", "a a/b a/b/z c c/d c/d/w"},
		{"[id]", "", "[id]"},
		{"c/link", "", "c c/link"},
		{"a", "**/*.log", "a a/b a/b/z"},
		{"", "a c/d *.log", "[id] c c/link empty"},
	} {
		f.Include, f.Exclude = strings.Fields(c.include), strings.Fields(c.exclude)
		equal(t, "include "+c.include+", exclude "+c.exclude, names(t, f.copy(t)), c.want)
	}
}

func TestMistakenSourceFailsNamingThePath(t *testing.T) {
	for want, change := range map[string]func(*fixture){
		`"uploadz"`:          func(f *fixture) { f.Include = []string{"uploads", "uploadz"} },
		`"uploads/a"`:        func(f *fixture) { f.Include, f.Exclude = []string{"uploads/a"}, []string{"uploads"} },
		"a is not a dir":     func(f *fixture) { f.Path = f.in("uploads/a") },
		"cannot be a source": func(f *fixture) { f.Env.Own = []engine.OwnPath{{Path: f.Path, What: "a destination"}} },
	} {
		f := newFixture(t, "mkdir uploads; touch uploads/a")
		change(f)
		_, err := f.TryBackUp(t.Context(), f.source())
		enginetest.WantError(t, err, want)
	}
}

func TestUnreadableEntryFailsUnlessExcluded(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	for _, create := range []string{"touch", "mkdir"} {
		f := newFixture(t, "mkdir a; "+create+" a/private; chmod 0 a/private")
		_, err := f.TryBackUp(t.Context(), f.source())
		enginetest.WantError(t, err, f.in("a/private"), "permission denied", "exclude")
		f.Exclude = []string{"a/private"}
		equal(t, "names", names(t, f.copy(t)), "a")
	}
}

func TestOwnPathsAreLeftOutAndNoted(t *testing.T) {
	f := newFixture(t, "mkdir backups store .agecask-partial-X; touch backups/old runner.key data; ln runner.key alias; ln -s live/backups ../via-link")
	f.Env.Own = []engine.OwnPath{
		{Path: f.in("runner.key"), What: "the runner's key"},
		{Path: filepath.Join(f.dir, "via-link"), What: "a destination"},
		{Path: f.in("store"), What: "the store", BackedUp: true},
	}
	equal(t, "names", names(t, f.copy(t)), "data store")
	f.WantNote("runner.key", "the runner's key")
	f.WantNote("alias", "the runner's key")
	f.WantNote("backups", "a destination")
	f.WantNote("a restore in progress")
}

// onSocket runs during the walk, when it has listed the directory and meets the socket "m".
func (f *fixture) onSocket(t *testing.T, act func()) {
	t.Chdir(f.Path) // a socket's path must be short
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(t, err)
	must(t, errors.Join(syscall.Bind(fd, &syscall.SockaddrUnix{Name: "m"}), syscall.Close(fd)))
	note := f.Env.Note
	f.Env.Note = func(format string, args ...any) {
		if note(format, args...); strings.Contains(format, "socket") {
			act()
		}
	}
}

func TestSocketAndVanishedFilesAreNoted(t *testing.T) {
	f := newFixture(t, "touch a vanishes was-file; mkdir vanishing-dir was-dir ../outside; touch ../outside/secret")
	f.onSocket(t, func() { shell(t, f.Path, "rm -r vanish* was-*; mkdir was-file; ln -s ../outside was-dir") })
	equal(t, "names", names(t, f.copy(t)), "a was-dir was-file")
	f.WantNote(f.in("m"), "socket")
	f.WantNote(f.in("vanishes"), "vanished")
	f.WantNote(f.in("vanishing-dir"), "vanished")
}

func TestIncludedLinkIsNoted(t *testing.T) {
	f := newFixture(t, "mkdir release; ln -s release current")
	f.Include = []string{"current/"}
	equal(t, "names", names(t, f.copy(t)), "current")
	f.WantNote(f.in("current"), "not what it leads to")
}

func TestCancellationStopsTheWalk(t *testing.T) {
	f := newFixture(t, "touch z")
	ctx, cancel := context.WithCancel(t.Context())
	f.onSocket(t, cancel)
	if _, err := f.TryBackUp(ctx, f.source()); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestGrowingLogIsStoredAsAPrefixAndNoted(t *testing.T) {
	f := newFixture(t, "seq 500000 > log")
	log, err := os.OpenFile(f.in("log"), os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	defer log.Close()
	go func() {
		for err := error(nil); err == nil; time.Sleep(time.Millisecond) { // paces the writer, so that the log stays small
			_, err = log.WriteString("one more line\n")
		}
	}()
	testenv.Eventually(t, "a backup that meets a write", func() bool {
		stored, err := os.ReadFile(filepath.Join(f.copy(t), "log"))
		must(t, err)
		live, err := os.ReadFile(f.in("log"))
		must(t, err)
		if !bytes.HasPrefix(live, stored) || !bytes.Contains(stored, []byte("\n500000\n")) {
			t.Fatalf("the %d stored bytes are not the start of the log", len(stored))
		}
		return f.Notes != ""
	})
	f.WantNote(f.in("log"), "changed while it was read")
}
