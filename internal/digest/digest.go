// Package digest is the one way that agecask writes a SHA-256.
package digest

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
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
