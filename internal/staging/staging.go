// Package staging gives each process private scratch space, and clears away
// what a dead process left. A process holds a lock on its directory for life,
// so an unlocked one is dead for certain.
package staging

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	// Reserve is the room that a restore leaves free.
	Reserve = 512 << 20

	processPrefix = "process-"
	siblingPrefix = ".agecask-partial-"
)

// Area is one process's share of the staging root.
type Area struct {
	// Root is shared by all of one user's processes on this host.
	Root string
	// RootID is the same for two processes only if they see each other's locks.
	RootID string
	// ProcessID is unique to this process.
	ProcessID string
	locked    *os.File
}

// Open makes this process's directory below parent, or the system's temporary
// directory, and removes those of dead processes.
func Open(parent string) (*Area, error) {
	if parent == "" {
		parent = os.TempDir()
	}
	root, err := filepath.Abs(filepath.Join(parent, fmt.Sprintf("agecask-%d", os.Geteuid())))
	if err != nil {
		return nil, err
	}
	a := &Area{Root: root, ProcessID: strings.ToLower(rand.Text())}
	if err := a.open(); err != nil {
		return nil, fmt.Errorf("preparing the staging directory: %w", err)
	}
	return a, nil
}

func (a *Area) open() error {
	if err := os.MkdirAll(a.Root, 0o700); err != nil {
		return err
	}
	info, err := os.Lstat(a.Root)
	if err != nil {
		return err
	}
	if st, ok := info.Sys().(*syscall.Stat_t); !ok || !info.IsDir() || int(st.Uid) != os.Geteuid() || info.Mode().Perm() != 0o700 {
		return fmt.Errorf("%s must be a directory of this user with mode 0700", a.Root)
	}
	// The root's lock keeps a sweep from seeing a directory between its making and its locking.
	root, err := lockDir(a.Root, unix.LOCK_EX)
	if err != nil {
		return err
	}
	defer root.Close()
	if a.RootID, err = a.readRootID(); err != nil {
		return err
	}
	if err := a.sweep(); err != nil {
		return err
	}
	if err := os.Mkdir(a.dir(a.ProcessID), 0o700); err != nil {
		return err
	}
	a.locked, err = lockDir(a.dir(a.ProcessID), unix.LOCK_EX)
	return err
}

func (a *Area) readRootID() (string, error) {
	link := filepath.Join(a.Root, "id")
	if err := os.Symlink(rand.Text(), link); err != nil && !errors.Is(err, fs.ErrExist) {
		return "", err
	}
	id, err := os.Readlink(link)
	if err != nil {
		return "", err
	}
	host, err := os.Hostname() // a root that was copied into an image is on many hosts
	return host + " " + id, err
}

func lockDir(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(f.Fd()), how); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (a *Area) dir(process string) string { return filepath.Join(a.Root, processPrefix+process) }

// Dead reports whether a process that had the same RootID has ended.
func (a *Area) Dead(process string) bool {
	f, err := lockDir(a.dir(process), unix.LOCK_SH|unix.LOCK_NB)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return f.Close() == nil
}

func (a *Area) sweep() error {
	entries, err := os.ReadDir(a.Root)
	for _, entry := range entries {
		if process, ok := strings.CutPrefix(entry.Name(), processPrefix); ok && a.Dead(process) {
			// What cannot be removed now is tried again by the next process, and must not stop backups.
			_ = removeProcess(a.dir(process))
		}
	}
	return err
}

func removeProcess(dir string) error {
	jobs, err := os.ReadDir(dir)
	for _, job := range jobs {
		err = errors.Join(err, Dir(filepath.Join(dir, job.Name())).Remove())
	}
	if err != nil {
		return err
	}
	return os.Remove(dir)
}

// Close removes this process's directory.
func (a *Area) Close() error {
	return errors.Join(removeProcess(a.dir(a.ProcessID)), a.locked.Close())
}

// Dir is the private scratch directory of one job.
type Dir string

// NewDir makes a directory, which the caller must Remove.
func (a *Area) NewDir() (Dir, error) {
	dir, err := os.MkdirTemp(a.dir(a.ProcessID), "job-")
	return Dir(dir), err
}

// NewPath returns an unused name in the directory.
func (d Dir) NewPath() string { return filepath.Join(string(d), rand.Text()) }

// Beside returns an unused name next to target, for building what is then
// renamed to it. Whatever still has that name is removed with the directory.
func (d Dir) Beside(target string) (string, error) {
	name := siblingPrefix + rand.Text()
	sibling := filepath.Join(filepath.Dir(target), name)
	return sibling, os.Symlink(sibling, filepath.Join(string(d), name))
}

// IsPartial reports whether a file name came from Beside.
func IsPartial(name string) bool { return strings.HasPrefix(name, siblingPrefix) }

// Remove deletes the directory and what was built beside any target.
func (d Dir) Remove() error {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if sibling, linkErr := os.Readlink(filepath.Join(string(d), entry.Name())); linkErr == nil && IsPartial(filepath.Base(sibling)) {
			err = errors.Join(err, fsys.RemoveAll(sibling))
		}
	}
	if err != nil {
		return err
	}
	return fsys.RemoveAll(string(d))
}

// CheckRoom refuses to put size bytes in dir unless the Reserve stays free.
func CheckRoom(dir string, size int64) error {
	free, err := fsys.FreeBytes(dir)
	if err != nil || free-Reserve >= size {
		return err
	}
	return fmt.Errorf("%s has %s free, and this needs %s plus a reserve of %s", dir,
		humanize.IBytes(uint64(free)), humanize.IBytes(uint64(size)), humanize.IBytes(Reserve))
}
