// Package notify sends a runner's notifications. What is a problem is decided in status.
package notify

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// lookPause is the least time between two looks, which cost a few reads unless something has changed.
	lookPause = time.Second
	// lookShare stretches that pause after a long reading, up to longestLookPause, so that backups keep the machine.
	lookShare        = 5
	longestLookPause = 30 * time.Second
)

// Notifier sends the notifications of one process's runner and workspace.
type Notifier struct {
	process    *runner.Process
	transport  http.RoundTripper
	follower   *status.Follower
	singlePass bool

	// wanted says whether the runner had notifications at this version of the declarations, which is nil at first.
	wanted       bool
	declarations *store.Version
	// announcement is the one after which that was last compared, at askedAt.
	announcement store.Version
	askedAt      time.Time
	channels     map[string]*busyChannel
}

type busyChannel struct {
	channel
	busy atomic.Bool
}

// New returns a notifier, on which to call Run or Once.
func New(p *runner.Process, transport http.RoundTripper) *Notifier {
	return &Notifier{process: p, transport: transport, follower: status.Follow(p.Workspace)}
}

// Run sends until ctx ends. No receiver waits for another.
func (n *Notifier) Run(ctx context.Context) {
	var serving sync.WaitGroup
	defer serving.Wait()
	complained := false
	for pause := time.Duration(0); queue.Pause(ctx, pause) == nil; {
		start := time.Now()
		snapshot, err := n.look(ctx)
		pause = min(max(lookPause, lookShare*time.Since(start)), longestLookPause)
		if err != nil && !complained && ctx.Err() == nil {
			n.process.Log.Error("notifications wait, as the status cannot be read", "error", err)
		}
		if complained = err != nil; err != nil {
			continue
		}
		for _, c := range n.channels {
			if !c.busy.Load() && c.due(snapshot) {
				c.busy.Store(true)
				serving.Go(func() {
					defer c.busy.Store(false)
					_ = c.serve(ctx, snapshot) // it is logged, and tried again
				})
			}
		}
	}
}

// Once sends what there is to send now, and reports whether all of it was delivered.
func (n *Notifier) Once(ctx context.Context) bool {
	n.singlePass = true
	snapshot, err := n.look(ctx)
	if err != nil {
		n.process.Log.Error("no notification is sent, as the status cannot be read", "error", err)
		return false
	}
	var serving sync.WaitGroup
	var failed atomic.Bool
	for _, c := range n.channels {
		serving.Go(func() {
			if c.serve(ctx, snapshot) != nil {
				failed.Store(true)
			}
		})
	}
	serving.Wait()
	return !failed.Load()
}

// look brings the channels up to date. For a runner without notifications it reads no status.
func (n *Notifier) look(ctx context.Context) (status.Snapshot, error) {
	if err := n.readWanted(ctx); err != nil {
		return status.Snapshot{}, err
	}
	if !n.wanted {
		n.channels = nil
		return status.Snapshot{}, nil
	}
	snapshot, err := n.follower.Current(ctx)
	if err != nil {
		return snapshot, err
	}
	channels := map[string]*busyChannel{}
	for declaration := range snapshot.Set.Notifications.Current() {
		record, c := snapshot.Set.Notifications[declaration.Name], n.channels[declaration.Name]
		// The former revision finishes first, or both might send the same message.
		if c == nil || c.record.Revision() != record.Revision() && !c.busy.Load() {
			c = &busyChannel{Notifier: n, declaration: declaration, record: record}
		}
		if declaration.Runner == n.process.Name() {
			channels[declaration.Name] = c
		}
	}
	n.channels = channels
	return snapshot, nil
}

// readWanted shares the daemon's poll, so that a runner without notifications costs a remote store nothing more.
func (n *Notifier) readWanted(ctx context.Context) error {
	announcement, err := n.process.Workspace.Announcement(ctx)
	if err != nil || announcement == n.announcement && time.Since(n.askedAt) < time.Minute {
		return err
	}
	if err = n.compareWanted(ctx); err == nil {
		n.announcement, n.askedAt = announcement, time.Now()
	}
	return err
}

func (n *Notifier) compareWanted(ctx context.Context) error {
	version, err := n.process.Workspace.DeclarationsVersion(ctx)
	if err != nil || n.declarations != nil && *n.declarations == version {
		return err
	}
	notifications, err := declared.All[spec.Notification](ctx, n.process.Workspace)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return err
	}
	n.wanted, n.declarations = false, &version
	for declaration := range notifications.Current() {
		n.wanted = n.wanted || declaration.Runner == n.process.Name()
	}
	return nil
}
