// Package daemon is the reconcile loop: read the store, decide what is due, and have workers do it.
package daemon

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
)

const (
	// tick is how often the daemon looks for an announcement, and for what the clock has made due.
	tick = 200 * time.Millisecond
	// reprobe is how often a source's fingerprint is published anew.
	reprobe = time.Hour
	// interruptPatience is how long interrupted work gets to clean up, beside its after hook. A call into a dead mount never returns.
	interruptPatience = 2 * time.Minute
)

// ErrSomeFailed is how a single pass ends when not all of its work succeeded.
var ErrSomeFailed = errors.New("not all that was due or requested succeeded")

type daemon struct {
	*runner.Process
	clock
	view *view

	freshness
	// wakeAt is when the clock next makes something due, if nothing else happens.
	wakeAt time.Time

	running map[subject]label
	resting map[label]rest
	results chan result
	// idling are the running tasks that have no place in their pool. The value is set for one that wants it back.
	idling map[subject]chan struct{}
	moves  chan move
	// stopping ends with the loop.
	stopping context.Context
	// ended is closed when no one takes results any more.
	ended chan struct{}

	untold        untold
	failures      int
	lastComplaint string
}

func newDaemon(p *runner.Process) *daemon {
	return &daemon{Process: p, seed: p.Workspace.Installation, running: map[subject]label{}, resting: map[label]rest{}, idling: map[subject]chan struct{}{}, moves: make(chan move), results: make(chan result), ended: make(chan struct{})}
}

// Run serves until stop ends, and then lets running work finish within the
// host's grace. When abort ends, running work is interrupted at once.
func Run(stop, abort context.Context, p *runner.Process) error {
	d := newDaemon(p)
	stopWatching, err := d.watch(abort)
	if err != nil {
		return err
	}
	defer stopWatching()
	p.Log.Info("daemon started", "runner", p.Name(), "store", p.Workspace.String(), "identities", len(p.Identities))
	return d.loop(stop, abort)
}

// Once does all that is due or requested, and tries each thing once, without waiting out a backoff.
func Once(stop, abort context.Context, p *runner.Process) error {
	if err := p.AwaitLapsed(stop); err != nil {
		return err
	}
	d := newDaemon(p)
	d.once = time.Now()
	if err := d.loop(stop, abort); err != nil {
		return err
	}
	if err := d.notifyOnce(abort); err != nil {
		return err
	}
	if d.failures > 0 || stop.Err() != nil || abort.Err() != nil || d.view.set.Unusable != nil || d.view.unusable != nil {
		return ErrSomeFailed
	}
	return nil
}

func (d *daemon) loop(stop, abort context.Context) error {
	work, interrupt := context.WithCancelCause(context.WithoutCancel(abort))
	defer d.drain(abort, interrupt)
	var beginToStop context.CancelFunc
	d.stopping, beginToStop = context.WithCancel(context.Background())
	defer beginToStop()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	for stop.Err() == nil && abort.Err() == nil {
		err := d.read(work)
		if _, retired := errors.AsType[retiredKey](err); retired || err != nil && (!d.once.IsZero() || d.view == nil) {
			return err
		}
		// Without a store nothing can be claimed, so the last good declarations simply wait.
		if d.complain(err); err == nil && !time.Now().Before(d.wakeAt) {
			d.dispatch(work)
		}
		if !d.once.IsZero() && len(d.running) == 0 {
			return nil
		}
		select {
		case r := <-d.results:
			d.collect(r)
		case m := <-d.moves:
			d.idling[m.subject], d.wakeAt = m.granted, time.Time{}
		case <-ticker.C:
		case <-stop.Done():
		case <-abort.Done():
		}
	}
	return nil
}

func (d *daemon) drain(abort context.Context, interrupt context.CancelCauseFunc) {
	defer interrupt(nil)
	if len(d.running) > 0 {
		d.Log.Info("stopping: waiting for running work", "tasks", len(d.running), "grace", d.Config.Grace())
	}
	grace, cancel := context.WithTimeout(abort, d.Config.Grace())
	defer cancel()
	defer close(d.ended)
	var giveUp <-chan time.Time
	for graceOver := grace.Done(); len(d.running) > 0; {
		select {
		case r := <-d.results:
			d.collect(r)
		case <-graceOver:
			interrupt(queue.ErrInterrupted)
			graceOver, giveUp = nil, time.After(interruptPatience+d.Config.LongestHook())
		case <-giveUp:
			d.Log.Error("stopping without work that does not respond; the next daemon recovers it", "tasks", len(d.running))
			return
		}
	}
}

// complain logs a lasting trouble once, and not on every tick.
func (d *daemon) complain(err error) {
	if err == nil {
		err = errors.Join(d.view.set.Unusable, d.view.unusable)
	}
	complaint := ""
	if err != nil {
		complaint = err.Error()
	}
	if complaint != "" && complaint != d.lastComplaint {
		d.Log.Error("trouble reading the store", "error", complaint)
	}
	d.lastComplaint = complaint
}
