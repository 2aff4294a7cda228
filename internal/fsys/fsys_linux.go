package fsys

import (
	"os"

	"golang.org/x/sys/unix"
)

// SetDescriptorLock is the fcntl command for a lock that outlasts the closing of the file's other descriptors.
const SetDescriptorLock = unix.F_OFD_SETLK

func renameNoReplace(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

func renameExchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// StartWriteback has the disk work while the CPU does, so that the fsync to
// come is short. It is only a hint: that fsync reports any error.
func StartWriteback(fd int) { _ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

// DropCache makes the next read of a synced file come from the disk.
func DropCache(f *os.File) { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// SyncFileSystem makes a whole new tree durable, far sooner than an fsync of each file.
func SyncFileSystem(fd int) error { return unix.Syncfs(fd) }

// MakeNode creates a FIFO or a device in the directory dir.
func MakeNode(dir int, name string, mode uint32, device uint64) error {
	return unix.Mknodat(dir, name, mode, int(device))
}
