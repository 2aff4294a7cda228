package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	// triesInRound are made a second or two apart. When all fail, that is a problem, and the next round waits.
	triesInRound = 3
	longestRest  = 10 * time.Minute
	// restartAllowance is how long a daemon may be away before that is told.
	restartAllowance = 10 * time.Second
	// standbyPause is how often a process looks whether the one that sends still lives.
	standbyPause = queue.LeaseTime / 2
)

// channel is one revision of a notification, as one process serves it. It is for one goroutine at a time.
type channel struct {
	*Notifier
	declaration spec.Notification
	record      declared.Record[spec.Notification]

	// edition is the last snapshot that was dealt with, and wakeAt when there is work without a new one.
	edition int
	wakeAt  time.Time

	failedRounds    int
	retryAt, beatAt time.Time
	stoppedSince    map[status.Subject]time.Time
}

func (c *channel) due(s status.Snapshot) bool {
	return s.Edition != c.edition || !c.wakeAt.IsZero() && !time.Now().Before(c.wakeAt)
}

func (c *channel) wakeBy(t time.Time) {
	if c.wakeAt.IsZero() || t.Before(c.wakeAt) {
		c.wakeAt = t
	}
}

// serve queues what is new and delivers what it can. Its failures are logged.
func (c *channel) serve(ctx context.Context, s status.Snapshot) error {
	c.edition, c.wakeAt = s.Edition, time.Time{}
	l, err := c.enter(ctx, s.Report)
	if err == nil && time.Now().Before(c.retryAt) {
		c.wakeBy(c.retryAt)
	} else if err == nil {
		err = c.deliver(ctx, s, l.Outbox)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, queue.ErrTaken):
		c.wakeBy(time.Now().Add(standbyPause))
		return nil
	case ctx.Err() == nil:
		c.failedRounds++
		rest := min(queue.Backoff(c.failedRounds), longestRest)
		if c.declaration.Heartbeat != nil {
			rest = min(rest, c.declaration.Heartbeat.Interval())
		}
		c.retryAt = time.Now().Add(rest)
		c.wakeBy(c.retryAt)
		c.process.Log.Error("notification failed", "notification", c.declaration.Name, "error", err)
	}
	return err
}

// enter takes or keeps the ledger, and notes a report in it. It returns queue.ErrTaken while another process sends.
func (c *channel) enter(ctx context.Context, report status.Report) (ledger, error) {
	w, self, created := c.process.Workspace, c.process.Lease.Process, c.record.Created()
	now := look{at: time.Now(), workspace: w.Name, report: report, unripe: c.unripe(report)}
	l, err := store.Update(ctx, w, ledgerKey(w, c.declaration.Name), func(l *ledger) (err error) {
		if l.Process != "" && l.Process != self {
			if alive, err := queue.Alive(ctx, w, l.Process); alive || err != nil {
				return cmp.Or(err, queue.ErrTaken)
			}
		}
		changed := l.Process != self || l.Created != created.Revision
		if l.Created != created.Revision {
			*l = ledger{Created: created.Revision}
		}
		if l.Process = self; c.declaration.Heartbeat == nil {
			if now.restores, now.lastRestore, err = restoresAfter(ctx, w, l.Restore, created.At); err != nil {
				return err
			}
			changed = l.note(c.declaration, now) || changed
		}
		if !changed {
			return store.ErrUnchanged
		}
		return nil
	})
	if errors.Is(err, store.ErrBadRecord) { // telling things twice is better than never again
		err = errors.Join(err, w.Delete(ctx, ledgerKey(w, c.declaration.Name), store.Any))
	}
	return l, err
}

// unripe returns the daemons that may only be restarting.
func (c *channel) unripe(report status.Report) (subjects []status.Subject) {
	since := map[status.Subject]time.Time{}
	for _, p := range report.Problems {
		if p.Event != spec.EventStopped || c.singlePass {
			continue
		}
		since[p.Subject] = cmp.Or(c.stoppedSince[p.Subject], time.Now())
		if ripe := since[p.Subject].Add(restartAllowance); time.Now().Before(ripe) {
			subjects = append(subjects, p.Subject)
			c.wakeBy(ripe)
		}
	}
	c.stoppedSince = since
	return subjects
}

