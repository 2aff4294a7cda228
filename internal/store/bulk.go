package store

import (
	"context"
	"errors"
	"iter"
	"sync"
)

// readsAtOnce is the most reads that one listing has in flight.
const readsAtOnce = 32

// Record is a record as it is stored. Its Data may be shared, and must not be changed.
type Record struct {
	Name    string
	Data    []byte
	Version Version
}

// BulkReader is a Store with a quicker way to read many records than one by one.
type BulkReader interface {
	// GetAll returns the records one level below parent, in order of their names.
	GetAll(ctx context.Context, parent Key) ([]Record, error)
}

// GetAll returns the records one level below parent, in order of their names.
func GetAll(ctx context.Context, s Store, parent Key) ([]Record, error) {
	if bulk, ok := kindOf(s).(BulkReader); ok {
		return bulk.GetAll(ctx, parent)
	}
	names, err := s.List(ctx, parent)
	if err != nil {
		return nil, err
	}
	return GetEach(ctx, s, parent, names)
}

// kindOf returns the store that has the further abilities, which a Workspace does not pass on.
func kindOf(s Store) Store {
	if w, ok := s.(Workspace); ok {
		return kindOf(w.Store)
	}
	return s
}

// GetEach reads the named records below parent. It passes over the names that are not, or no longer, those of records.
func GetEach(ctx context.Context, s Store, parent Key, names []string) ([]Record, error) {
	records := make([]Record, 0, len(names))
	for record, err := range ReadEach(names, func(name string) (Record, error) {
		data, version, err := s.Get(ctx, parent.Child(name))
		return Record{name, data, version}, err
	}) {
		if err == nil {
			records = append(records, record)
		} else if !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	return records, nil
}

// ReadEach yields what read returns for each item, in their order. It reads
// ahead, more the further the caller goes, so that a remote store costs few
// round trips, and a caller who wants only the first costs one read.
func ReadEach[T, R any](items []T, read func(T) (R, error)) iter.Seq2[R, error] {
	return ReadAhead(func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}, read)
}

// ReadAhead is ReadEach for items that are themselves read. Their error is yielded in its place, and ends the sequence.
func ReadAhead[T, R any](items iter.Seq2[T, error], read func(T) (R, error)) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		var batch []T
		flush := func() bool {
			results, errs := make([]R, len(batch)), make([]error, len(batch))
			var group sync.WaitGroup
			for i, item := range batch {
				group.Go(func() { results[i], errs[i] = read(item) })
			}
			group.Wait()
			batch = batch[:0]
			for i, result := range results {
				if !yield(result, errs[i]) {
					return false
				}
			}
			return true
		}
		size := 1
		for item, err := range items {
			if err != nil {
				if flush() {
					yield(*new(R), err)
				}
				return
			}
			if batch = append(batch, item); len(batch) == size {
				if size = min(4*size, readsAtOnce); !flush() {
					return
				}
			}
		}
		flush()
	}
}
