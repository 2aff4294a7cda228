package files

import (
	"io"
	"path"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
)

// Creating a small file costs the kernel more than its contents cost us, so
// small files are created in batches, each in one directory, on other cores.
const (
	batchFiles = 1024
	batchBytes = 512 << 10
)

type batch struct {
	members []archive.Member
	// contents are those of the members, one after another.
	contents []byte
	// weight is about the memory that the batch takes.
	weight int
}

func (x *extractor) gather(m archive.Member) error {
	b := &x.gathered
	start, size := len(b.contents), int(m.Size)
	b.contents = slices.Grow(b.contents, size)[:start+size]
	if _, err := io.ReadFull(x.in, b.contents[start:]); err != nil {
		return err
	}
	b.members, b.weight = append(b.members, m), b.weight+size+len(m.Name)
	for name, value := range m.Xattrs {
		b.weight += len(name) + len(value)
	}
	if len(b.members) == batchFiles || b.weight >= batchBytes {
		x.startGathered()
	}
	return nil
}

// startGathered must be called before the current directory changes.
func (x *extractor) startGathered() {
	b := x.gathered
	if len(b.members) == 0 {
		return
	}
	x.gathered = batch{}
	if last := len(x.spare) - 1; last >= 0 {
		x.gathered, x.spare = x.spare[last], x.spare[:last]
	}
	dir, done := x.open[len(x.open)-1].fd, make(chan error, 1)
	go func() { done <- x.createBatch(dir, b) }()
	x.backlog.add(func() error {
		err := <-done
		x.spare = append(x.spare, batch{members: b.members[:0], contents: b.contents[:0]})
		return err
	})
}

func (x *extractor) createBatch(dir int, b batch) error {
	for _, m := range b.members {
		if err := x.createFile(dir, path.Base(m.Name), m, func(fd int) error { return writeAt(fd, b.contents[:m.Size], 0) }); err != nil {
			return restoring(m, err)
		}
		b.contents = b.contents[m.Size:]
	}
	return nil
}

// catchUp returns when every member so far exists.
func (x *extractor) catchUp() error {
	x.startGathered()
	x.backlog.settle(0)
	return x.backlog.err
}
