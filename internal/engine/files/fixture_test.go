package files_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/engine/files"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var (
	must  = testenv.Must
	shell = enginetest.Shell
	equal = enginetest.Equal[string]
)

// fixture is a source at dir/live.
type fixture struct {
	*enginetest.Host
	spec.Files
	dir string
}

// newFixture fills the source by running a script in it.
func newFixture(t *testing.T, script string) *fixture {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, fsys.RemoveAll(dir)) })
	f := &fixture{enginetest.NewHost(t), spec.Files{Path: filepath.Join(dir, "live")}, dir}
	must(t, os.Mkdir(f.Path, 0o755))
	shell(t, f.Path, script)
	return f
}

func (f *fixture) source() engine.Engine { return files.New(f.Files, f.Env) }

func (f *fixture) in(name string) string { return filepath.Join(f.Path, name) }

// copy backs the tree up, and returns the path that it was restored to.
func (f *fixture) copy(t *testing.T) string {
	t.Helper()
	into := filepath.Join(f.dir, "copy")
	must(t, fsys.RemoveAll(into))
	must(t, f.Restore(f.source(), f.BackUp(f.source()), spec.RestoreOptions{Into: into}))
	return into
}

func names(t *testing.T, root string) string {
	t.Helper()
	return shell(t, root, "find . -mindepth 1 | cut -c3- | LC_ALL=C sort | xargs")
}

// describe lists all that a backup promises to keep.
func describe(t *testing.T, root string) string {
	t.Helper()
	var lines strings.Builder
	firstNames := map[uint64]string{}
	must(t, filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
		must(t, err)
		name, st := strings.TrimPrefix(path, root), info.Sys().(*syscall.Stat_t)
		if firstNames[st.Ino] == "" {
			firstNames[st.Ino] = name
		}
		link, _ := os.Readlink(path)
		fmt.Fprintf(&lines, "%q %v %d:%d %v =%q ->%q %q", name, info.Mode(), st.Uid, st.Gid, info.ModTime(), firstNames[st.Ino], link, xattrs(path))
		if info.Mode().IsRegular() {
			content, err := os.ReadFile(path)
			must(t, err)
			fmt.Fprintf(&lines, " %x", sha256.Sum256(content))
		}
		return lines.WriteByte('\n')
	}))
	return lines.String()
}

func xattrs(path string) (pairs []string) {
	buffer := make([]byte, 4096)
	n, _ := unix.Llistxattr(path, buffer)
	for name := range strings.FieldsFuncSeq(string(buffer[:max(n, 0)]), func(r rune) bool { return r == 0 }) {
		n, _ := unix.Lgetxattr(path, name, buffer)
		pairs = append(pairs, name+":"+string(buffer[:max(n, 0)]))
	}
	slices.Sort(pairs)
	return pairs
}

// rerunUnprivileged runs the test in a process to which file modes apply, unless this is one.
func rerunUnprivileged(t *testing.T) (reran bool) {
	t.Helper()
	if os.Geteuid() != 0 {
		return false
	}
	cmd := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.SysProcAttr = testenv.Unprivileged()
	if output, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, output)
	}
	return true
}
