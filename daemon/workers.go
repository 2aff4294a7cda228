package daemon

import (
	"context"
	"errors"
	"time"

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
	load, servers := map[pool]int{}, map[string]int{}
	for _, l := range d.running {
		load[l.pool]++
		servers[l.server]++
	}
	for _, t := range plan(d.view, d.Lease.Identities, d.now()) {
		l := t.label()
		if !d.ready(l) || !d.hasRoom(l.pool, load) || l.server != "" && servers[l.server] >= d.Config.ConcurrencyPerServer {
			continue
		}
		d.running[l.subject] = l
		load[l.pool]++
		servers[l.server]++
		p := &performer{d.Process, ctx, d.view.set, d.isDue}
		go func() { d.results <- result{t, t.perform(p)} }()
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
	if d.changed = true; l.subject.kind == slotSubject {
		d.staleSlots = append(d.staleSlots, l.subject.name)
	}
	_, isReported := errors.AsType[reported](r.err)
	failed := r.err != nil && !errors.Is(r.err, queue.ErrTaken)
	if failed && !errors.Is(r.err, errProbeFailed) {
		if d.failures++; !isReported {
			d.Log.Error(r.err.Error())
		}
	}
	d.resting[l] = restAfter(r, d.resting[l])
}

// restAfter says when a task may run again. A backup's own slot says so for it.
func restAfter(r result, before rest) rest {
	now := time.Now()
	_, isReported := errors.AsType[reported](r.err)
	switch task := r.task.(type) {
	case makeBackup:
		if r.err == nil || isReported {
			return rest{until: now}
		}
	case probe, keepLedger:
		if r.err == nil {
			return rest{until: now.Add(reprobe)}
		}
	case keepUp:
		if task.inspect && r.err == nil {
			return rest{until: now}
		}
		// Also after a mending that went well, as what is still unsettled then has no remedy now.
		return rest{now.Add(queue.Backoff(before.failures + 1)), before.failures + 1}
	}
	if r.err == nil || errors.Is(r.err, queue.ErrTaken) {
		return rest{until: now.Add(tick)}
	}
	return rest{now.Add(queue.Backoff(before.failures + 1)), before.failures + 1}
}
