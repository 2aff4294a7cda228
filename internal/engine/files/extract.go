package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	pageSize      = 4096
	writebackStep = 8 << 20
	dirFlags      = openFlags | unix.O_DIRECTORY
	ownerMayLook  = unix.S_IRUSR | unix.S_IXUSR
)

type openDir struct {
	archive.Member
	fd int
	// parent and base are how it was opened.
	parent int
	base   string
}

// extractor creates each member by one plain name in a directory that it made
// itself and still holds open. That is why nothing can land outside.
type extractor struct {
	in *archive.Reader
	// open is the path from the root to the current directory. A directory
	// gets its mode and time when it is left, after its contents.
	open   []openDir
	buffer []byte
	// closed are the directories that their owner may not look into, innermost
	// first. They get their modes last, as a hard link may yet lead into them.
	closed []archive.Member
	// lost counts what the target or this user could not keep.
	lost map[string]int
}

func extract(ctx context.Context, in *archive.Reader, root string, env engine.Env) error {
	x := &extractor{in: in, buffer: make([]byte, 256<<10), lost: map[string]int{}}
	defer func() {
		for _, dir := range x.open {
			_ = unix.Close(dir.fd) // only after a failure
		}
	}()
	m, err := in.Next()
	if err != nil || m.Name != archive.Root || m.Type != archive.Directory {
		return errors.Join(errors.New("the archive does not start with the directory data/"), err)
	}
	if err := x.enter(unix.AT_FDCWD, root, m); err != nil {
		return fmt.Errorf("creating a directory in %s: %w", path.Dir(root), err)
	}
	// An ACL inherited from the parent would reach every restored file. Mostly there is none to remove.
	_ = unix.Fremovexattr(x.open[0].fd, "system.posix_acl_default")
	_ = unix.Fremovexattr(x.open[0].fd, "system.posix_acl_access")
	for {
		if m, err = in.Next(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			break
		}
		if err = errors.Join(err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := x.create(m); err != nil {
			return fmt.Errorf("restoring %q: %w", m.Name, err)
		}
	}
	if err := x.finish(); err != nil {
		return err
	}
	for _, what := range slices.Sorted(maps.Keys(x.lost)) {
		env.Note("%s could not be restored for %d entries: this user or file system does not allow it", what, x.lost[what])
	}
	return nil
}

func (x *extractor) finish() error {
	for len(x.open) > 1 {
		if err := x.leave(); err != nil {
			return err
		}
	}
	for _, m := range x.closed {
		err := x.inParentOf(m.Name, func(parent int, base string) error {
			fd, err := unix.Openat(parent, base, dirFlags, 0)
			if err != nil {
				return err
			}
			return errors.Join(x.setMetadata(fd, parent, base, m), unix.Close(fd))
		})
		if err != nil {
			return fmt.Errorf("restoring %q: %w", m.Name, err)
		}
	}
	return x.leave()
}

func checkName(name string) error {
	// ValidPath wants UTF-8, and a name may hold any bytes.
	if name == archive.Root || !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
		return fmt.Errorf("%q would lie outside the restored tree", name)
	}
	return nil
}

func (x *extractor) create(m archive.Member) error {
	if err := checkName(m.Name); err != nil {
		return err
	}
	for parent := path.Dir(m.Name); x.open[len(x.open)-1].Name != parent; {
		if len(x.open) == 1 {
			return errors.New("its parent is not a directory that the archive has just made")
		}
		if err := x.leave(); err != nil {
			return err
		}
	}
	dir, base := x.open[len(x.open)-1].fd, path.Base(m.Name)
	switch m.Type {
	case archive.Directory:
		return x.enter(dir, base, m)
	case archive.Regular:
		return x.createFile(dir, base, m)
	case archive.HardLink:
		return x.createHardLink(dir, base, m.Link)
	case archive.Symlink:
		if err := unix.Symlinkat(m.Link, dir, base); err != nil {
			return err
		}
		_, err := x.setOwner(dir, base, m)
		return errors.Join(err, setTime(dir, base, m))
	default:
		return x.createNode(dir, base, m)
	}
}

func (x *extractor) enter(parent int, base string, m archive.Member) error {
	if err := unix.Mkdirat(parent, base, 0o700); err != nil {
		return err
	}
	fd, err := unix.Openat(parent, base, dirFlags, 0)
	if err == nil {
		x.open = append(x.open, openDir{m, fd, parent, base})
	}
	return err
}

func (x *extractor) leave() error {
	dir := x.open[len(x.open)-1]
	x.open = x.open[:len(x.open)-1]
	if dir.Mode&ownerMayLook != ownerMayLook && len(x.open) > 0 {
		x.closed = append(x.closed, dir.Member)
		return unix.Close(dir.fd)
	}
	err := x.setMetadata(dir.fd, dir.parent, dir.base, dir.Member)
	if err == nil && len(x.open) == 0 {
		err = fsys.SyncFileSystem(dir.fd)
	}
	if err = errors.Join(err, unix.Close(dir.fd)); err != nil {
		return fmt.Errorf("restoring %q: %w", dir.Name, err)
	}
	return nil
}

