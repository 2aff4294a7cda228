package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
)

const recordFormat = 1

// ErrBadRecord marks a record that was read but cannot be understood. It
// concerns that record alone, and not the store.
var ErrBadRecord = errors.New("unusable record")

// ErrUnchanged is how an Update's function ends it without a write.
var ErrUnchanged = errors.New("nothing to change")

type envelope struct {
	Format int `json:"format"`
	// Nonce makes every write distinct, so that a version never comes back.
	Nonce string          `json:"nonce"`
	Value json.RawMessage `json:"value"`
}

// Load reads a record. A field that this release does not know makes the
// record unusable: acting on the rest could mean ignoring a hold or an exclusion.
func Load[T any](ctx context.Context, s Store, key Key) (T, Version, error) {
	var value T
	data, version, err := s.Get(ctx, key)
	if err != nil {
		return value, Absent, err
	}
	value, err = Decode[T](key, data)
	return value, version, err
}

// Decode is Load for a record that has been read.
func Decode[T any](key Key, data []byte) (value T, err error) {
	if err := decode(data, &value); err != nil {
		return value, fmt.Errorf("%w %s: %w", ErrBadRecord, key, err)
	}
	return value, nil
}

func decode[T any](data []byte, value *T) error {
	if len(data) > MaxRecordSize {
		return fmt.Errorf("it is over %d MiB", MaxRecordSize>>20)
	}
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return err
	}
	if e.Format != recordFormat {
		return fmt.Errorf("it has format %d, and this release reads format %d", e.Format, recordFormat)
	}
	decoder := json.NewDecoder(bytes.NewReader(e.Value))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

// LoadOrZero is Load for a record whose absence means its zero value.
func LoadOrZero[T any](ctx context.Context, s Store, key Key) (T, Version, error) {
	value, version, err := Load[T](ctx, s, key)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return value, version, err
}

// LoadAll reads the records below parent, in order of their names. It returns
// the usable ones also when it returns ErrBadRecord for others.
func LoadAll[T any](ctx context.Context, s Store, parent Key) ([]T, error) {
	records, err := GetAll(ctx, s, parent)
	if err != nil {
		return nil, err
	}
	var values []T
	var bad []error
	for _, record := range records {
		if value, err := Decode[T](parent.Child(record.Name), record.Data); err == nil {
			values = append(values, value)
		} else {
			bad = append(bad, err)
		}
	}
	return values, errors.Join(bad...)
}

// Save writes a record, if its version is still the expected one.
func Save[T any](ctx context.Context, s Store, key Key, value T, expected Version) error {
	data, err := Encode(value)
	if err != nil {
		return err
	}
	if len(data) > MaxRecordSize {
		return fmt.Errorf("record %s would be over the limit of %d MiB", key, MaxRecordSize>>20)
	}
	return s.Put(ctx, key, data, expected)
}

// Encode is the reverse of Decode.
func Encode[T any](value T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{recordFormat, rand.Text(), encoded})
	return append(data, '\n'), err
}

// Update applies change to a record, or to the zero value if there is none, and
// starts over when another writer came first. It returns what is now stored.
func Update[T any](ctx context.Context, s Store, key Key, change func(*T) error) (T, error) {
	for {
		value, version, err := LoadOrZero[T](ctx, s, key)
		if err != nil {
			return value, err
		}
		if err := change(&value); err != nil {
			if errors.Is(err, ErrUnchanged) {
				err = nil
			}
			return value, err
		}
		if err := Save(ctx, s, key, value, version); !errors.Is(err, ErrConflict) {
			return value, err
		}
	}
}
