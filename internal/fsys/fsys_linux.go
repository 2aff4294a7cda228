package fsys

import "golang.org/x/sys/unix"

// SetDescriptorLock is the fcntl command for a lock that outlasts the closing of the file's other descriptors.
const SetDescriptorLock = unix.F_OFD_SETLK

func renameNoReplace(from, to string) error {
	return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
}

func renameExchange(a, b string) error {
	return unix.Renameat2(unix.AT_FDCWD, a, unix.AT_FDCWD, b, unix.RENAME_EXCHANGE)
}

// DropCache frees the pages of a range that are on the disk and starts to write the others, so that a large file
// does not push the host's own data out of the cache, and its fsync is short. It is only a hint: that fsync
// reports any error. A length of 0 means to the end.
func DropCache(fd int, offset, length int64) {
	_ = unix.Fadvise(fd, offset, length, unix.FADV_DONTNEED)
}

// ReadsFromDisk reports whether, after an fsync and DropCache, a file that is still open for writing is read from where it is
// stored. A network or FUSE mount may answer from a local copy; these, like Btrfs and ZFS, have no major device number.
func ReadsFromDisk(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && unix.Major(st.Dev) != 0
}

// SyncFileSystem makes a whole new tree durable, far sooner than an fsync of each file.
func SyncFileSystem(fd int) error { return unix.Syncfs(fd) }

// MakeNode creates a FIFO or a device in the directory dir.
func MakeNode(dir int, name string, mode uint32, device uint64) error {
	return unix.Mknodat(dir, name, mode, int(device))
}
