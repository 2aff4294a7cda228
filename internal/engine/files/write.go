package files

import (
	"bytes"
	"errors"
	"io"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

const (
	pageSize      = 4096
	writebackStep = 8 << 20
)

func (x *extractor) createFile(dir int, base string, m archive.Member, fill func(fd int) error) error {
	fd, err := unix.Openat(dir, base, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	if err = fill(fd); err == nil {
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
			fsys.DropCache(fd, 0, 0)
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
