package daemon

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/backup"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

const smallTasksAtOnce = 4

type result struct {
	task task
	err  error
}

// rest keeps a task from being tried again too soon.
type rest struct {
	until    time.Time
	failures int
}

func (d *daemon) dispatch(ctx context.Context) {
	now := time.Now()
	load, servers := map[pool]int{}, map[string]int{}
	for _, l := range d.running {
		load[l.pool]++
		servers[l.server]++
	}
	d.readmit(load)
	for _, t := range plan(d.view, d.Lease.Identities, d.now()) {
		l := t.label()
		if !d.ready(l) || !d.hasRoom(l.pool, load) || l.server != "" && servers[l.server] >= d.Config.ConcurrencyPerServer {
			continue
		}
		d.running[l.subject] = l
		load[l.pool]++
		servers[l.server]++
		p := &performer{d.Process, ctx, d.view.set, d.clock, d.idle(l.subject)}
		go func() {
			select {
			case d.results <- result{t, t.perform(p)}:
			case <-d.ended:
			}
		}()
	}
	d.wakeAt = nextChange(d.view, now)
	for _, r := range d.resting {
		if r.until.After(now) && r.until.Before(d.wakeAt) {
			d.wakeAt = r.until
		}
	}
}

func (d *daemon) ready(l label) bool {
	_, busy := d.running[l.subject]
	rest, tried := d.resting[l]
	return !busy && (!tried || d.once.IsZero() && !time.Now().Before(rest.until))
}

// hasRoom has restores count against backups, and not the other way round.
func (d *daemon) hasRoom(p pool, load map[pool]int) bool {
	switch p {
	case backupPool:
		return load[backupPool]+load[restorePool] < d.Config.Concurrency
	case restorePool:
		return load[restorePool] < d.Config.Concurrency
	}
	return load[p] < smallTasksAtOnce
}

func (d *daemon) collect(r result) {
	l := r.task.label()
	delete(d.running, l.subject)
	delete(d.idling, l.subject)
	d.untold.noteTask(l, r.err)
	onlyLostASlot := l.subject.kind == slotSubject && errors.Is(r.err, queue.ErrTaken)
	d.wakeAt, d.changed = time.Time{}, d.changed || l.subject.kind != probeSubject && !onlyLostASlot
	if l.subject.kind == slotSubject {
		d.staleSlots = append(d.staleSlots, l.subject.name)
	}
	_, isReported := errors.AsType[reported](r.err)
	switch {
	case r.err == nil:
		d.pause(l, l.pause)
	case errors.Is(r.err, queue.ErrTaken):
		d.pause(l, 0)
	case errors.Is(r.err, backup.ErrSuspended):
		d.Log.Info(r.err.Error(), "schedule", l.subject.name)
	case errors.Is(r.err, errUnfinished):
		d.backOff(l)
	case isReported && l.ownBackoff:
		d.failures++
		d.pause(l, 0)
	default:
		if d.failures++; !isReported {
			d.Log.Error(r.err.Error())
		}
		d.backOff(l)
	}
}

// pause lasts at least a tick, so that a task which stays due cannot spin.
func (d *daemon) pause(l label, length time.Duration) {
	d.resting[l] = rest{until: time.Now().Add(max(length, tick))}
}

func (d *daemon) backOff(l label) {
	failures := d.resting[l].failures + 1
	d.resting[l] = rest{time.Now().Add(queue.Backoff(failures)), failures}
}

// forgetRests drops those that are long over. A single pass keeps all, as it tries nothing twice.
func (d *daemon) forgetRests() {
	if d.once.IsZero() {
		maps.DeleteFunc(d.resting, func(_ label, r rest) bool { return time.Since(r.until) > reprobe })
	}
}
