package fsys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// briefly is how long a path gets that is only looked at in passing.
const briefly = 10 * time.Second

// mounts keeps one call waiting for each silent path: such a call cannot be cancelled, and holds a thread.
type mounts struct {
	stat    func(string) (os.FileInfo, error)
	waiting sync.Map
}

type knock struct {
	since    time.Time
	answered chan struct{}
}

var host = mounts{stat: os.Stat}

// ErrSilent completes the error about a path that does not answer.
var ErrSilent = errors.New("is the server of its mount down?")

// Answers is for a path that the work at hand does not need, and so must not hang on.
func Answers(name string) bool { return host.reach(context.Background(), name, briefly) == nil }

// reach takes any answer, also that there is no such file.
func (m *mounts) reach(ctx context.Context, name string, patience time.Duration) error {
	stored, underWay := m.waiting.LoadOrStore(name, knock{time.Now(), make(chan struct{})})
	k := stored.(knock)
	if !underWay {
		go func() {
			_, _ = m.stat(name)
			m.waiting.Delete(name)
			close(k.answered)
		}()
	}
	select {
	case <-k.answered:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(patience - time.Since(k.since)):
		return fmt.Errorf("%s has not answered for over %s: %w", name, patience, ErrSilent)
	}
}
