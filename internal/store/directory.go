package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

// Two users of one group share a directory store, whatever their umasks.
const (
	sharedDirMode  = fs.ModeSetgid | 0o770
	sharedFileMode = 0o660
	recordSuffix   = ".json"
	lockPatience   = 30 * time.Second
)

// directory keeps each record in a file. Writers lock the file's directory and
// rename into it, so readers need no lock and write nothing.
type directory struct{ root string }

// OpenDirectory returns the store in a directory without touching it.
func OpenDirectory(path string) (Store, error) {
	root, err := filepath.Abs(path)
	return directory{root}, err
}

func (d directory) String() string { return d.root }

// path also refuses a context that has ended, as every other kind of store does.
func (d directory) path(ctx context.Context, key Key) (string, error) {
	return filepath.Join(d.root, string(key)), cmp.Or(key.Check(), context.Cause(ctx))
}

func (d directory) Create(context.Context) error {
	if err := os.MkdirAll(d.root, 0o755); err != nil {
		return err
	}
	// An empty directory is there for the store. Its owner may be another user, who has then set its mode.
	if entries, err := os.ReadDir(d.root); err == nil && len(entries) == 0 {
		if err := os.Chmod(d.root, sharedDirMode); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
	}
	return errors.Join(makeSharedDir(filepath.Join(d.root, installationScope)), fsys.SyncDir(filepath.Dir(d.root)))
}

// makeSharedDir sets the mode before the name, so that neither a race nor a
// crash leaves the other user a directory with this one's umask.
func makeSharedDir(dir string) error {
	temp := filepath.Join(filepath.Dir(dir), "."+rand.Text())
	if err := os.Mkdir(temp, sharedDirMode); err != nil {
		return err
	}
	err := os.Chmod(temp, sharedDirMode)
	if err == nil {
		err = fsys.RenameNew(temp, dir)
	}
	if err != nil {
		_ = os.Remove(temp) // a leftover is hidden from List
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// checkPresent keeps an unmounted or deleted store from reading as an empty one.
func (d directory) checkPresent() error {
	_, err := os.Stat(filepath.Join(d.root, installationScope))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w at %s", ErrNoStore, d.root)
	}
	return err
}

func (d directory) Get(ctx context.Context, key Key) ([]byte, Version, error) {
	name, err := d.path(ctx, key)
	if err != nil {
		return nil, Absent, err
	}
	f, err := os.Open(name + recordSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		if err := d.checkPresent(); err != nil {
			return nil, Absent, err
		}
		return nil, Absent, ErrNotFound
	}
	if err != nil {
		return nil, Absent, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxRecordSize+1))
	if err != nil {
		return nil, Absent, err
	}
	return data, Version(digest.Of(data)), nil
}

func (d directory) Put(ctx context.Context, key Key, data []byte, expected Version) error {
	name, err := d.path(ctx, key)
	if err != nil {
		return err
	}
	dir := filepath.Dir(name)
	if err := d.makeParents(dir); err != nil {
		return err
	}
	temp := filepath.Join(dir, "."+rand.Text())
	f, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, sharedFileMode)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, f.Chmod(sharedFileMode), fsys.SyncAndClose(f)); err == nil {
		err = d.change(ctx, key, dir, expected, func() error { return os.Rename(temp, name+recordSuffix) })
	}
	if err != nil {
		_ = os.Remove(temp) // a leftover is hidden from List
	}
	return err
}

func (d directory) makeParents(dir string) error {
	if dir == d.root {
		return d.checkPresent()
	}
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.makeParents(filepath.Dir(dir)); err != nil {
		return err
	}
	return makeSharedDir(dir)
}

func (d directory) Delete(ctx context.Context, key Key, expected Version) error {
	name, err := d.path(ctx, key)
	if err != nil {
		return err
	}
	err = d.change(ctx, key, filepath.Dir(name), expected, func() error { return os.Remove(name + recordSuffix) })
	if errors.Is(err, fs.ErrNotExist) {
		if err = d.checkPresent(); err == nil && expected != Any && expected != Absent {
			return ErrConflict
		}
	}
	return err
}

// change runs apply under the lock of dir, if the record has the expected version.
func (d directory) change(ctx context.Context, key Key, dir string, expected Version, apply func() error) error {
	locked, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer locked.Close()
	if err := lock(ctx, locked); err != nil {
		return err
	}
	// Closing alone would leave the lock with any child process that is just being started.
	defer unix.Flock(int(locked.Fd()), unix.LOCK_UN) //nolint:errcheck // closing follows
	if expected != Any {
		_, current, err := d.Get(ctx, key)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return err
		}
		if current != expected {
			return ErrConflict
		}
	}
	if err := apply(); err != nil {
		return err
	}
	return locked.Sync()
}

// lock polls, since a blocking flock cannot be cancelled and its holder may be frozen.
func lock(ctx context.Context, dir *os.File) error {
	deadline := time.Now().Add(lockPatience)
	for pause := 100 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB)
		switch {
		case err == nil:
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK):
			return fmt.Errorf("locking %s: %w", dir.Name(), err)
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case time.Now().After(deadline):
			return fmt.Errorf("another process has held the lock on %s for %s", dir.Name(), lockPatience)
		}
		time.Sleep(pause)
	}
}

func (d directory) List(ctx context.Context, parent Key) ([]string, error) {
	dir, err := d.path(ctx, parent)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, d.checkPresent()
	}
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		name, isRecord := strings.CutSuffix(entry.Name(), recordSuffix)
		if (isRecord || entry.IsDir()) && !strings.HasPrefix(name, ".") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
