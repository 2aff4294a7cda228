package mysql

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

// watchedOutput tells how a stream ended, and whether it has stalled.
type watchedOutput struct {
	source io.Reader
	tail   []byte
	// waitingSince is nil outside of Read.
	waitingSince atomic.Pointer[time.Time]
}

func (o *watchedOutput) Read(p []byte) (int, error) {
	const tailSize = 64
	o.waitingSince.Store(new(time.Now()))
	n, err := o.source.Read(p)
	o.waitingSince.Store(nil)
	o.tail = append(o.tail, p[max(0, n-tailSize):n]...)
	o.tail = o.tail[max(0, len(o.tail)-tailSize):]
	return n, err
}

// enforceLockTimeout stands in for the option that the dumpers lack: they would wait a day, or a year.
func (c connection) enforceLockTimeout(ctx context.Context, cancel context.CancelCauseFunc, output *watchedOutput) {
	patience := c.LockLimit()
	ticker := time.NewTicker(min(patience/2, 10*time.Second))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		since := output.waitingSince.Load()
		if since == nil || time.Since(*since) < patience {
			continue
		}
		// If the server cannot be asked, the dump is left to the run's timeout.
		waits, _ := c.ask(ctx, c.Database, fmt.Sprintf(`SELECT id, LOWER(info) REGEXP '^(show |select /[*]!40001)' FROM information_schema.PROCESSLIST
			WHERE user = %s AND db = DATABASE() AND state LIKE 'Waiting for %%' AND time >= %.0f`, literal(c.User), patience.Seconds()))
		if len(waits) > 0 && output.waitingSince.Load() == since {
			cancel(fmt.Errorf("lock timeout: %s waited %s for a table that another session has locked; SHOW PROCESSLIST shows the sessions, and lock_timeout sets the wait", c.flavor.dumper, patience))
			c.endWaits(ctx, waits)
			return
		}
	}
}

// endWaits ends the statements that are a dumper's. MySQL goes on waiting when
// the client is gone, so each run would leave a session and its snapshot behind.
func (c connection) endWaits(ctx context.Context, waits [][]string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), undoLimit)
	defer cancel()
	for _, wait := range waits {
		if wait[len(wait)-1] == "1" {
			_, _ = c.ask(ctx, "", "KILL QUERY "+wait[0]) // it may have ended already
		}
	}
}
