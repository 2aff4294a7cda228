package store

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Peeker is a Store that can be asked about an announcement many times a second.
type Peeker interface {
	// Peek is the function Peek, at less cost than a Get.
	Peek(ctx context.Context, key Key) (Version, error)
}

// Peek returns a recent version of a record, or Absent. It shows this Store's own
// writes at once, and those of others within about a second.
func Peek(ctx context.Context, s Store, key Key) (Version, error) {
	if peeker, ok := kindOf(s).(Peeker); ok {
		return peeker.Peek(ctx, key)
	}
	return currentVersion(ctx, s, key)
}

func currentVersion(ctx context.Context, s Store, key Key) (Version, error) {
	_, version, err := s.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return version, err
}

// Glances is what a Peeker remembers. Its zero value is ready for use.
type Glances struct {
	mu   sync.Mutex
	last map[Key]*glance
}

type glance struct {
	version Version
	err     error
	at      time.Time
}

// Peek reads a record's version, unless it did so within maxAge. A failure is remembered as long.
func (g *Glances) Peek(ctx context.Context, s Store, key Key, maxAge time.Duration) (Version, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if last := g.last[key]; last != nil && time.Since(last.at) < maxAge {
		return last.version, last.err
	}
	if g.last == nil {
		g.last = map[Key]*glance{}
	}
	// The entry is there before the read, so that a Forget during the read removes it.
	next := &glance{}
	g.last[key] = next
	g.mu.Unlock()
	version, err := currentVersion(ctx, s, key)
	g.mu.Lock()
	if ctx.Err() == nil {
		*next = glance{version, err, time.Now()}
	}
	return version, err
}

// Forget has the next Peek at a key read it.
func (g *Glances) Forget(key Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.last, key)
}

// ForgetAll is Forget for every key.
func (g *Glances) ForgetAll() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.last)
}