func restoresAfter(ctx context.Context, w store.Workspace, number int64, since time.Time) (receipts []review.Receipt, last int64, err error) {
	outcomes, err := review.Recent(ctx, w)
	for _, o := range outcomes {
		if last = o.Number; err == nil && o.Number > number && !o.FinishedAt.Before(since) {
			var r review.Receipt
			r, _, err = review.Find(ctx, w, o.ID)
			receipts = append(receipts, r)
		}
	}
	if errors.Is(err, store.ErrBadRecord) { // it must not hold up the problems
		return nil, max(last, number), nil
	}
	return receipts, last, err
}

// deliver reads the secrets even with nothing to send, so that a missing one shows before it is needed.
func (c *channel) deliver(ctx context.Context, s status.Snapshot, outbox []Message) error {
	r, err := openReceiver(c.process.Site, c.transport, c.declaration)
	if err != nil {
		return errors.Join(err, c.publish(ctx, err))
	}
	if c.declaration.Heartbeat != nil {
		return c.beat(ctx, s, r)
	}
	for _, m := range outbox {
		if err := c.round(ctx, func(ctx context.Context) error { return r.post(ctx, m) }); err != nil {
			return err
		}
		c.process.Log.Info("notification sent", "notification", c.declaration.Name, "type", m.Type, "id", m.ID)
		if err := runner.Persist(ctx, func(ctx context.Context) error { return c.strike(ctx, m) }); err != nil {
			return err
		}
	}
	if len(outbox) >= maxOutbox { // the look was not noted
		c.wakeBy(time.Now())
	}
	return c.publish(ctx, nil)
}

// strike takes a delivered message out of the outbox, and stops a process that has been replaced meanwhile.
func (c *channel) strike(ctx context.Context, m Message) error {
	l, err := store.Update(ctx, c.process.Workspace, ledgerKey(c.process.Workspace, c.declaration.Name), func(l *ledger) error {
		l.Outbox = slices.DeleteFunc(l.Outbox, func(queued Message) bool { return queued.ID == m.ID })
		return nil
	})
	if err == nil && l.Process != c.process.Lease.Process {
		return queue.ErrLeaseLost
	}
	return err
}

func (c *channel) beat(ctx context.Context, s status.Snapshot, r receiver) error {
	silences := func(p status.Problem) bool {
		// Two heartbeats that fell silent for each other's failure would never start again.
		other, _ := s.Set.Notifications[p.Name].Current()
		return concerns(c.declaration, p.Subject) && (p.Event != spec.EventDelivery || other.Heartbeat == nil)
	}
	if slices.ContainsFunc(s.Problems, silences) {
		return nil
	}
	if now := time.Now(); !now.Before(c.beatAt) {
		if err := c.round(ctx, r.ping); err != nil {
			return err
		}
		c.beatAt = now.Add(c.declaration.Heartbeat.Interval())
	}
	c.wakeBy(c.beatAt)
	return c.publish(ctx, nil)
}

// round lets a try finish when ctx ends: cut short, it might arrive and still be repeated.
func (c *channel) round(ctx context.Context, try func(context.Context) error) (err error) {
	for n := range triesInRound {
		if stopped := cmp.Or(context.Cause(ctx), queue.Pause(ctx, time.Duration(n)*time.Second)); stopped != nil {
			return stopped
		}
		if err = try(context.WithoutCancel(ctx)); err == nil {
			return nil
		}
	}
	err = fmt.Errorf("delivery keeps failing: %w", err)
	return errors.Join(err, c.publish(ctx, err))
}

// publish lets status know of a failure, or that there is none.
func (c *channel) publish(ctx context.Context, failure error) error {
	w := c.process.Workspace
	probe := queue.Probe{Kind: c.declaration.Kind(), Name: c.declaration.Name, Runner: c.process.Name(), Revision: c.record.Revision(), At: time.Now().UTC()}
	if failure != nil {
		probe.Error = failure.Error()
	} else {
		c.failedRounds = 0
	}
	published, err := queue.Probes(ctx, w, probe.Kind, probe.Name, probe.Revision)
	if err != nil || len(published) == 0 && failure == nil || len(published) > 0 && published[0].Error == probe.Error {
		return err
	}
	return errors.Join(probe.Publish(ctx, w), queue.Tell(ctx, w, queue.NoSchedule))
}
