package daemon

import (
	"context"

	"github.com/agecask/terraform-provider-agecask/internal/backup"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// move is a task that gives its place in a pool back or, with granted, asks for one again.
type move struct {
	subject subject
	granted chan struct{}
}

// idle lets a task wait without its place. It keeps counting against its server, which is at work.
func (d *daemon) idle(s subject) backup.Idle {
	return func(ctx context.Context, wait func(context.Context) error) error {
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(d.stopping, func() { cancel(queue.ErrInterrupted) })()
		announce := func(m move) {
			select {
			case d.moves <- m:
			case <-ctx.Done():
			}
		}
		announce(move{subject: s})
		err := wait(ctx)
		if err == nil {
			granted := make(chan struct{})
			announce(move{s, granted})
			select {
			case <-granted:
				return nil
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return err
	}
}

// readmit gives the tasks that have waited their places back, ahead of new ones.
func (d *daemon) readmit(load map[pool]int) {
	for s := range d.idling {
		load[d.running[s].pool]--
	}
	for s, granted := range d.idling {
		if p := d.running[s].pool; granted != nil && d.hasRoom(p, load) {
			load[p]++
			delete(d.idling, s)
			close(granted)
		}
	}
}
