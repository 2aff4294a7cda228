package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
)

// Resolve follows the links in as much of a path as exists.
func Resolve(name string) (string, error) {
	const maxLinks = 40
	return resolve(filepath.Clean(name), maxLinks)
}

func resolve(name string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(name)
	if !errors.Is(err, fs.ErrNotExist) || name == filepath.Dir(name) {
		return resolved, err
	}
	parent, err := resolve(filepath.Dir(name), linksLeft)
	if err != nil {
		return "", err
	}
	name = filepath.Join(parent, filepath.Base(name))
	target, err := os.Readlink(name) // a link may outlive its data
	switch {
	case err != nil:
		return name, nil //nolint:nilerr // not a link
	case linksLeft == 0:
		return "", fmt.Errorf("%s: %w", name, unix.ELOOP)
	case filepath.IsAbs(target):
		return resolve(filepath.Clean(target), linksLeft-1)
	}
	return resolve(filepath.Join(parent, target), linksLeft-1)
}

// PathFingerprint is the fingerprint of an engine whose data is at a path.
func PathFingerprint(name string) (string, error) {
	resolved, err := Resolve(name)
	return "path " + resolved, err
}

// RefuseExisting fails if any of the names is taken.
func RefuseExisting(names ...string) error {
	for _, name := range names {
		exists, err := fsys.Exists(name)
		if err != nil {
			return err
		}
		if exists {
			return fmt.Errorf("%s %w", name, ErrExists)
		}
	}
	return nil
}

func nearestExisting(name string) (string, unix.Stat_t, error) {
	var st unix.Stat_t
	for {
		if err := unix.Stat(name, &st); !errors.Is(err, unix.ENOENT) {
			return name, st, err
		}
		name = filepath.Dir(name)
	}
}

// place is where the path leads. A destination that is down must not hold up a restore from another.
func (own OwnPath) place() string {
	if fsys.Answers(own.Path) {
		if resolved, err := Resolve(own.Path); err == nil {
			return resolved
		}
	}
	return own.Path
}

// CheckNotOwn keeps plaintext out of the store and the destinations, whose readers may not see it.
func (e Env) CheckNotOwn(into string) error {
	if spec.Within(string(e.Scratch), into) { // a drill
		return nil
	}
	resolved, err := Resolve(into)
	if err != nil {
		return err
	}
	for _, own := range e.Own {
		if place := own.place(); place != resolved && spec.Within(place, resolved) {
			return fmt.Errorf("%s lies inside %s, which is %s; restore somewhere else", into, own.Path, own.What)
		}
	}
	return nil
}

// CheckPathTarget holds the checks for a restore of size bytes to o.Into,
// where live is the path that a swap replaces.
func (e Env) CheckPathTarget(live string, o spec.RestoreOptions, size int64) error {
	if err := e.CheckNotOwn(o.Into); err != nil {
		return err
	}
	parent, parentStat, err := nearestExisting(filepath.Dir(filepath.Clean(o.Into)))
	if err != nil {
		return fmt.Errorf("%s: %w", parent, err)
	}
	if err := staging.CheckRoom(parent, size); err != nil || !o.Swap {
		return err
	}
	if live, err = Resolve(live); err != nil {
		return err
	}
	if _, liveStat, err := nearestExisting(live); err != nil || liveStat.Dev != parentStat.Dev {
		return errors.Join(err, fmt.Errorf("%s cannot be swapped with %s: it is a mount point, or they are on different file systems", live, o.Into))
	}
	if into, err := Resolve(o.Into); err == nil && spec.Within(live, into) {
		return fmt.Errorf("%s lies inside %s, so the two cannot be swapped", o.Into, live)
	}
	for _, own := range e.Own {
		if spec.Within(live, own.place()) {
			return fmt.Errorf("a swap would move %s, which is %s; restore without swap", own.Path, own.What)
		}
	}
	return nil
}

// BuildBeside returns a hidden name next to into, where a restore is built
// before it is renamed. It is removed after a failure or a crash.
func (e Env) BuildBeside(into string) (string, error) {
	into = filepath.Clean(into)
	if err := os.MkdirAll(filepath.Dir(into), 0o755); err != nil {
		return "", err
	}
	return e.Scratch.Beside(into)
}

// Publish gives what was built its name, which must still be free.
func (job Load) Publish(built, name string) error {
	if err := job.SetTouched(true); err != nil {
		return err
	}
	err := fsys.RenameNew(built, filepath.Clean(name))
	if errors.Is(err, fs.ErrExist) {
		return errors.Join(fmt.Errorf("%s %w", name, ErrExists), job.SetTouched(false))
	}
	return err
}
