package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

// smallFileSize is what is read before the header is written, so that a small
// file is stored at the length that it really had.
const smallFileSize = 256 << 10

var errReplaced = errors.New("a file kept being replaced while it was read")

// descriptor is an open file without the cost of an os.File.
type descriptor int

func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	read := 0
	for read < len(p) {
		n, err := unix.Pread(int(d), p[read:], offset+int64(read))
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return read, err
		case n == 0:
			return read, io.EOF
		default:
			read += n
		}
	}
	return read, nil
}

func allocated(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks * 512 }

func (w *walker) addFile(e entry) error {
	if isLog, err := w.isDatabaseLog(e); isLog || err != nil {
		return err
	}
	id := inodeOf(&e.stat)
	if first, seen := w.links[id]; seen && first.changed == e.stat.Ctim && !w.hasOwnLog(e, first) {
		if first.left--; first.left == 0 {
			delete(w.links, id)
		} else {
			w.links[id] = first
		}
		m := member(e, archive.HardLink)
		m.Link = first.name
		return w.out.Add(m, nil)
	}
	if err := w.addContents(&e); err != nil {
		return err
	}
	if e.stat.Nlink > 1 {
		w.links[inodeOf(&e.stat)] = firstLink{e.name, uint64(e.stat.Nlink) - 1, e.stat.Ctim} //nolint:unconvert // Nlink's width varies
	}
	return nil
}

// hasOwnLog reports whether e is a database with a log that its first name did not have beside it.
func (w *walker) hasOwnLog(e entry, first firstLink) bool {
	return w.snapshots[first.name] && slices.ContainsFunc(sqlitefile.CompanionSuffixes, e.hasSibling)
}

func (e entry) hasSibling(suffix string) bool {
	var st unix.Stat_t
	err := unix.Fstatat(e.dir, e.base+suffix, &st, unix.AT_SYMLINK_NOFOLLOW)
	return !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.ENAMETOOLONG)
}

// isDatabaseLog reports whether e is the -wal, -shm or -journal of a database
// that is captured whole. Restored beside the snapshot, it would corrupt it.
func (w *walker) isDatabaseLog(e entry) (bool, error) {
	for _, suffix := range sqlitefile.CompanionSuffixes {
		base, ok := strings.CutSuffix(e.base, suffix)
		if !ok || base == "" {
			continue
		}
		if whole, seen := w.snapshots[strings.TrimSuffix(e.name, suffix)]; seen {
			return whole, nil
		}
		// The database is excluded, or comes in a later batch of names.
		fd, err := unix.Openat(e.dir, base, openFlags, 0)
		if err != nil {
			return false, nil //nolint:nilerr // no database that could be read, so this is a file like any other
		}
		n, _ := descriptor(fd).ReadAt(w.buffer[:sqlitefile.HeaderSize], 0)
		if !sqlitefile.IsDatabase(w.buffer[:n]) {
			return false, unix.Close(fd)
		}
		return true, closeDatabase(fd, base)
	}
	return false, nil
}

// closeDatabase spares the locks that another job of this process holds on the file, which a plain close would drop.
func closeDatabase(fd int, name string) error {
	db, err := sqlitefile.Adopt(os.NewFile(uintptr(fd), name))
	if err != nil {
		return err
	}
	return db.Close()
}

func (w *walker) addContents(e *entry) error {
	fd, err := unix.Openat(e.dir, e.base, openFlags, 0)
	if err != nil {
		return err
	}
	m, head, err := w.inspect(fd, e, w.buffer)
	if err == nil && sqlitefile.IsDatabase(head) {
		return w.addDatabase(fd, *e, m)
	}
	defer unix.Close(fd) //nolint:errcheck // it was only read
	if err != nil {
		return err
	}
	if len(head) < len(w.buffer) && !hasHoles(&e.stat) {
		if m.Size = int64(len(head)); m.Size != e.stat.Size {
			w.noteChange(*e)
		}
		return w.out.Add(m, bytes.NewReader(head))
	}
	return w.addLarge(fd, *e, m)
}

// inspect describes the file that was opened, which may not be the one that was listed.
func (w *walker) inspect(fd int, e *entry, buffer []byte) (m archive.Member, head []byte, err error) {
	listed := inodeOf(&e.stat)
	if err := unix.Fstat(fd, &e.stat); err != nil {
		return m, nil, err
	}
	if _, isOwn := w.own[inodeOf(&e.stat)]; e.stat.Mode&unix.S_IFMT != unix.S_IFREG || isOwn && inodeOf(&e.stat) != listed {
		return m, nil, errReplaced
	}
	m = member(*e, archive.Regular)
	m.Size = e.stat.Size
	if m.Xattrs, err = readXattrs(fd); err != nil {
		return m, nil, err
	}
	n, err := descriptor(fd).ReadAt(buffer, 0)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return m, buffer[:n], err
}

