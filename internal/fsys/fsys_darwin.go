package fsys

import "golang.org/x/sys/unix"

// SetDescriptorLock is the fcntl command for a lock that outlasts the closing of the file's other descriptors.
const SetDescriptorLock = 90 // F_OFD_SETLK

func renameNoReplace(from, to string) error { return unix.RenamexNp(from, to, unix.RENAME_EXCL) }

func renameExchange(a, b string) error { return unix.RenamexNp(a, b, unix.RENAME_SWAP) }

// DropCache is a hint that macOS has no call for.
func DropCache(int, int64, int64) {}

// ReadsFromDisk is false, for want of DropCache.
func ReadsFromDisk(int) bool { return false }

// SyncFileSystem makes a whole new tree durable.
func SyncFileSystem(fd int) error {
	if err := unix.Sync(); err != nil {
		return err
	}
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	return err
}

// MakeNode fails: macOS cannot create a FIFO or device relative to a directory.
func MakeNode(int, string, uint32, uint64) error { return unix.EPERM }
