package archive

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"io"
	"runtime"

	"github.com/klauspost/compress/flate"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

const (
	blockSize = 1 << 20
	// maxBlockLength leaves room for a block that compression made larger.
	maxBlockLength = blockSize + blockSize/8
	// blockMagic is a gzip header up to the value of its one extra field, "AC": the block's length.
	blockMagic       = "\x1f\x8b\x08\x04\x00\x00\x00\x00\x00\xff\x08\x00AC\x04\x00"
	blockHeaderSize  = len(blockMagic) + 4
	blockTrailerSize = 8
)

// blocksInFlight keeps all cores busy, up to a number that keeps memory flat.
func blocksInFlight() int { return min(runtime.GOMAXPROCS(0), 14) + 2 }

// blockInfo locates one block in the gzip stream.
type blockInfo struct {
	offset, length, tarLength int64
	sum                       digest.SHA256
}

type writeBlock struct {
	plain      []byte
	packed     bytes.Buffer
	compressor *flate.Writer
	sum        digest.SHA256
	// ready reports the compression, and emitted the write to the stream.
	ready, emitted chan error
}

func (b *writeBlock) compress(level int) (err error) {
	b.packed.Reset()
	b.packed.WriteString(blockMagic + "\x00\x00\x00\x00")
	if b.compressor != nil {
		b.compressor.Reset(&b.packed)
	} else if b.compressor, err = flate.NewWriter(&b.packed, level); err != nil {
		return err
	}
	if _, err := b.compressor.Write(b.plain); err != nil {
		return err
	}
	if err := b.compressor.Close(); err != nil {
		return err
	}
	b.packed.Write(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(b.plain)))
	b.packed.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(b.plain))))
	binary.LittleEndian.PutUint32(b.packed.Bytes()[len(blockMagic):], uint32(b.packed.Len()))
	b.sum = digest.Of(b.packed.Bytes())
	return nil
}

// blockWriter cuts a stream into blocks, compresses them in parallel and
// writes them in order. The caller must call stop.
type blockWriter struct {
	level int
	// onBlock, if set, hears of each block once it is written. Change it only after a flush.
	onBlock func(blockInfo) error
	// tarOffset counts the bytes taken in. offset counts those written, and is exact after a flush.
	tarOffset, offset int64

	current *writeBlock
	pending []*writeBlock
	spare   []*writeBlock
	queue   chan *writeBlock
	stopped chan struct{}
	err     error
}

func newBlockWriter(dst io.Writer, level int) *blockWriter {
	w := &blockWriter{level: level, queue: make(chan *writeBlock, blocksInFlight()), stopped: make(chan struct{})}
	go w.emit(dst)
	return w
}

func (w *blockWriter) emit(dst io.Writer) {
	defer close(w.stopped)
	var err error
	for b := range w.queue {
		if compressErr := <-b.ready; err == nil {
			err = compressErr
		}
		if err == nil {
			_, err = dst.Write(b.packed.Bytes())
		}
		if err == nil && w.onBlock != nil {
			err = w.onBlock(blockInfo{w.offset, int64(b.packed.Len()), int64(len(b.plain)), b.sum})
		}
		w.offset += int64(b.packed.Len())
		b.emitted <- err
	}
}

func (w *blockWriter) Write(p []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(p) {
		if w.current == nil {
			w.current = w.emptyBlock()
		}
		n := min(len(p)-written, blockSize-len(w.current.plain))
		w.current.plain = append(w.current.plain, p[written:written+n]...)
		written += n
		if len(w.current.plain) == blockSize {
			w.submit()
		}
	}
	w.tarOffset += int64(written)
	return written, w.err
}

func (w *blockWriter) emptyBlock() *writeBlock {
	if len(w.pending) == cap(w.queue) {
		w.awaitOldest()
	}
	if last := len(w.spare) - 1; last >= 0 {
		b := w.spare[last]
		w.spare, b.plain = w.spare[:last], b.plain[:0]
		return b
	}
	return &writeBlock{plain: make([]byte, 0, blockSize), ready: make(chan error, 1), emitted: make(chan error, 1)}
}

func (w *blockWriter) submit() {
	b := w.current
	w.current, w.pending = nil, append(w.pending, b)
	go func() { b.ready <- b.compress(w.level) }()
	w.queue <- b
}

func (w *blockWriter) awaitOldest() {
	oldest := w.pending[0]
	if err := <-oldest.emitted; w.err == nil {
		w.err = err
	}
	w.pending, w.spare = w.pending[1:], append(w.spare, oldest)
}

// flush ends the current block and waits until all are written.
func (w *blockWriter) flush() error {
	if w.current != nil {
		w.submit()
	}
	for len(w.pending) > 0 {
		w.awaitOldest()
	}
	return w.err
}

// stop returns when nothing more will be written.
func (w *blockWriter) stop() {
	close(w.queue)
	<-w.stopped
}
