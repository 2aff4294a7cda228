// Package s3store is the store in an S3 bucket: one object for each record, changed by conditional PUT.
package s3store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	recordSuffix = ".json"
	// markerKey is what tells a store from an empty prefix.
	markerKey = store.InstallationClient + "/.store"
	// patience is how long one read or write may take, with its retries.
	patience = 20 * time.Second
	// recently is how long an announcement, or the marker, is taken to be unchanged.
	recently = time.Second
)

type bucket struct {
	address string
	objects blob.Tagged
	shelf   store.Shelf
	glances store.Glances
	graves  graves
	// markerSeen is when the marker was last read.
	markerSeen atomic.Pointer[time.Time]

	probing sync.Mutex
	// quote goes round a tag in If-Match. It is nil until the probe has passed.
	quote atomic.Pointer[string]
}

// Open returns the store at s3://bucket/prefix, and sends no request.
func Open(address string) (store.Store, error) {
	settings, err := spec.ParseS3URL(address)
	if err != nil {
		return nil, err
	}
	objects, err := blob.OpenTagged(context.Background(), settings)
	return &bucket{address: address, objects: objects, graves: graves{restTime: restTime}}, err
}

func (b *bucket) String() string { return b.address }

func (b *bucket) Create(ctx context.Context) error {
	if err := b.probe(ctx, markerKey); err != nil {
		return err
	}
	return b.overwrite(ctx, markerKey, []byte("{}\n"))
}

// checkPresent keeps a mistyped or emptied prefix from reading as an empty store.
func (b *bucket) checkPresent(ctx context.Context, maxAge time.Duration) error {
	if seen := b.markerSeen.Load(); seen != nil && time.Since(*seen) < maxAge {
		return nil
	}
	asked := time.Now()
	marker, err := b.read(ctx, markerKey)
	if err != nil {
		return err
	}
	if !marker.isRecord() {
		b.markerSeen.Store(nil)
		return fmt.Errorf("%w at %s", store.ErrNoStore, b)
	}
	b.markerSeen.Store(&asked)
	return nil
}

// object is what lies under a key. Where nothing does, its Tag is empty.
type object struct {
	blob.Stamp
	data []byte
}

func (o object) isRecord() bool { return o.Tag != "" && !isTombstone(o.data) }

func (b *bucket) read(ctx context.Context, key store.Key) (object, error) {
	if err := key.Check(); err != nil {
		return object{}, err
	}
	var found object
	asked := time.Now()
	err := store.Within(ctx, patience, func(ctx context.Context) (err error) {
		found.data, found.Stamp, err = b.objects.Read(ctx, string(key)+recordSuffix, store.MaxRecordSize+1)
		return err
	})
	switch {
	case errors.Is(err, blob.ErrNotFound):
		return object{}, nil
	case err == nil && found.Tag == "":
		return object{}, fmt.Errorf("%s cannot be a store: the server sends no ETags", b)
	case err == nil:
		b.graves.sighted(key, found.Tag, asked)
	}
	return found, err
}

func (b *bucket) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	found, err := b.read(ctx, key)
	if err == nil && found.isRecord() {
		return found.data, store.Version(found.Tag), nil
	}
	if err == nil {
		err = b.checkPresent(ctx, recently)
	}
	if err == nil {
		err = store.ErrNotFound
	}
	return nil, store.Absent, err
}

func (b *bucket) Peek(ctx context.Context, key store.Key) (store.Version, error) {
	return b.glances.Peek(ctx, b, key, recently)
}

// level returns the records below parent without their data, and the names of the parents there.
func (b *bucket) level(ctx context.Context, parent store.Key) (records []store.Record, parents []string, err error) {
	if err := parent.Check(); err != nil {
		return nil, nil, err
	}
	objects, prefixes, err := b.objects.Level(ctx, parent.Prefix())
	if err != nil {
		return nil, nil, err
	}
	for _, o := range objects {
		name, isRecord := strings.CutSuffix(strings.TrimPrefix(o.Key, parent.Prefix()), recordSuffix)
		switch {
		case !isRecord || strings.HasPrefix(name, "."):
		case o.Size == tombstoneSize:
			b.graves.note(parent.Child(name), o.Age)
		default:
			records = append(records, store.Record{Name: name, Version: store.Version(o.Tag)})
		}
	}
	for _, prefix := range prefixes {
		parents = append(parents, strings.TrimSuffix(strings.TrimPrefix(prefix, parent.Prefix()), "/"))
	}
	if len(records)+len(parents) == 0 {
		return nil, nil, b.checkPresent(ctx, 0)
	}
	return records, parents, nil
}

func (b *bucket) List(ctx context.Context, parent store.Key) ([]string, error) {
	records, names, err := b.level(ctx, parent)
	for _, record := range records {
		names = append(names, record.Name)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (b *bucket) GetAll(ctx context.Context, parent store.Key) ([]store.Record, error) {
	listed, _, err := b.level(ctx, parent)
	if err != nil {
		return nil, err
	}
	return b.shelf.Fill(parent, listed, func(names []string) ([]store.Record, error) { return store.GetEach(ctx, b, parent, names) })
}
