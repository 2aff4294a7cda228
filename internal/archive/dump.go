package archive

import (
	"bytes"
	"fmt"
	"io"
)

const dumpPieceSize = 4 << 20

func dumpPieceName(number int64) string { return fmt.Sprintf("dump/%012d", number) }

// AddDump writes a stream of unknown length as numbered pieces. It reads the
// next piece while it writes one, so that the producer never waits for a hash.
// After a failure the caller must close the stream, to end that read.
func (w *Writer) AddDump(stream io.Reader) error {
	type piece struct {
		data []byte
		err  error
	}
	next := make(chan piece, 1)
	read := func(buffer []byte) {
		var err error
		for n := 0; err == nil && len(buffer) < cap(buffer); buffer = buffer[:len(buffer)+n] {
			n, err = stream.Read(buffer[len(buffer):cap(buffer)])
		}
		next <- piece{buffer, err}
	}
	read(make([]byte, 0, dumpPieceSize))
	spare := make([]byte, 0, dumpPieceSize)
	for number := int64(1); ; number++ {
		p := <-next
		if p.err != nil && p.err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return p.err
		}
		if p.err == nil {
			go read(spare[:0])
		}
		if len(p.data) > 0 {
			m := Member{Name: dumpPieceName(number), Type: Regular, Mode: 0o600, ModTime: w.modTime, Size: int64(len(p.data))}
			if err := w.Add(m, bytes.NewReader(p.data)); err != nil {
				return err
			}
		}
		if p.err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return nil
		}
		spare = p.data
	}
}

// Dump returns the stream that AddDump wrote.
func (r *Reader) Dump() io.Reader { return &dumpReader{archive: r} }

type dumpReader struct {
	archive *Reader
	piece   int64
	open    bool
}

func (d *dumpReader) Read(p []byte) (int, error) {
	if !d.open {
		m, err := d.archive.Next()
		if err != nil {
			return 0, err
		}
		if d.piece++; m.Name != dumpPieceName(d.piece) {
			return 0, fmt.Errorf("the archive has %q where piece %d of the dump should be", m.Name, d.piece)
		}
	}
	n, err := d.archive.Read(p)
	if d.open = err != io.EOF; !d.open { //nolint:errorlint // a wrapped EOF is a failure, not the end
		err = nil
	}
	return n, err
}