func (x *extractor) createFile(dir int, base string, m archive.Member) error {
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err = x.writeContents(fd, m); err == nil {
		err = x.setMetadata(fd, dir, base, m)
	}
	return errors.Join(err, unix.Close(fd))
}

func (x *extractor) writeContents(fd int, m archive.Member) error {
	write := writeAt
	if m.Sparse {
		write = writeAroundHoles
		if err := unix.Ftruncate(fd, m.Size); err != nil {
			return err
		}
	}
	for offset := int64(0); offset < m.Size; {
		chunk := x.buffer[:min(m.Size-offset, int64(len(x.buffer)))]
		if _, err := io.ReadFull(x.in, chunk); err != nil {
			return err
		}
		if err := write(fd, chunk, offset); err != nil {
			return err
		}
		if offset += int64(len(chunk)); offset%writebackStep == 0 || offset == m.Size && offset >= int64(len(x.buffer)) {
			fsys.StartWriteback(fd)
		}
	}
	return nil
}

func writeAt(fd int, data []byte, offset int64) error {
	for len(data) > 0 {
		n, err := unix.Pwrite(fd, data, offset)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		n = max(n, 0)
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

var zeroPage [pageSize]byte

func writeAroundHoles(fd int, data []byte, offset int64) error {
	start := 0
	for at := 0; at < len(data); at += pageSize {
		if page := data[at:min(at+pageSize, len(data))]; bytes.Equal(page, zeroPage[:len(page)]) {
			if err := writeAt(fd, data[start:at], offset+int64(start)); err != nil {
				return err
			}
			start = at + len(page)
		}
	}
	return writeAt(fd, data[start:], offset+int64(start))
}

func (x *extractor) createHardLink(dir int, base, first string) error {
	if err := checkName(first); err != nil {
		return err
	}
	err := x.inParentOf(first, func(from int, name string) error { return unix.Linkat(from, name, dir, base, 0) })
	if err != nil {
		return fmt.Errorf("linking to %q: %w", first, err)
	}
	return nil
}

// inParentOf opens the directory of an earlier member again, through no link.
func (x *extractor) inParentOf(name string, do func(parent int, base string) error) error {
	from := x.open[0].fd
	elements := strings.Split(name, "/")
	for _, element := range elements[:len(elements)-1] {
		next, err := unix.Openat(from, element, dirFlags, 0)
		if err != nil {
			return err
		}
		defer unix.Close(next) //nolint:errcheck // it was only searched
		from = next
	}
	return do(from, elements[len(elements)-1])
}

var nodeModes = map[archive.Type]uint32{archive.FIFO: unix.S_IFIFO, archive.CharDevice: unix.S_IFCHR, archive.BlockDevice: unix.S_IFBLK}

func (x *extractor) createNode(dir int, base string, m archive.Member) error {
	if err := fsys.MakeNode(dir, base, nodeModes[m.Type]|0o600, unix.Mkdev(m.Major, m.Minor)); err != nil {
		return x.tolerate("a device or FIFO", err)
	}
	mode, err := x.setOwner(dir, base, m)
	return errors.Join(err, unix.Fchmodat(dir, base, mode, 0), setTime(dir, base, m))
}

// setMetadata goes in this order because chown clears set-id bits and capabilities.
func (x *extractor) setMetadata(fd, dir int, base string, m archive.Member) error {
	mode, err := x.setOwner(dir, base, m)
	if err != nil {
		return err
	}
	// Backwards, so that user.* is set before an ACL can take away the right to.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.Xattrs))) {
		if err := x.tolerate("an extended attribute", unix.Fsetxattr(fd, name, []byte(m.Xattrs[name]), 0)); err != nil {
			return fmt.Errorf("setting the attribute %q: %w", name, err)
		}
	}
	return errors.Join(setTime(dir, base, m), unix.Fchmod(fd, mode))
}

// setOwner returns the mode to set: without the owner, set-id bits would grant this user's rights.
func (x *extractor) setOwner(dir int, base string, m archive.Member) (uint32, error) {
	if err := unix.Fchownat(dir, base, m.UID, m.GID, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return m.Mode &^ (unix.S_ISUID | unix.S_ISGID), x.tolerate("the owner", err)
	}
	return m.Mode, nil
}

func setTime(dir int, base string, m archive.Member) error {
	modified, err := unix.TimeToTimespec(m.ModTime)
	if err != nil {
		return err
	}
	return unix.UtimesNanoAt(dir, base, []unix.Timespec{modified, modified}, unix.AT_SYMLINK_NOFOLLOW)
}

func (x *extractor) tolerate(what string, err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EINVAL) {
		x.lost[what]++
		return nil
	}
	return err
}
