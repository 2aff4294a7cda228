// Package store is the state storage that clients and runners share: small
// versioned records, changed only by compare-and-swap.
package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
)

// Key names a record. Its elements are joined by slashes.
type Key string

// Root is the parent of the workspaces.
const Root Key = "."

// Child is the key one level below k.
func (k Key) Child(name string) Key { return Key(k.Prefix() + name) }

// Prefix is how the keys below k start.
func (k Key) Prefix() string {
	if k == Root {
		return ""
	}
	return string(k) + "/"
}

// Holds reports whether a key is k or lies below it.
func (k Key) Holds(key Key) bool { return key == k || strings.HasPrefix(string(key), k.Prefix()) }

// Check refuses a key that could name something outside the store.
func (k Key) Check() error {
	if !fs.ValidPath(string(k)) {
		return fmt.Errorf("%q is not a store key", k)
	}
	return nil
}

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

// ErrUnsure is a write whose reply was lost, and of which reading back could not tell.
var ErrUnsure = errors.New("the store's reply was lost, so the write may or may not have been made")

// Store is one kind of state storage. ErrConflict promises that nothing was
// written; after any other error a write may have been. A store knows its own
// write by the data, which Save makes unique. One that expects Any may be made twice.
type Store interface {
	// Create makes the store if there is none.
	Create(ctx context.Context) error
	Get(ctx context.Context, key Key) ([]byte, Version, error)
	// Put durably writes a record, if its version is still the expected one.
	Put(ctx context.Context, key Key, data []byte, expected Version) error
	// Delete removes a record, if its version is still the expected one.
	Delete(ctx context.Context, key Key, expected Version) error
	// List returns the sorted names one level below parent: those of records, and
	// those of parents, which may outlast their last record.
	List(ctx context.Context, parent Key) ([]string, error)
	// String is the store's address.
	String() string
}

// Close ends a store's connections, if it keeps any.
func Close(s Store) {
	if closer, ok := kindOf(s).(interface{ Close() }); ok {
		closer.Close()
	}
}

// Path returns the directory that holds a store, if it is in one.
func Path(s Store) (string, bool) { return s.String(), filepath.IsAbs(s.String()) }
