package files

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// metadataSetter gives restored entries their owners, modes, attributes and times, from any goroutine.
type metadataSetter struct {
	mu sync.Mutex
	// lost counts what the target or this user could not keep.
	lost map[string]int
}

// setMetadata goes in this order because chown clears set-id bits and capabilities.
func (s *metadataSetter) setMetadata(fd, dir int, base string, m archive.Member) error {
	mode, err := s.setOwner(dir, base, m)
	if err != nil {
		return err
	}
	// Backwards, so that user.* is set before an ACL can take away the right to.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(m.Xattrs))) {
		if err := s.tolerate("an extended attribute", unix.Fsetxattr(fd, name, []byte(m.Xattrs[name]), 0)); err != nil {
			return fmt.Errorf("setting the attribute %q: %w", name, err)
		}
	}
	return errors.Join(setTime(dir, base, m), unix.Fchmod(fd, mode))
}

// setOwner returns the mode to set: without the owner, set-id bits would grant this user's rights.
func (s *metadataSetter) setOwner(dir int, base string, m archive.Member) (uint32, error) {
	if err := unix.Fchownat(dir, base, m.UID, m.GID, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return m.Mode &^ (unix.S_ISUID | unix.S_ISGID), s.tolerate("the owner", err)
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

func (s *metadataSetter) tolerate(what string, err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.EINVAL) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lost[what]++
		return nil
	}
	return err
}

func (s *metadataSetter) noteLosses(env engine.Env) {
	for _, what := range slices.Sorted(maps.Keys(s.lost)) {
		env.Note("%s could not be restored for %d entries: this user or file system does not allow it", what, s.lost[what])
	}
}
