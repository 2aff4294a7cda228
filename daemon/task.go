package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/backup"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
)

// pool is a group of workers. Each has its own, so that no restore waits for a backup, and no hold for either.
type pool int

const (
	restorePool pool = iota
	backupPool
	chorePool
	probePool
	refusalPool
)

// task is one piece of work that is due.
type task interface {
	label() label
	// perform reports the failure of the work, or queue.ErrTaken if it fell to another process.
	perform(*performer) error
}

type label struct {
	// subject is the same for tasks that must not run at once.
	subject subject
	// attempt tells apart the tasks of one subject.
	attempt string
	pool    pool
	// server is the database server that it puts load on, if any.
	server string
	// pause is how long it rests after a success.
	pause time.Duration
	// ownBackoff is set if the store says when a reported failure is tried again.
	ownBackoff bool
}

type subject struct {
	kind subjectKind
	name string
}

type subjectKind string

const (
	slotSubject    subjectKind = "slot"
	restoreSubject subjectKind = "restore"
	requestSubject subjectKind = "request"
	refusalSubject subjectKind = "refusal"
	probeSubject   subjectKind = "probe"
	ledgerSubject  subjectKind = "ledger"
)

// performer is what a task works with.
type performer struct {
	*runner.Process
	ctx   context.Context
	set   declared.Set
	clock clock
	idle  backup.Idle
}

// reported is a failure that is in the store and the log already.
type reported struct{ error }

// errUnfinished has a task tried again after a backoff, and fails nothing.
var errUnfinished = errors.New("there is more to do")

// begin claims a slot for a request, or for the slot's own run if that is still due as the slot is now.
func (p *performer) begin(name string, request queue.Request, created, generation int, due func(queue.Slot) time.Time) (*queue.Claim, error) {
	request.Runner = p.Name()
	run := queue.Start(request)
	claim, err := queue.Take(p.ctx, p.Workspace, name, p.Lease.Process, run, func(slot *queue.Slot) bool {
		if *slot = slot.For(created); run.Manual {
			return true
		}
		at := due(*slot)
		slot.Generation = generation
		return !at.After(p.clock.now())
	})
	if err != nil {
		return nil, err
	}
	if err = run.Begin(p.ctx, p.Workspace); errors.Is(err, queue.ErrTaken) { // served or cancelled meanwhile
		err = cmp.Or(claim.Drop(p.ctx), err)
	}
	return claim, err
}

func (p *performer) report(run queue.Run) error {
	fields := []any{"run", run.ID}
	for _, field := range [][2]string{{"drill", run.Drill}, {"schedule", run.Schedule}, {"artifact", run.Artifact}} {
		if field[1] != "" {
			fields = append(fields, field[0], field[1])
		}
	}
	for _, note := range run.Notes {
		p.Log.Info(note, "run", run.ID)
	}
	if run.Suspect != "" {
		p.Log.Error("the backup is suspect, and pruning is stopped", append(fields, "reason", run.Suspect)...)
	}
	message := fmt.Sprintf("%s %s", run.Kind, run.Status)
	if run.Status != queue.Succeeded {
		p.Log.Error(message, append(fields, "error", run.Error)...)
		return reported{run.Err()}
	}
	if run.Kind == queue.Backup || run.Kind == queue.Drill {
		fields = append(fields, "bytes", run.Size, "took", run.FinishedAt.Sub(run.StartedAt).Round(time.Millisecond))
	}
	if run.Kind != queue.Upkeep {
		p.Log.Info(message, fields...)
	}
	return nil
}
