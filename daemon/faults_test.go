package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const theStore = "the store"

var errInjected = errors.New("injected fault")

// call is one request to the store or to a destination.
type call struct {
	ctx context.Context
	// on is theStore, or a destination's name.
	on, method, key string
}

func (c call) is(on, method, keyPart string) bool {
	return c.on == on && c.method == method && strings.Contains(c.key, keyPart)
}

func (c call) writes() bool { return c.method != "Get" && c.method != "Stat" && c.method != "List" }

// hang blocks until the caller gives up.
func (c call) hang() error {
	<-c.ctx.Done()
	return context.Cause(c.ctx)
}

// fault decides what becomes of a call. proceed makes it for real.
type fault func(c call, proceed func() error) error

func failing(on, method, keyPart string) fault {
	return func(c call, proceed func() error) error {
		if c.is(on, method, keyPart) {
			return errInjected
		}
		return proceed()
	}
}

func hanging(on, method, keyPart string) fault {
	return func(c call, proceed func() error) error {
		if c.is(on, method, keyPart) {
			return c.hang()
		}
		return proceed()
	}
}

// withOutage has the store away between two times of the fake clock.
func (inject fault) withOutage(from, until time.Duration) fault {
	return func(c call, proceed func() error) error {
		if since := time.Since(year(2000)); c.on == theStore && since > from && since < until {
			return errInjected
		}
		return inject(c, proceed)
	}
}

// gate holds back the calls that match until it is opened, and counts them.
type gate struct {
	opened  chan struct{}
	waiting atomic.Int32
}

func (f *fixture) gate(on, method, keyPart string) *gate {
	g := &gate{opened: make(chan struct{})}
	f.fault = func(c call, proceed func() error) error {
		if c.is(on, method, keyPart) {
			g.waiting.Add(1)
			select {
			case <-g.opened:
			case <-c.ctx.Done():
			}
			if g.waiting.Add(-1); c.ctx.Err() != nil {
				return context.Cause(c.ctx)
			}
		}
		return proceed()
	}
	return g
}

func (g *gate) open() { close(g.opened) }

// queuedWrites keeps writers from polling for the directory's lock: a fake
// clock stands still while another goroutine waits for the poller's mutex.
type queuedWrites struct {
	store.Store
	mu sync.Mutex
}

func (s *queuedWrites) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Store.Put(ctx, key, data, expected)
}

func (s *queuedWrites) Delete(ctx context.Context, key store.Key, expected store.Version) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.Store.Delete(ctx, key, expected)
}

type faultyStore struct {
	store.Store
	fault atomic.Pointer[fault]
}

func (s *faultyStore) try(ctx context.Context, method string, key store.Key, proceed func() error) error {
	if inject := s.fault.Load(); inject != nil {
		return (*inject)(call{ctx, theStore, method, string(key)}, proceed)
	}
	return proceed()
}

func (s *faultyStore) Get(ctx context.Context, key store.Key) (data []byte, version store.Version, err error) {
	err = s.try(ctx, "Get", key, func() error { data, version, err = s.Store.Get(ctx, key); return err })
	return data, version, err
}

func (s *faultyStore) List(ctx context.Context, parent store.Key) (names []string, err error) {
	err = s.try(ctx, "List", parent, func() error { names, err = s.Store.List(ctx, parent); return err })
	return names, err
}

func (s *faultyStore) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	return s.try(ctx, "Put", key, func() error { return s.Store.Put(ctx, key, data, expected) })
}

func (s *faultyStore) Delete(ctx context.Context, key store.Key, expected store.Version) error {
	return s.try(ctx, "Delete", key, func() error { return s.Store.Delete(ctx, key, expected) })
}

// faultyBucket wraps a destination.
type faultyBucket struct {
	blob.Bucket
	name  string
	fault fault
}

func (inject fault) openBucket(ctx context.Context, d spec.Destination) (blob.Bucket, error) {
	bucket, err := blob.Open(ctx, d)
	if err != nil {
		return nil, err
	}
	faulty := faultyBucket{bucket, d.Name, inject}
	if mountable, isDirectory := bucket.(blob.Mountable); isDirectory {
		return faultyDirectory{faulty, mountable}, nil
	}
	return faulty, nil
}

type faultyDirectory struct {
	faultyBucket
	mountable blob.Mountable
}

func (d faultyDirectory) Establish(top string) error {
	return d.fault(call{ctx, d.name, "Establish", top}, func() error { return d.mountable.Establish(top) })
}

func (b faultyBucket) Upload(ctx context.Context, u blob.Upload) (version string, err error) {
	err = b.fault(call{ctx, b.name, "Upload", u.Key}, func() error { version, err = b.Bucket.Upload(ctx, u); return err })
	return version, err
}

func (b faultyBucket) Put(ctx context.Context, key string, data []byte, lockUntil time.Time) (version string, err error) {
	err = b.fault(call{ctx, b.name, "Put", key}, func() error { version, err = b.Bucket.Put(ctx, key, data, lockUntil); return err })
	return version, err
}

func (b faultyBucket) Get(ctx context.Context, ref blob.Ref, offset, length int64) (body io.ReadCloser, err error) {
	err = b.fault(call{ctx, b.name, "Get", ref.Key}, func() error { body, err = b.Bucket.Get(ctx, ref, offset, length); return err })
	return body, err
}

func (b faultyBucket) Stat(ctx context.Context, ref blob.Ref) (object blob.Object, err error) {
	err = b.fault(call{ctx, b.name, "Stat", ref.Key}, func() error { object, err = b.Bucket.Stat(ctx, ref); return err })
	return object, err
}

func (b faultyBucket) List(ctx context.Context, prefix string) (objects []blob.Object, err error) {
	err = b.fault(call{ctx, b.name, "List", prefix}, func() error { objects, err = b.Bucket.List(ctx, prefix); return err })
	return objects, err
}

func (b faultyBucket) Delete(ctx context.Context, ref blob.Ref) error {
	return b.fault(call{ctx, b.name, "Delete", ref.Key}, func() error { return b.Bucket.Delete(ctx, ref) })
}

func (b faultyBucket) Abort(ctx context.Context, key string) error {
	return b.fault(call{ctx, b.name, "Abort", key}, func() error { return b.Bucket.Abort(ctx, key) })
}

// flipByte damages a file and keeps its size.
func flipByte(name string) error {
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	data[len(data)/2] ^= 1
	return os.WriteFile(name, data, 0o600)
}
