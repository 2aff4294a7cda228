package store

import (
	"context"
	"os/exec"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// From its fork to its exec, a child shares every open descriptor, and so every lock.
func TestAChildProcessDoesNotProlongALock(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var forking sync.WaitGroup
	defer func() { stop(); forking.Wait() }()
	for range 4 {
		forking.Go(func() {
			for ctx.Err() == nil {
				_ = exec.Command("true").Run() // only its start matters
			}
		})
	}
	synctest.Test(t, func(t *testing.T) {
		s, err := OpenDirectory(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		w, err := Establish(t.Context(), s, "default")
		start := time.Now()
		for n := 0; n < 300 && err == nil; n++ {
			err = Save(t.Context(), w, w.Client("record"), n, Any)
		}
		if waited := time.Since(start); err != nil || waited > 0 {
			t.Errorf("the only writer waited %s for the lock: %v", waited, err)
		}
	})
}
