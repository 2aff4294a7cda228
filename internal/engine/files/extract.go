package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	dirFlags     = openFlags | unix.O_DIRECTORY
	ownerMayLook = unix.S_IRUSR | unix.S_IXUSR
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
	metadataSetter
	in *archive.Reader
	// open is the path from the root to the current directory. A directory
	// gets its mode and time when it is left, after its contents.
	open   []openDir
	buffer []byte
	// gathered are the current directory's small files that are still to be created.
	gathered batch
	spare    []batch
	backlog  backlog
	// closed are the directories that their owner may not look into, innermost
	// first. They get their modes last, as a hard link may yet lead into them.
	closed []archive.Member
}

func extract(ctx context.Context, in *archive.Reader, root string, env engine.Env) error {
	x := &extractor{in: in, buffer: make([]byte, smallFileSize), lost: map[string]int{}}
	defer func() {
		x.backlog.settle(0)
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
		if err = errors.Join(err, x.backlog.err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := x.create(m); err != nil {
			return cmp.Or(x.backlog.err, restoring(m, err))
		}
	}
	if err := x.finish(); err != nil {
		return err
	}
	x.noteLosses(env)
	return nil
}

// restoring names the member in an error, if there is one.
func restoring(m archive.Member, err error) error {
	if err != nil {
		return fmt.Errorf("restoring %q: %w", m.Name, err)
	}
	return nil
}

func (x *extractor) finish() error {
	for len(x.open) > 1 {
		x.leave()
	}
	if err := x.catchUp(); err != nil {
		return err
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
			return restoring(m, err)
		}
	}
	root := x.open[0]
	x.open = nil
	return restoring(root.Member, errors.Join(x.setMetadata(root.fd, root.parent, root.base, root.Member), fsys.SyncFileSystem(root.fd), unix.Close(root.fd)))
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
		x.leave()
	}
	dir, base := x.open[len(x.open)-1].fd, path.Base(m.Name)
	switch m.Type {
	case archive.Directory:
		return x.enter(dir, base, m)
	case archive.Regular:
		if m.Size < smallFileSize && !m.Sparse {
			return x.gather(m)
		}
		return x.createFile(dir, base, m, func(fd int) error { return x.writeContents(fd, m) })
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
	x.startGathered()
	if err := unix.Mkdirat(parent, base, 0o700); err != nil {
		return err
	}
	fd, err := unix.Openat(parent, base, dirFlags, 0)
	if err == nil {
		x.open = append(x.open, openDir{m, fd, parent, base})
	}
	return err
}

// leave finishes the current directory once all its batches are done.
func (x *extractor) leave() {
	x.startGathered()
	dir := x.open[len(x.open)-1]
	x.open = x.open[:len(x.open)-1]
	x.backlog.add(func() error {
		if dir.Mode&ownerMayLook != ownerMayLook {
			x.closed = append(x.closed, dir.Member)
			return restoring(dir.Member, unix.Close(dir.fd))
		}
		return restoring(dir.Member, errors.Join(x.setMetadata(dir.fd, dir.parent, dir.base, dir.Member), unix.Close(dir.fd)))
	})
}

func (x *extractor) createHardLink(dir int, base, first string) error {
	if err := errors.Join(checkName(first), x.catchUp()); err != nil {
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
