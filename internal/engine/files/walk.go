package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
)

// namesPerBatch is how many of a directory's names are held and sorted at once.
const namesPerBatch = 16 << 10

const openFlags = unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOFOLLOW | unix.O_NONBLOCK

type inode struct{ device, number uint64 }

func inodeOf(st *unix.Stat_t) inode { return inode{uint64(st.Dev), st.Ino} } //nolint:unconvert // Dev is narrower on macOS

// firstLink is the member that holds the contents of a file with several names.
type firstLink struct {
	name string
	// left counts the names still to come, so that the entry can then go.
	left uint64
	// changed tells the file from a later one that got its inode number.
	changed unix.Timespec
}

// entry is one name in a directory that is open.
type entry struct {
	dir  int
	base string
	// name is relative to the root.
	name string
	stat unix.Stat_t
}

// walker adds a tree to an archive, each directory just before its contents.
type walker struct {
	ctx    context.Context
	out    *archive.Writer
	root   string
	env    engine.Env
	filter filter
	own    map[inode]string
	links  map[inode]firstLink
	// unwritten are the directories above the current entry that hold nothing included so far.
	unwritten []archive.Member
	// snapshots are the databases whose logs are already in the archive as part of them.
	snapshots map[string]bool
	buffer    []byte
}

func (t tree) write(ctx context.Context, out *archive.Writer) error {
	root, err := filepath.EvalSymlinks(t.Path)
	if err != nil {
		return err
	}
	w := &walker{
		ctx: ctx, out: out, root: root, env: t.env, filter: newFilter(t.Files),
		own: map[inode]string{}, links: map[inode]firstLink{}, snapshots: map[string]bool{}, buffer: make([]byte, smallFileSize),
	}
	for _, own := range t.env.Own {
		var st unix.Stat_t
		if !own.BackedUp && fsys.Answers(own.Path) && unix.Stat(own.Path, &st) == nil {
			w.own[inodeOf(&st)] = own.What
		}
	}
	top := entry{dir: unix.AT_FDCWD, base: root, name: archive.Root}
	if err := unix.Stat(root, &top.stat); err != nil {
		return w.explain(top, err)
	}
	if what, isOwn := w.own[inodeOf(&top.stat)]; isOwn {
		return fmt.Errorf("%s is %s, and cannot be a source", t.Path, what)
	}
	if err := w.addDirectory(top, len(t.Include) == 0); err != nil {
		return w.explain(top, err)
	}
	if missing := w.filter.unmatched(); len(missing) > 0 {
		return fmt.Errorf("include %q matches nothing in %s that is not excluded", missing, t.Path)
	}
	return nil
}

func (w *walker) path(e entry) string { return filepath.Join(w.root, e.name) }

// explain names the file in an error that came straight from a system call.
func (w *walker) explain(e entry, err error) error {
	errno, bare := err.(unix.Errno) //nolint:errorlint // a wrapped one has been explained
	if !bare {
		return err
	}
	return fmt.Errorf("cannot read %q: %w; to leave it out, add it to exclude", w.path(e), errno)
}

func (w *walker) addDirectory(e entry, included bool) error {
	fd, err := unix.Openat(e.dir, e.base, openFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), w.path(e))
	defer dir.Close()
	m := member(e, archive.Directory)
	if m.Xattrs, err = readXattrs(fd); err != nil {
		return err
	}
	w.unwritten = append(w.unwritten, m)
	if included || e.name == archive.Root {
		err = w.writeParents()
	}
	defer func() { w.unwritten = w.unwritten[:max(0, len(w.unwritten)-1)] }()
	for err == nil {
		names, readErr := dir.ReadDir(namesPerBatch)
		if errors.Is(readErr, unix.ENOENT) {
			return unix.ENOENT
		}
		if readErr == io.EOF {
			return nil
		}
		slices.SortFunc(names, func(a, b fs.DirEntry) int { return cmp.Compare(a.Name(), b.Name()) })
		err = cmp.Or(readErr, w.addNames(fd, e.name, names, included))
	}
	return err
}

