package pgstore

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// unheardAge is how often a record is read of which no notification would tell.
	unheardAge = time.Second
	// heardAge is how often the others are. It is not longer, because a pooler in
	// transaction mode accepts LISTEN and then delivers nothing.
	heardAge = 5 * time.Second
)

// isAnnouncement picks the writes that notify. Not all do, as the server commits those one at a time.
func isAnnouncement(key store.Key) bool { return strings.Contains(string(key), "/changed") }

// watch is one connection that listens, from the first Peek on.
type watch struct {
	glances   store.Glances
	start     sync.Once
	stop      func()
	listening atomic.Bool
}

func (w *watch) end() {
	w.start.Do(func() {})
	if w.stop != nil {
		w.stop()
	}
}

func (d *database) Peek(ctx context.Context, key store.Key) (store.Version, error) {
	d.watch.start.Do(func() {
		lifetime, cancel := context.WithCancel(context.Background())
		var listener sync.WaitGroup
		d.watch.stop = func() { cancel(); listener.Wait() }
		listener.Go(func() {
			for lifetime.Err() == nil {
				d.listen(lifetime)
				select {
				case <-lifetime.Done():
				case <-time.After(heardAge):
				}
			}
		})
	})
	maxAge := unheardAge
	if d.watch.listening.Load() && isAnnouncement(key) {
		maxAge = heardAge
	}
	return d.watch.glances.Peek(ctx, d, key, maxAge)
}

// listen returns when its connection fails. Why is of no interest: Peek then polls, and reports its own errors.
func (d *database) listen(ctx context.Context) {
	conn, err := pgx.ConnectConfig(ctx, d.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, d.sql(`LISTEN {schema}`)); err != nil {
		return
	}
	d.watch.glances.ForgetAll()
	d.watch.listening.Store(true)
	defer d.watch.listening.Store(false)
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		d.watch.glances.Forget(store.Key(notification.Payload))
	}
}
