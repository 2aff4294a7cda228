// Package digest is the one way that agecask writes a SHA-256.
package digest

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"sync"
)

// SHA256 is a hash in lower-case hex, as sha256sum prints it.
type SHA256 string

// Of hashes data.
func Of[T string | []byte](data T) SHA256 {
	sum := sha256.Sum256([]byte(data))
	return SHA256(hex.EncodeToString(sum[:]))
}

// Valid reports whether d has the form of a hash.
func (d SHA256) Valid() bool {
	sum, err := hex.DecodeString(string(d))
	return err == nil && len(sum) == sha256.Size && hex.EncodeToString(sum) == string(d)
}

// Writer hashes and counts what is written to it. It never fails.
type Writer struct {
	hash hash.Hash
	size int64
}

// NewWriter returns a Writer that has seen nothing.
func NewWriter() *Writer { return &Writer{hash: sha256.New()} }

func (w *Writer) Write(p []byte) (int, error) {
	w.size += int64(len(p))
	return w.hash.Write(p)
}

// Size is the number of bytes written.
func (w *Writer) Size() int64 { return w.size }

// Sum is the hash of the bytes written.
func (w *Writer) Sum() SHA256 { return SHA256(hex.EncodeToString(w.hash.Sum(nil))) }

// Copy copies src to dst, and hashes it meanwhile on another core.
func (w *Writer) Copy(dst io.Writer, src io.Reader) error {
	const buffers, bufferSize = 4, 256 << 10
	filled, free := make(chan []byte, buffers), make(chan []byte, buffers)
	for range buffers {
		free <- make([]byte, bufferSize)
	}
	var hasher sync.WaitGroup
	hasher.Go(func() {
		for data := range filled {
			_, _ = w.Write(data)
			free <- data[:bufferSize]
		}
	})
	var readErr, writeErr error
	for readErr == nil && writeErr == nil {
		data, n := <-free, 0
		n, readErr = src.Read(data)
		if filled <- data[:n]; n > 0 {
			_, writeErr = dst.Write(data[:n])
		}
	}
	close(filled)
	hasher.Wait()
	if readErr == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
		readErr = nil
	}
	return cmp.Or(writeErr, readErr)
}
