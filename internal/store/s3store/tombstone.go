package s3store

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Some servers ignore the condition of a DELETE, so a record is deleted by a
// conditional PUT of a tombstone. A listing knows one by its size, which is less
// than that of any record. When it has lain for restTime, later deletions clear it.
const (
	deleted  = `{"deleted":"`
	removing = `{"purging":"`

	nonceSize     = 26
	tombstoneSize = int64(len(deleted) + nonceSize + len("\"}\n"))

	restTime = time.Hour
	// removalTime is how long a tombstone that is being removed keeps its key from use.
	removalTime = 3 * patience
	// gravesPerDelete is more than one, so that they are cleared faster than they are made.
	gravesPerDelete = 2
	maxRemembered   = 10000
)

func newTombstone(state string) []byte {
	return fmt.Appendf(nil, "%s%s\"}\n", state, rand.Text()[:nonceSize])
}

func isTombstone(data []byte) bool {
	return int64(len(data)) == tombstoneSize && (bytes.HasPrefix(data, []byte(deleted)) || bytes.HasPrefix(data, []byte(removing)))
}

func (o object) isBeingRemoved() bool {
	return bytes.HasPrefix(o.data, []byte(removing)) && o.Age < removalTime
}

// graves remembers which keys have old tombstones, and which cannot have.
type graves struct {
	restTime time.Duration

	mu        sync.Mutex
	old       map[store.Key]bool
	sightings map[sighting]time.Time
}

type sighting struct {
	key store.Key
	tag string
}

func (g *graves) sighted(key store.Key, tag string, at time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.sightings == nil || len(g.sightings) >= maxRemembered {
		g.sightings = map[sighting]time.Time{}
	}
	g.sightings[sighting{key, tag}] = at.Round(0) // by the wall clock, which goes on while a host is suspended
}

func (g *graves) sightedLately(key store.Key, tag string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.sightings[sighting{key, tag}]) < g.restTime/2
}

func (g *graves) note(key store.Key, age time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.old == nil {
		g.old = map[store.Key]bool{}
	}
	if age >= g.restTime && len(g.old) < maxRemembered {
		g.old[key] = true
	}
}

func (g *graves) take() (keys []store.Key) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for key := range g.old {
		delete(g.old, key)
		if keys = append(keys, key); len(keys) == gravesPerDelete {
			break
		}
	}
	return keys
}

// clearGraves ignores failures: a tombstone that stays harms nothing, and is listed again.
func (b *bucket) clearGraves(ctx context.Context) {
	// The deadline also keeps a process that was frozen from sending its DELETE late.
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, key := range b.graves.take() {
		found, err := b.read(ctx, key)
		if err != nil || !isTombstone(found.data) || found.Age < b.graves.restTime {
			continue
		}
		name := string(key) + recordSuffix
		if tag, err := b.objects.Write(ctx, name, newTombstone(removing), b.condition(found.Tag)); err == nil {
			_ = b.objects.Remove(ctx, name, b.condition(tag))
		}
	}
}
