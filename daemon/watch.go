package daemon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/notify"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// newsPause gathers the runs that end close together into one write.
const newsPause = 250 * time.Millisecond

// untold is the news that is not in the store yet.
type untold struct {
	mu    sync.Mutex
	names map[string]bool
}

// noteTask passes over probes and the ledger, which health does not depend on.
func (u *untold) noteTask(l label, err error) {
	switch kind := l.subject.kind; {
	case errors.Is(err, queue.ErrTaken), kind == probeSubject, kind == ledgerSubject:
	case kind == slotSubject:
		u.add(l.subject.name)
	default:
		u.add(queue.Anything)
	}
}

func (u *untold) add(names ...string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.names == nil {
		u.names = map[string]bool{}
	}
	for _, name := range names {
		u.names[name] = true
	}
}

func (u *untold) take() []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	names := slices.Collect(maps.Keys(u.names))
	clear(u.names)
	return names
}

// tell keeps the news for the next call if the store is away.
func (d *daemon) tell(ctx context.Context) {
	if names := d.untold.take(); len(names) > 0 && queue.Tell(ctx, d.Workspace, names...) != nil {
		d.untold.add(names...)
	}
}

// watch publishes news and sends notifications beside the loop, until stop is called.
func (d *daemon) watch(abort context.Context) (stop func(), err error) {
	if err := d.Lease.Stay(abort, d.Workspace); err != nil {
		return nil, err
	}
	d.untold.add(queue.NoSchedule)
	ctx, cancel := context.WithCancel(abort)
	var watching sync.WaitGroup
	watching.Go(func() { notify.New(d.Process, notify.NewTransport(d.Process)).Run(ctx) })
	watching.Go(func() {
		for queue.Pause(ctx, newsPause) == nil {
			d.tell(ctx)
		}
	})
	return func() {
		cancel()
		watching.Wait()
		d.untold.add(queue.NoSchedule)
		d.tell(abort)
	}, nil
}

// notifyOnce ends a single pass.
func (d *daemon) notifyOnce(ctx context.Context) error {
	err := d.Lease.Visit(ctx, d.Workspace)
	d.untold.add(queue.NoSchedule)
	d.tell(ctx)
	if !notify.New(d.Process, notify.NewTransport(d.Process)).Once(ctx) {
		d.failures++
	}
	return err
}
