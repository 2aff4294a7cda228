package postgres

import (
	"context"
	"fmt"
	"time"
)

const askLimit = 30 * time.Second

// endLockedSession ends the backend itself, which would otherwise go on waiting, with its own locks held.
// Before version 14 there is no waitstart.
const endLockedSession = `SELECT coalesce(l.relation::regclass::text, l.locktype), pg_terminate_backend(pid)
	FROM pg_stat_activity JOIN pg_locks l USING (pid)
	WHERE application_name = %s AND NOT l.granted AND now() - %d * interval '1 ms' >
		CASE WHEN to_jsonb(l) ? 'waitstart' THEN (to_jsonb(l)->>'waitstart')::timestamptz ELSE query_start END`

// watchLocks holds a session to lock_timeout, which pg_dump applies to tables alone, and not to views or
// sequences. The result stops the watch, and names what the session was ended for, if it was.
func (s server) watchLocks(ctx context.Context, session string) (stop func() (locked string)) {
	stopped, result := make(chan struct{}), make(chan string, 1)
	go func() {
		defer close(result)
		for {
			select {
			case <-stopped:
				return
			case <-time.After(s.LockLimit() / 2):
			}
			asking, cancel := context.WithTimeout(ctx, askLimit)
			// A failure leaves the dump to its own limits.
			locked, _ := s.ask(asking, s.Database, fmt.Sprintf(endLockedSession, literal(session), s.LockLimit().Milliseconds()))
			if cancel(); locked != "" {
				result <- locked
				return
			}
		}
	}()
	return func() string {
		close(stopped)
		return <-result
	}
}