func (w *walker) writeParents() error {
	for _, m := range w.unwritten {
		if err := w.out.Add(m, nil); err != nil {
			return err
		}
	}
	w.unwritten = w.unwritten[:0]
	return nil
}

func (w *walker) addNames(dir int, parent string, names []fs.DirEntry, parentIncluded bool) error {
	var files []entry
	for _, name := range names {
		e := entry{dir: dir, base: name.Name(), name: path.Join(parent, name.Name())}
		if w.filter.excludes(e.name) {
			continue
		}
		included := w.filter.includes(e.name) || parentIncluded
		if included && name.Type().IsRegular() {
			files = append(files, e)
		} else if included || w.filter.mayIncludeBelow(e.name) {
			if err := w.addFiles(files); err != nil {
				return err
			}
			files = nil
			if err := w.addListed(e, included); err != nil {
				return err
			}
		}
	}
	return w.addFiles(files)
}

// addListed allows for what may have become of an entry since it was listed.
func (w *walker) addListed(e entry, included bool) error {
	if w.ctx.Err() != nil {
		return context.Cause(w.ctx)
	}
	err := w.add(e, included)
	// These mean that it was replaced by something of another kind.
	if err == unix.ELOOP || err == unix.ENOTDIR || err == errReplaced { //nolint:errorlint // only when bare
		err = w.add(e, included)
	}
	if err == unix.ENOENT { //nolint:errorlint // only when bare
		w.env.Note("%q vanished during the backup", w.path(e))
		return nil
	}
	return w.explain(e, err)
}

func (w *walker) add(e entry, included bool) error {
	if err := unix.Fstatat(e.dir, e.base, &e.stat, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if what, isOwn := w.ownEntry(e); isOwn {
		w.env.Note("left out %q, which is %s", w.path(e), what)
		return nil
	}
	kind := e.stat.Mode & unix.S_IFMT
	if kind == unix.S_IFDIR {
		return w.addDirectory(e, included)
	}
	if !included {
		return nil
	}
	if err := w.writeParents(); err != nil {
		return err
	}
	switch kind {
	case unix.S_IFREG:
		return w.addFile(e)
	case unix.S_IFLNK:
		return w.addSymlink(e)
	case unix.S_IFIFO:
		return w.out.Add(member(e, archive.FIFO), nil)
	case unix.S_IFCHR:
		return w.addDevice(e, archive.CharDevice)
	case unix.S_IFBLK:
		return w.addDevice(e, archive.BlockDevice)
	}
	w.env.Note("left out %q, which is a socket", w.path(e))
	return nil
}

func (w *walker) ownEntry(e entry) (what string, isOwn bool) {
	if staging.IsPartial(e.base) {
		return "a restore in progress", true
	}
	what, isOwn = w.own[inodeOf(&e.stat)]
	return what, isOwn
}

func member(e entry, kind archive.Type) archive.Member {
	return archive.Member{
		Name: e.name, Type: kind, Mode: uint32(e.stat.Mode) & 0o7777, //nolint:unconvert // Mode is narrower on macOS
		UID: int(e.stat.Uid), GID: int(e.stat.Gid), ModTime: time.Unix(e.stat.Mtim.Unix()),
	}
}

func (w *walker) addSymlink(e entry) error {
	n, err := unix.Readlinkat(e.dir, e.base, w.buffer)
	if errors.Is(err, unix.EINVAL) {
		return errReplaced
	}
	if err != nil {
		return err
	}
	m := member(e, archive.Symlink)
	if m.Link = string(w.buffer[:n]); slices.Contains(w.filter.include, e.name) {
		w.env.Note("include names %q, a link to %q: the link is stored, and not what it leads to", w.path(e), m.Link)
	}
	return w.out.Add(m, nil)
}

func (w *walker) addDevice(e entry, kind archive.Type) error {
	m, device := member(e, kind), uint64(e.stat.Rdev) //nolint:unconvert // Rdev is narrower on macOS
	m.Major, m.Minor = unix.Major(device), unix.Minor(device)
	return w.out.Add(m, nil)
}
