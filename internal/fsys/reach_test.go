package fsys

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSilentMountIsWaitedForOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		back := make(chan struct{})
		m := mounts{stat: func(name string) (os.FileInfo, error) {
			if name == "/nfs" {
				calls.Add(1)
				<-back
			}
			return nil, os.ErrNotExist
		}}
		started := time.Now()
		for range 3 {
			if m.reach(t.Context(), "/nfs", time.Minute) == nil || m.reach(t.Context(), "/local", time.Minute) != nil {
				t.Error("only the silent path should fail")
			}
		}
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		if err := m.reach(ended, "/nfs", time.Hour); !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled wait ended with %v", err)
		}
		if waited := time.Since(started); waited != time.Minute || calls.Load() != 1 {
			t.Errorf("%d calls took %s", calls.Load(), waited)
		}
		close(back)
		synctest.Wait()
		if err := m.reach(t.Context(), "/nfs", time.Minute); err != nil {
			t.Errorf("the mount is back, and: %v", err)
		}
	})
}
