package archive

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
)

type readBlock struct {
	packed, plain []byte
	inflater      gzip.Reader
	ready         chan error
}

// inflate takes the length from the trailer, so a block cannot expand past the limit.
func (b *readBlock) inflate() error {
	size := binary.LittleEndian.Uint32(b.packed[len(b.packed)-4:])
	if size > blockSize {
		return fmt.Errorf("%w: a block expands to more than %d bytes", ErrDamaged, blockSize)
	}
	b.plain = slices.Grow(b.plain[:0], int(size))[:size]
	err := b.inflater.Reset(bytes.NewReader(b.packed))
	if err == nil {
		_, err = io.ReadFull(&b.inflater, b.plain)
	}
	if err == nil {
		var beyond [1]byte
		if n, endErr := b.inflater.Read(beyond[:]); n != 0 || endErr != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			err = errors.New("wrong length or checksum")
		}
	}
	if err != nil {
		return fmt.Errorf("%w: a block does not decompress (%s)", ErrDamaged, err.Error())
	}
	return nil
}

// blockReader inflates a stream of blocks in parallel. It reads src only
// during Read, so it needs no closing.
type blockReader struct {
	src io.Reader
	// check, if set, sees each block before it is inflated.
	check func(packed []byte) error

	current *readBlock
	read    int
	pending []*readBlock
	// srcErr is reported once the blocks before it have been read.
	srcErr, err error
}

func (r *blockReader) Read(p []byte) (int, error) {
	for r.err == nil && (r.current == nil || r.read == len(r.current.plain)) {
		r.err = r.advance()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.current.plain[r.read:])
	r.read += n
	return n, nil
}

func (r *blockReader) advance() error {
	for b := r.current; r.srcErr == nil && len(r.pending) < blocksInFlight(); b = nil {
		if b == nil {
			b = &readBlock{ready: make(chan error, 1)}
		}
		if r.srcErr = r.next(b); r.srcErr == nil {
			r.pending = append(r.pending, b)
			go func(b *readBlock) { b.ready <- b.inflate() }(b)
		}
	}
	if len(r.pending) == 0 {
		return r.srcErr
	}
	r.current, r.pending, r.read = r.pending[0], r.pending[1:], 0
	return <-r.current.ready
}

func (r *blockReader) next(b *readBlock) error {
	var header [blockHeaderSize]byte
	if _, err := io.ReadFull(r.src, header[:]); err != nil {
		return err
	}
	length := int(binary.LittleEndian.Uint32(header[len(blockMagic):]))
	if string(header[:len(blockMagic)]) != blockMagic || length < blockHeaderSize+blockTrailerSize || length > maxBlockLength {
		return fmt.Errorf("%w: a block has a malformed header, or is over %d bytes", ErrDamaged, maxBlockLength)
	}
	b.packed = slices.Grow(b.packed[:0], length)[:length]
	copy(b.packed, header[:])
	if _, err := io.ReadFull(r.src, b.packed[blockHeaderSize:]); err != nil {
		if err == io.EOF {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if r.check != nil {
		return r.check(b.packed)
	}
	return nil
}
