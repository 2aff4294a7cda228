package files

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

// A tiny file's time goes to the kernel and to waiting for the disk, so several goroutines read such files ahead.
const (
	aheadFiles    = 32
	aheadFileSize = 16 << 10
)

// plainFile is a file that was read ahead.
type plainFile struct {
	archive.Member
	contents []byte
}

// addFiles adds entries of one directory that were listed as regular files, in order.
func (w *walker) addFiles(entries []entry) error {
	if len(entries) <= aheadFiles { // too few to share out
		return w.addGroup(entries, make([]*plainFile, len(entries)))
	}
	var reads backlog
	for group := range slices.Chunk(entries, aheadFiles) {
		if reads.err != nil {
			break
		}
		done := make(chan []*plainFile, 1)
		go func() {
			files, buffer := make([]*plainFile, len(group)), make([]byte, aheadFileSize)
			for i, e := range group {
				files[i] = w.readPlain(e, buffer)
			}
			done <- files
		}()
		reads.add(func() error {
			if files := <-done; reads.err == nil {
				return w.addGroup(group, files)
			}
			return nil
		})
	}
	reads.settle(0)
	return reads.err
}

// addGroup takes a nil file for each entry that was not read ahead.
func (w *walker) addGroup(group []entry, files []*plainFile) error {
	for i, file := range files {
		var err error
		if file == nil {
			err = w.addListed(group[i], true)
		} else if err = w.writeParents(); err == nil {
			err = w.out.Add(file.Member, bytes.NewReader(file.contents))
		}
		if err != nil {
			return err
		}
	}
	return context.Cause(w.ctx)
}

// readPlain takes only a tiny file about which there is nothing to decide. All else, and every error, is left to add.
func (w *walker) readPlain(e entry, buffer []byte) *plainFile {
	if unix.Fstatat(e.dir, e.base, &e.stat, unix.AT_SYMLINK_NOFOLLOW) != nil || !w.isPlain(e) {
		return nil
	}
	fd, err := unix.Openat(e.dir, e.base, openFlags, 0)
	if err != nil {
		return nil
	}
	m, head, err := w.inspect(fd, &e, buffer)
	if err == nil && sqlitefile.IsDatabase(head) {
		_ = closeDatabase(fd, e.base) // it was only read
		return nil
	}
	_ = unix.Close(fd) // likewise
	if err != nil || !w.isPlain(e) || int64(len(head)) != m.Size {
		return nil
	}
	return &plainFile{m, bytes.Clone(head)}
}

func (w *walker) isPlain(e entry) bool {
	_, isOwn := w.ownEntry(e)
	mayBeLog := slices.ContainsFunc(sqlitefile.CompanionSuffixes, func(suffix string) bool { return strings.HasSuffix(e.base, suffix) })
	return e.stat.Mode&unix.S_IFMT == unix.S_IFREG && e.stat.Size < aheadFileSize && e.stat.Nlink == 1 && !hasHoles(&e.stat) && !isOwn && !mayBeLog
}
