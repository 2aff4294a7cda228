package fsys

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestWorkIsLeftBehindOnlyWhenItCannotEnd(t *testing.T) {
	const never = 1000 * time.Hour
	for name, c := range map[string]struct {
		silentAt, cancelAt, doneAt, wantAt time.Duration
		want                               error
	}{
		"slow work on a live mount":      {never, never, 30 * time.Hour, 30 * time.Hour, nil},
		"a mount that is dead":           {0, never, never, patience, ErrSilent},
		"a mount that dies":              {time.Hour, never, never, time.Hour + patience, ErrSilent},
		"work that ends as it dies":      {time.Hour, never, time.Hour + patience/2, time.Hour + patience/2, nil},
		"work that cleans up":            {never, time.Hour, time.Hour + patience/2, time.Hour + patience/2, nil},
		"work that ignores cancellation": {never, time.Hour, never, time.Hour + patience, context.DeadlineExceeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				m := mounts{stat: func(name string) (os.FileInfo, error) {
					if name == "/nfs" && time.Since(start) >= c.silentAt {
						<-t.Context().Done()
					}
					return nil, os.ErrNotExist
				}}
				ctx, cancel := context.WithTimeout(t.Context(), c.cancelAt)
				defer cancel()
				err := m.attend(ctx, []string{"/local", "/nfs"}, func() {
					select {
					case <-time.After(c.doneAt):
					case <-t.Context().Done():
					}
				})
				if took := time.Since(start); !errors.Is(err, c.want) || took != c.wantAt {
					t.Errorf("got %v after %s", err, took)
				}
			})
		})
	}
}
