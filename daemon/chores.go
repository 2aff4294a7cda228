package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// keepLedger brings the trail and the holds up to date with the declarations.
type keepLedger struct{ reading int }

func (t keepLedger) label() label {
	return label{subject: subject{kind: ledgerSubject}, attempt: strconv.Itoa(t.reading), pool: chorePool, pause: lookInterval}
}

func (keepLedger) perform(p *performer) error {
	return errors.Join(upkeep.SyncHolds(p.ctx, p.Process, p.set), p.recordChanges(), p.recordTokens())
}

// probe tries one revision of a source or destination.
type probe struct{ subject queue.Probe }

func (t probe) label() label {
	name := string(t.subject.Kind) + " " + t.subject.Name
	return label{subject: subject{probeSubject, name}, attempt: strconv.Itoa(t.subject.Revision), pool: probePool, pause: reprobe}
}

func (t probe) perform(p *performer) error {
	prober := upkeep.ProberOf(p.Process, p.set)
	if t.subject.Kind != spec.KindDestination {
		return t.publish(p, prober)
	}
	// It writes, so once for each revision is enough.
	earlier, err := queue.Probes(p.ctx, p.Workspace, t.subject.Kind, t.subject.Name, t.subject.Revision)
	if err != nil || slices.ContainsFunc(earlier, func(e queue.Probe) bool { return e.Runner == p.Name() && e.Error == "" }) {
		return err
	}
	prober.Alone = true
	err = queue.Alone(p.ctx, p.Workspace, "probe."+p.Name()+"."+t.subject.Name, p.Lease.Process, func(queue.Fence) error { return t.publish(p, prober) })
	if errors.Is(err, queue.ErrTaken) {
		return errUnfinished // a replica's probe can hang for minutes
	}
	return err
}

func (t probe) publish(p *performer, prober upkeep.Prober) error {
	result := prober.Probe(p.ctx, t.subject)
	if p.ctx.Err() != nil {
		return errUnfinished // an interrupted probe has found out nothing
	}
	if err := result.Publish(p.ctx, p.Workspace); err != nil || result.Error == "" {
		return err
	}
	p.Log.Warn("probe failed", string(result.Kind), result.Name, "error", result.Error)
	return errUnfinished // a source may be there only to be restored to
}

// keepUp mends what is unsettled and, with inspect, first looks at every copy.
type keepUp struct {
	slot    string
	inspect bool
	// inspected is when the last inspection began, as far as this process knows.
	inspected time.Time
	// unsettled makes it another attempt when there is something new to mend.
	unsettled digest.SHA256
}

func (t keepUp) label() label {
	return label{subject: subject{slotSubject, t.slot}, attempt: fmt.Sprint(t.inspect, t.unsettled), pool: chorePool}
}

func (t keepUp) perform(p *performer) error {
	run := queue.Start(queue.Request{Kind: queue.Upkeep, Actor: p.Actor(), Runner: p.Name()})
	claim, err := queue.Take(p.ctx, p.Workspace, t.slot, p.Lease.Process, run, func(s *queue.Slot) bool { return s.Served.Equal(t.inspected) })
	if err != nil {
		return err
	}
	var notes queue.Notes
	err = upkeep.Run(p.ctx, p.Process, p.set, t.inspect, &notes)
	claim.Run.End(cmp.Or(context.Cause(p.ctx), err))
	claim.Run.Notes = notes.List()
	if err := runner.Persist(p.ctx, func(ctx context.Context) error { return claim.FinishUpkeep(ctx, t.inspect) }); err != nil {
		return err
	}
	if err := p.report(claim.Run); err != nil || t.inspect {
		return err
	}
	return errUnfinished // what is still unsettled after a mending has no remedy now
}
