// Package store is the state storage that clients and runners share: small
// versioned records, changed only by compare-and-swap.
package store

import (
	"context"
	"errors"
)

// Key names a record. Its elements are joined by slashes.
type Key string

// Child is the key one level below k.
func (k Key) Child(name string) Key { return k + "/" + Key(name) }

// Version identifies one state of a record. No two writes have the same one.
type Version string

// Versions with a meaning of their own, as the expectation of a write.
const (
	Absent Version = ""
	Any    Version = "*"
)

// MaxRecordSize is the limit on one record.
const MaxRecordSize = 16 << 20

// The outcomes that callers act on. Any other error means that the store could not be read.
var (
	ErrNotFound = errors.New("no such record")
	ErrConflict = errors.New("the record was changed by someone else")
	ErrNoStore  = errors.New("there is no store")
)

// Store is one kind of state storage.
type Store interface {
	// Create makes the store if there is none.
	Create(ctx context.Context) error
	Get(ctx context.Context, key Key) ([]byte, Version, error)
	// Put durably writes a record, if its version is still the expected one.
	Put(ctx context.Context, key Key, data []byte, expected Version) error
	// Delete removes a record, if its version is still the expected one.
	Delete(ctx context.Context, key Key, expected Version) error
	// List returns the sorted names one level below parent.
	List(ctx context.Context, parent Key) ([]string, error)
	// String is the store's address.
	String() string
}
