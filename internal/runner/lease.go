package runner

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

const (
	renewEvery = queue.LeaseTime / 3
	renewRetry = time.Second
	// outage is a gap between renewals that shows that the store or this process was away, or that the clock was set.
	outage = queue.LeaseTime / 2
)

// renewals tells a process whether others may have been kept from renewing their leases as it was.
type renewals struct {
	mu              sync.Mutex
	last, waryUntil time.Time
}

// interrupted goes by both clocks, as leases run out by the wall clock.
func (r *renewals) interrupted() bool {
	return max(time.Since(r.last), time.Since(r.last.Round(0)).Abs()) > outage
}

func (r *renewals) succeeded() {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	if r.interrupted() { // also at the start, when nothing is known of the time before
		r.waryUntil = now.Add(renewEvery)
	}
	r.last = now
}

func (r *renewals) wary() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.interrupted() || time.Now().Before(r.waryUntil)
}

func (r *renewals) waryFor() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Until(r.waryUntil)
}

func (p *Process) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, renewEvery)
	defer cancel()
	err := p.Lease.Renew(ctx, p.Workspace)
	if err == nil {
		p.renewals.succeeded()
	}
	return err
}

func (p *Process) keepLease(ctx context.Context) {
	for pause := renewEvery; queue.Pause(ctx, pause) == nil; {
		err := p.renew(ctx)
		if err != nil && ctx.Err() == nil && pause != renewRetry {
			p.Log.Error("cannot renew the lease", "error", err)
		}
		if pause = renewEvery; err != nil {
			pause = renewRetry
		}
	}
}

// Others returns which of the other processes hold their lease. It ends the leases
// that have run out, and those of processes that died on this host, whose work then
// need not wait. After this one's start, an outage of the store or a jump of the clock, all get a moment to renew theirs first.
func (p *Process) Others(ctx context.Context) (alive map[string]bool, err error) {
	leases, err := queue.Leases(ctx, p.Workspace)
	alive = map[string]bool{}
	for _, l := range leases {
		switch {
		case l.Process == p.Lease.Process:
		case l.StagingRoot == p.Lease.StagingRoot && p.Staging.Dead(l.Process):
			err = errors.Join(err, l.End(ctx, p.Workspace))
		case l.Expired() && !p.renewals.wary():
			ended, endErr := l.EndIfExpired(ctx, p.Workspace)
			alive[l.Process], err = !ended, errors.Join(err, endErr)
		default:
			alive[l.Process] = true
		}
	}
	return alive, err
}

// AwaitLapsed waits out that moment if a lease has run out. It is for a single pass, which does not look again.
func (p *Process) AwaitLapsed(ctx context.Context) error {
	leases, err := queue.Leases(ctx, p.Workspace)
	if err != nil || !slices.ContainsFunc(leases, queue.Lease.Expired) {
		return err
	}
	return queue.Pause(ctx, p.renewals.waryFor())
}
