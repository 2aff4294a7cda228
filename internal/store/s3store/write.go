package s3store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// A write goes over the object with one tag, or over none.
	noObject = ""

	writeAttempts = 5
	firstPause    = 50 * time.Millisecond
)

func (b *bucket) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	if err := b.prepare(ctx, key); err != nil {
		return err
	}
	switch expected {
	case store.Any:
		return b.overwrite(ctx, key, data)
	case store.Absent:
		return b.create(ctx, key, data, object{})
	}
	return b.replace(ctx, key, data, expected)
}

func (b *bucket) prepare(ctx context.Context, key store.Key) error {
	if err := cmp.Or(key.Check(), b.checkPresent(ctx, recently)); err != nil {
		return err
	}
	return b.probe(ctx, key)
}

// overtaken is a conflict, with what was found instead.
type overtaken struct{ by object }

func (overtaken) Error() string { return store.ErrConflict.Error() }

func (overtaken) Unwrap() error { return store.ErrConflict }

// overwrite is conditional too. In a bucket with versions, MinIO acknowledges a
// plain PUT that waited for a conditional one, and may file it as the older version.
func (b *bucket) overwrite(ctx context.Context, key store.Key, data []byte) error {
	for doubts := 0; ; {
		found, err := b.read(ctx, key)
		if err != nil {
			return err
		}
		if found.isRecord() {
			err = b.swap(ctx, key, data, found.Tag)
		} else {
			err = b.create(ctx, key, data, found)
		}
		if errors.Is(err, store.ErrUnsure) && doubts < writeAttempts {
			doubts++
		} else if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

// create writes where there is nothing, or only a tombstone. found is what was last seen there.
func (b *bucket) create(ctx context.Context, key store.Key, data []byte, found object) error {
	for {
		if found.isBeingRemoved() {
			if err := pause(ctx, firstPause); err != nil {
				return err
			}
			found = object{}
		}
		err := b.swap(ctx, key, data, found.Tag)
		conflict, lost := errors.AsType[overtaken](err)
		if found = conflict.by; !lost || found.isRecord() {
			return err
		}
	}
}

// replace does not rely on If-Match to refuse a missing object, as MinIO creates it.
// One that was seen lately cannot be missing: its tombstone would still be there.
func (b *bucket) replace(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	if !b.graves.sightedLately(key, string(expected)) {
		found, err := b.read(ctx, key)
		if err != nil {
			return err
		}
		if found.Tag != string(expected) {
			return store.ErrConflict
		}
	}
	return b.swap(ctx, key, data, string(expected))
}

func (b *bucket) Delete(ctx context.Context, key store.Key, expected store.Version) error {
	for {
		_, current, err := b.Get(ctx, key)
		switch {
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return err
		case expected != store.Any && expected != current:
			return store.ErrConflict
		case current == store.Absent:
			return nil
		}
		if err = b.Put(ctx, key, newTombstone(deleted), current); err == nil {
			b.clearGraves(ctx)
		}
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
	}
}

func (b *bucket) condition(over string) blob.Condition {
	if over == noObject {
		return blob.Condition{IfNoneMatch: "*"}
	}
	quote := *b.quote.Load()
	return blob.Condition{IfMatch: quote + over + quote}
}

// swap makes one conditional write. After any doubt it reads back, also after a
// refusal: a proxy may have sent the request twice.
func (b *bucket) swap(ctx context.Context, key store.Key, data []byte, over string) error {
	defer b.glances.Forget(key)
	var unanswered error
	for attempt := 1; ; attempt++ {
		err := b.send(ctx, key, data, over)
		if errors.Is(err, blob.ErrUnanswered) {
			unanswered = fmt.Errorf("%w: %w", store.ErrUnsure, err)
		} else if err == nil {
			return nil
		} else if !errors.Is(err, blob.ErrCondition) && !errors.Is(err, blob.ErrBusy) {
			return cmp.Or(unanswered, err)
		}
		found, readErr := b.read(ctx, key)
		switch {
		case readErr != nil:
			return cmp.Or(unanswered, readErr)
		case bytes.Equal(found.data, data):
			return nil
		case found.Tag != over:
			// An unanswered write may have been made, and overwritten since.
			return cmp.Or(unanswered, error(overtaken{found}))
		case attempt == writeAttempts || pause(ctx, firstPause<<attempt) != nil:
			return cmp.Or(unanswered, err)
		}
	}
}

func (b *bucket) send(ctx context.Context, key store.Key, data []byte, over string) error {
	return store.Within(ctx, patience, func(ctx context.Context) error {
		_, err := b.objects.Write(ctx, string(key)+recordSuffix, data, b.condition(over))
		return err
	})
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(length):
		return nil
	}
}
