// Package fsys holds the file system calls that durability and "destroys
// nothing" rest on, where Linux and macOS spell them differently.
package fsys

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// SyncDir makes the names in a directory durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return SyncAndClose(f)
}

// SyncAndClose closes f, and succeeds only if its contents are durable.
func SyncAndClose(f *os.File) error { return errors.Join(f.Sync(), f.Close()) }

// CreateFile durably writes a file that must not exist yet.
func CreateFile(name string, data []byte, perm fs.FileMode) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = errors.Join(err, SyncAndClose(f)); err != nil {
		return errors.Join(err, os.Remove(name))
	}
	return SyncDir(filepath.Dir(name))
}

// Exists reports whether anything, even a dangling link, has the name.
func Exists(name string) (bool, error) {
	_, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// RenameNew durably renames from to a name that must not exist.
func RenameNew(from, to string) error {
	err := renameNoReplace(from, to)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ENOTSUP) {
		// NFS has no exclusive rename. Looking first leaves only a moment's race.
		var exists bool
		if exists, err = Exists(to); exists {
			err = unix.EEXIST
		} else if err == nil {
			err = unix.Rename(from, to)
		}
	}
	if err != nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	return SyncDir(filepath.Dir(to))
}

// Exchange durably swaps two names in one step.
func Exchange(a, b string) error {
	if err := renameExchange(a, b); err != nil {
		return &os.LinkError{Op: "exchange", Old: a, New: b, Err: err}
	}
	return errors.Join(SyncDir(filepath.Dir(a)), SyncDir(filepath.Dir(b)))
}

// FreeBytes is the room left on the file system that holds dir.
func FreeBytes(dir string) (int64, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, fmt.Errorf("reading the free space of %s: %w", dir, err)
	}
	return int64(st.Bavail * uint64(st.Bsize)), nil
}

// RemoveAll removes a tree that this process made, read-only directories included.
func RemoveAll(name string) error {
	if os.RemoveAll(name) == nil {
		return nil
	}
	_ = filepath.WalkDir(name, func(dir string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(dir, 0o700) // what stays locked fails the removal below
		}
		return nil
	})
	return os.RemoveAll(name)
}