func (w *walker) noteChange(e entry) { w.env.Note("%q changed while it was read", w.path(e)) }

func hasHoles(st *unix.Stat_t) bool { return st.Size-st.Blocks*512 >= 4096 }

func (w *walker) addLarge(fd int, e entry, m archive.Member) error {
	whole := []archive.Extent{{Length: m.Size}}
	content := &extentReader{file: descriptor(fd), extents: whole}
	if hasHoles(&e.stat) {
		content.extents = findExtents(fd, m.Size)
	}
	var err error
	if len(content.extents) == 1 && content.extents[0] == whole[0] {
		err = w.out.Add(m, content)
	} else {
		err = w.out.AddSparse(w.ctx, m, content.extents, content)
	}
	if content.err != nil {
		return content.err
	}
	if err != nil {
		return fmt.Errorf("storing %q: %w", w.path(e), err)
	}
	var after unix.Stat_t
	if content.shrank {
		w.env.Note("%q shrank while it was read; its end is stored as zeros", w.path(e))
	} else if unix.Fstat(fd, &after) == nil && (after.Size != e.stat.Size || after.Mtim != e.stat.Mtim) {
		w.noteChange(e)
	}
	return nil
}

// findExtents may call a hole data, and never the other way round.
func findExtents(fd int, size int64) []archive.Extent {
	var extents []archive.Extent
	for position := int64(0); position < size; {
		start, err := unix.Seek(fd, position, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) || err == nil && start >= size {
			break
		}
		end, endErr := unix.Seek(fd, start, unix.SEEK_HOLE)
		if err != nil || endErr != nil || end <= start || len(extents) == archive.MaxExtents-1 {
			start, end = position, size
		}
		position = min(end, size)
		extents = append(extents, archive.Extent{Offset: start, Length: position - start})
	}
	return extents
}

// extentReader yields exactly the bytes that the header promised.
type extentReader struct {
	file    io.ReaderAt
	extents []archive.Extent
	read    int64
	shrank  bool
	err     error
}

func (r *extentReader) Read(p []byte) (int, error) {
	if len(r.extents) == 0 {
		return 0, io.EOF
	}
	current := r.extents[0]
	p = p[:min(int64(len(p)), current.Length-r.read)]
	n, err := r.file.ReadAt(p, current.Offset+r.read)
	if err == io.EOF {
		clear(p[n:])
		r.shrank = true
	} else if err != nil {
		r.err = err
		return 0, err
	}
	if r.read += int64(len(p)); r.read == current.Length {
		r.extents, r.read = r.extents[1:], 0
	}
	return len(p), nil
}

func (w *walker) addDatabase(fd int, e entry, m archive.Member) (err error) {
	db, err := sqlitefile.Adopt(os.NewFile(uintptr(fd), w.path(e)))
	if err != nil {
		return err
	}
	defer func() {
		if closeErr := db.Close(); err == nil {
			err = closeErr
		}
	}()
	path := w.env.Scratch.NewPath()
	err = db.Copy(w.ctx, path)
	w.snapshots[e.name] = err == nil
	switch {
	case errors.Is(err, sqlitefile.ErrNotADatabase):
		w.env.Note("%q is not a sound SQLite database, and is stored as it is", w.path(e))
		return w.addLarge(fd, e, m)
	case err != nil && !e.hasSibling(""): // the error alone may mean that the staging directory is gone
		return unix.ENOENT
	case err != nil:
		return fmt.Errorf("%w; to leave it out, add it to exclude", err)
	}
	snapshot, err := os.Open(path)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info, err := snapshot.Stat()
	if err = errors.Join(err, os.Remove(path)); err != nil {
		return err
	}
	m.Size = info.Size()
	w.env.Note("%q is a SQLite database, and is stored as a consistent snapshot", w.path(e))
	return w.out.Add(m, snapshot)
}

func readXattrs(fd int) (map[string]string, error) {
	names, err := sized(func(buffer []byte) (int, error) { return unix.Flistxattr(fd, buffer) })
	if errors.Is(err, unix.ENOTSUP) || err == nil && len(names) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	xattrs := map[string]string{}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(names), "\x00"), "\x00") {
		value, err := sized(func(buffer []byte) (int, error) { return unix.Fgetxattr(fd, name, buffer) })
		if err == nil {
			xattrs[name] = string(value)
		} else if !errors.Is(err, unix.ENODATA) {
			return nil, err
		}
	}
	return xattrs, nil
}

// sized makes a call that first says how large a buffer it needs.
func sized(call func([]byte) (int, error)) ([]byte, error) {
	for {
		size, err := call(nil)
		if err != nil || size == 0 {
			return nil, err
		}
		buffer := make([]byte, size)
		if size, err = call(buffer); !errors.Is(err, unix.ERANGE) {
			return buffer[:max(0, size)], err
		}
	}
}
