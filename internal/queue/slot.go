package queue

import (
	"context"
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// The ways in which a process does not have a slot.
var (
	ErrTaken     = errors.New("another process has this work, or has done it")
	ErrLeaseLost = errors.New("this process was silent for too long, and another has taken over its run")
)

// Slot is the place for one schedule's run. Taking it is a compare-and-swap,
// which is why a schedule never overlaps itself.
type Slot struct {
	Active *Active `json:"active,omitzero"`
	// Created is the revision that made the schedule which the fields below are about.
	Created int `json:"created"`
	// Served is the start of the last run that met its due time, and so all before it.
	Served time.Time `json:"served,omitzero"`
	// Failures counts the tries since then, the last of which ended at FailedAt.
	Failures int       `json:"failures,omitzero"`
	FailedAt time.Time `json:"failed_at,omitzero"`
	// Generation is that of the job that failed.
	Generation  int  `json:"generation,omitzero"`
	Last        *Run `json:"last,omitzero"`
	LastSuccess *Run `json:"last_success,omitzero"`
	LastFailure *Run `json:"last_failure,omitzero"`
	// Failing is set from a failure to the next success. A cancelled run changes nothing.
	Failing bool `json:"failing,omitzero"`
	// Totals counts the runs that have ended.
	Totals map[Status]int `json:"totals,omitzero"`
	// Newest is the latest id that was made, and Copied the last one that reached each destination
	// and was not suspect. They say where in the catalogue to look, and prove nothing.
	Newest string            `json:"newest,omitzero"`
	Copied map[string]string `json:"copied,omitzero"`
	// Recent is oldest first.
	Recent []Outcome `json:"recent,omitempty"`
}

// Active is the run that has a slot.
type Active struct {
	Process string   `json:"process"`
	Run     Run      `json:"run"`
	Intent  Intent   `json:"intent,omitzero"`
	Owed    OwedHook `json:"owed,omitzero"`
}

// OwedHook is an after hook that has yet to run. Whoever ends the run runs it.
type OwedHook struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// Intent is what a backup is about to write, so that another process can
// finish it or remove exactly that.
type Intent struct {
	Stem       archive.Stem `json:"stem,omitzero"`
	Delegation Delegation   `json:"delegation,omitzero"`
	// Entry grows into the catalogue's: copies first, then the sidecar, then the copies' verdicts.
	Entry   catalog.Entry `json:"entry,omitzero"`
	Scratch Scratch       `json:"scratch,omitzero"`
}

// Scratch is the database that a drill has made, or is about to make, with one revision of its target.
type Scratch struct {
	Name     string `json:"name"`
	Target   string `json:"target"`
	Revision int    `json:"revision"`
}

// DrillSlot is the name of a drill's slot. No schedule can have it.
func DrillSlot(drill string) string { return "_drill-" + drill }

// UpkeepSlot is the name of a runner's slot for upkeep. No schedule can have it.
func UpkeepSlot(runner string) string { return "_upkeep-" + runner }

func slotKey(w store.Workspace, name string) store.Key { return w.Runner("slot").Child(name) }

// LoadSlot returns a slot, which is zero if it was never used.
func LoadSlot(ctx context.Context, w store.Workspace, name string) (Slot, error) {
	slot, _, err := store.LoadOrZero[Slot](ctx, w, slotKey(w, name))
	return slot, err
}

// For returns the slot as the schedule that was made at revision created sees it.
func (s Slot) For(created int) Slot {
	if s.Created != created {
		return Slot{Active: s.Active, Created: created}
	}
	return s
}

func (s Slot) heldBy(a Active) bool {
	return s.Active != nil && s.Active.Process == a.Process && s.Active.Run.ID == a.Run.ID
}

// Claim is one process's hold on a slot.
type Claim struct {
	Active
	workspace store.Workspace
	name      string
}

// Take claims a free slot for a run, if wanted still says so of the slot as it is now.
func Take(ctx context.Context, w store.Workspace, name, process string, run Run, wanted func(*Slot) bool) (*Claim, error) {
	claim := &Claim{Active{Process: process, Run: run}, w, name}
	_, err := store.Update(ctx, w, slotKey(w, name), func(s *Slot) error {
		if s.Active != nil || !wanted(s) {
			return ErrTaken
		}
		s.Active = &claim.Active
		return nil
	})
	return claim, err
}

// TakeOver claims the run of a process that has lost its lease.
func TakeOver(ctx context.Context, w store.Workspace, name, process string, from Active) (*Claim, error) {
	claim := &Claim{workspace: w, name: name}
	_, err := store.Update(ctx, w, slotKey(w, name), func(s *Slot) error {
		if !s.heldBy(from) {
			return ErrTaken
		}
		s.Active.Process = process
		claim.Active = *s.Active
		return nil
	})
	return claim, err
}

func (c *Claim) update(ctx context.Context, change func(*Slot)) error {
	_, err := store.Update(ctx, c.workspace, slotKey(c.workspace, c.name), func(s *Slot) error {
		if !s.heldBy(c.Active) {
			return ErrLeaseLost
		}
		change(s)
		return nil
	})
	return err
}

// Watch returns a context that ends with ErrLeaseLost when the slot is taken
// over, so that a process which was only frozen does not go on beside its successor.
func (c *Claim) Watch(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	holder := c.Active
	go func() {
		for Pause(ctx, LeaseTime/6) == nil {
			if slot, err := LoadSlot(ctx, c.workspace, c.name); err == nil && !slot.heldBy(holder) {
				cancel(ErrLeaseLost)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Save stores the run and intent, and fails if the slot has been taken over.
func (c *Claim) Save(ctx context.Context) error {
	return c.update(ctx, func(s *Slot) { s.Active = &c.Active })
}

// Drop frees the slot without a result.
func (c *Claim) Drop(ctx context.Context) error {
	return c.update(ctx, func(s *Slot) { s.Active = nil })
}

// Finish records the run, which must have ended, and frees the slot.
func (c *Claim) Finish(ctx context.Context) error {
	if err := c.Save(ctx); err != nil {
		return err
	}
	if err := c.Run.Save(ctx, c.workspace); err != nil {
		return err
	}
	return c.update(ctx, func(s *Slot) { s.record(c.Run) })
}

// FinishUpkeep is Finish for the upkeep slot, whose Served is the last complete
// inspection. A run with nothing to say is not worth a record.
func (c *Claim) FinishUpkeep(ctx context.Context, inspected bool) error {
	run := c.Run
	if run.Status != Succeeded || len(run.Notes) > 0 {
		if err := run.Save(ctx, c.workspace); err != nil {
			return err
		}
	}
	return c.update(ctx, func(s *Slot) {
		if s.Active, s.Last = nil, &run; inspected && run.Status == Succeeded {
			s.Served = run.StartedAt
		}
	})
}

func (s *Slot) record(run Run) {
	run.Notes, run.Rows = nil, nil
	s.remember(run)
	made := run.Status == Succeeded || run.Status == Partial
	if made {
		s.LastSuccess, s.Failing = &run, false
		s.noteBackup(s.Active.Intent.Entry)
	}
	if run.HookFailed || !made && run.Status != Aborted {
		s.LastFailure, s.Failing = &run, true
	}
	if s.Totals == nil {
		s.Totals = map[Status]int{}
	}
	s.Totals[run.Status]++
	s.Active, s.Last = nil, &run
	switch {
	case run.Manual:
	case made || run.Status == Aborted && !run.Revoked:
		s.Served, s.Failures = run.StartedAt, 0
	default:
		s.Failures, s.FailedAt = s.Failures+1, run.FinishedAt
	}
}

func (s *Slot) noteBackup(entry catalog.Entry) {
	if store.IDSecond(entry.ID) >= store.IDSecond(s.Newest) { // within a second, ids are in no order
		s.Newest = entry.ID
	}
	if s.Copied == nil {
		s.Copied = map[string]string{}
	}
	for _, c := range entry.Copies {
		if c.Status == catalog.Good && entry.Suspect == "" {
			s.Copied[c.Destination] = entry.ID
		}
	}
}
