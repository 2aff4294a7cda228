package archive

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"strconv"
)

// MaxExtents is the most extents that a sparse member may have. Readers hold
// the map in memory, and Go's refuses one over 1 MiB.
const MaxExtents = 20_000

// Extent is a part of a sparse file that holds data.
type Extent struct{ Offset, Length int64 }

// headerPatcher gets sparse records into a header. archive/tar reads them but
// drops them on writing, so they go in under a random prefix of the same
// length, which is replaced on the way out. PAX records have no checksum.
type headerPatcher struct {
	dst         io.Writer
	placeholder []byte
}

func (p *headerPatcher) Write(data []byte) (int, error) {
	if p.placeholder != nil {
		data = bytes.ReplaceAll(data, p.placeholder, []byte(sparseRecord))
	}
	return p.dst.Write(data)
}

// AddSparse writes a regular file without its holes, in GNU's PAX format 1.0.
// The extents must be in order, and content yields their bytes one after another.
func (w *Writer) AddSparse(ctx context.Context, m Member, extents []Extent, content io.Reader) error {
	extents = append(extents[:len(extents):len(extents)], Extent{Offset: m.Size})
	sparseMap := fmt.Appendf(nil, "%d\n", len(extents))
	var stored int64
	for _, e := range extents {
		sparseMap = fmt.Appendf(sparseMap, "%d\n%d\n", e.Offset, e.Length)
		stored += e.Length
	}
	sparseMap = append(sparseMap, make([]byte, -len(sparseMap)&511)...)

	h := m.header()
	if err := w.listMember(h); err != nil {
		return err
	}
	w.count(m, stored)
	name, placeholder := h.Name, rand.Text()[:len(sparseRecord)]
	h.PAXRecords[placeholder+"major"], h.PAXRecords[placeholder+"minor"] = "1", "0"
	h.PAXRecords[placeholder+"name"], h.PAXRecords[placeholder+"realsize"] = name, strconv.FormatInt(m.Size, 10)
	h.Name, h.Size = fmt.Sprintf("%sGNUSparseFile.0/%d", dataDir, w.contents.DataMembers), int64(len(sparseMap))+stored
	w.patcher.placeholder = []byte(placeholder)
	err := w.tar.WriteHeader(h)
	if w.patcher.placeholder = nil; err != nil {
		return err
	}
	if _, err := w.tar.Write(sparseMap); err != nil {
		return err
	}

	w.hash.Reset()
	var position int64
	for _, e := range extents {
		if err := w.hashHole(ctx, e.Offset-position); err != nil {
			return err
		}
		if err := w.copy(content, e.Length); err != nil {
			return err
		}
		position = e.Offset + e.Length
	}
	return w.listChecksum(name)
}

// hashHole hashes the zeros that sha256sum will read.
func (w *Writer) hashHole(ctx context.Context, size int64) error {
	clear(w.buffer)
	for ; size > 0 && ctx.Err() == nil; size -= int64(len(w.buffer)) {
		w.hash.Write(w.buffer[:min(size, int64(len(w.buffer)))])
	}
	return context.Cause(ctx)
}
