package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// HistoryTime is how long a run's record is kept.
const HistoryTime = 90 * 24 * time.Hour

// Status is where a run stands.
type Status string

// The states of a run.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Succeeded Status = "succeeded"
	// Partial made a backup, but not on every destination, or its after hook failed.
	Partial     Status = "partial"
	Failed      Status = "failed"
	Aborted     Status = "cancelled"
	Interrupted Status = "interrupted"
)

// ErrInterrupted is why a run ends when its process does.
var ErrInterrupted = errors.New("the daemon stopped during the run")

// Run is one piece of work and what came of it.
type Run struct {
	Request
	// Manual is set for a run that a person asked for.
	Manual     bool      `json:"manual"`
	Status     Status    `json:"status"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	Size       int64     `json:"size,omitzero"`
	Suspect    string    `json:"suspect,omitzero"`
	Error      string    `json:"error,omitzero"`
	Notes      []string  `json:"notes,omitempty"`
	// Rows are what a drill counted in each table.
	Rows map[string]int64 `json:"rows,omitzero"`
	// HookFailed is set if the after hook did, which may have left the source stopped.
	HookFailed bool `json:"hook_failed,omitzero"`
	// Revoked is set for a run that a revocation cancelled. No one chose to skip it, so it stays due.
	Revoked bool `json:"revoked,omitzero"`
	// Process is serving a request that needs no slot.
	Process string `json:"process,omitzero"`
}

// Start returns the run of a request, which is the runner's own if it has no id.
func Start(r Request) Run {
	run := Run{Request: r, Manual: r.ID != "", Status: Running, StartedAt: time.Now().UTC()}
	if !run.Manual {
		run.ID = store.NewID(run.StartedAt)
	}
	return run
}

// Ended reports whether the run has its result.
func (r Run) Ended() bool { return r.Status != Queued && r.Status != Running }

// End sets the result. A run that is Partial stays so.
func (r *Run) End(err error) {
	r.FinishedAt, r.Process = time.Now().UTC(), ""
	if err != nil {
		r.Error = err.Error()
	}
	switch _, cancelled := errors.AsType[Cancelled](err); {
	case r.Status == Partial:
	case err == nil:
		r.Status = Succeeded
	case cancelled:
		r.Status, r.Revoked = Aborted, errors.Is(err, errRevoked)
	case errors.Is(err, ErrInterrupted):
		r.Status = Interrupted
	default:
		r.Status = Failed
	}
}

// Err is nil for a run that succeeded.
func (r Run) Err() error {
	if r.Status == Succeeded {
		return nil
	}
	return fmt.Errorf("%s %s: %s", r.Kind, r.Status, r.Error)
}

func runsKey(w store.Workspace) store.Key { return w.Runner("run") }

// Save records a run. Once it has ended, its request leaves the queue.
func (r Run) Save(ctx context.Context, w store.Workspace) error {
	if err := store.Save(ctx, w, runsKey(w).Dated(r.ID), r, store.Any); err != nil || !r.Ended() {
		return err
	}
	return r.dequeue(ctx, w)
}

func (r Run) dequeue(ctx context.Context, w store.Workspace) error {
	if err := w.Delete(ctx, requestsKey(w).Child(r.ID), store.Any); err != nil {
		return err
	}
	return ForgetCancel(ctx, w, r.ID)
}

// Begin writes a request's first record, which decides who serves it: all
// others get ErrTaken. A run that names its Process passes on when that dies.
func (r Run) Begin(ctx context.Context, w store.Workspace) error {
	over := false
	_, err := store.Update(ctx, w, runsKey(w).Dated(r.ID), func(stored *Run) error {
		if stored.ID != "" {
			if over = stored.Ended(); stored.Process == "" {
				return ErrTaken
			}
			if alive, err := Alive(ctx, w, stored.Process); err != nil || alive && stored.Process != r.Process {
				return cmp.Or(err, ErrTaken)
			}
		}
		*stored = r
		return nil
	})
	if over { // whoever ended it may have died before taking it off the queue
		return cmp.Or(r.dequeue(ctx, w), err)
	}
	return err
}

// ErrUnknown means that an id is neither that of a run nor of a request.
var ErrUnknown = errors.New("there is no run")

// FindRun returns a run, which may still be only a request.
func FindRun(ctx context.Context, w store.Workspace, id string) (Run, error) {
	if err := spec.CheckID(id); err != nil {
		return Run{}, err
	}
	// The request is read first: it goes only after the run is there.
	request, _, requestErr := store.Load[Waiting](ctx, w, requestsKey(w).Child(id))
	run, _, err := store.Load[Run](ctx, w, runsKey(w).Dated(id))
	if errors.Is(err, store.ErrNotFound) {
		run, err = Run{Request: request.Request, Manual: true, Status: Queued}, requestErr
	}
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w %s", ErrUnknown, id)
	}
	return run, err
}

// Await returns a run when it has ended.
func Await(ctx context.Context, w store.Workspace, id string) (Run, error) {
	return Follow(ctx, w, id, func(Progress) {})
}

// Runs returns up to limit runs of a schedule, or of all: those that wait, then the rest, newest first.
func Runs(ctx context.Context, w store.Workspace, schedule string, limit int) ([]Run, error) {
	requests, err := Requests(ctx, w)
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return nil, err
	}
	runs := []Run{}
	wanted := func(run Run, err error) bool { return err == nil && (schedule == "" || run.Schedule == schedule) }
	for run, err := range store.ReadEach(requests, func(r Request) (Run, error) { return FindRun(ctx, w, r.ID) }) {
		if wanted(run, err) && run.Status == Queued {
			runs = append(runs, run)
		} else if err != nil && !errors.Is(err, store.ErrBadRecord) {
			return nil, err
		}
	}
	waiting := len(runs)
	for run, err := range store.ReadAhead(store.NewestFirst(ctx, w, runsKey(w)), func(id string) (Run, error) {
		run, _, err := store.Load[Run](ctx, w, runsKey(w).Dated(id))
		run.ID = id
		return run, err
	}) {
		if err != nil && !errors.Is(err, store.ErrBadRecord) && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if len(runs) >= limit && (len(runs) == waiting || store.IDSecond(run.ID) != store.IDSecond(runs[len(runs)-1].ID)) {
			break
		}
		if wanted(run, err) {
			runs = append(runs, run)
		}
	}
	slices.SortStableFunc(runs[waiting:], func(a, b Run) int { return b.StartedAt.Compare(a.StartedAt) })
	return runs[:min(limit, len(runs))], nil
}

// ExpireRuns removes the records that are older than HistoryTime.
func ExpireRuns(ctx context.Context, w store.Workspace) error {
	oldest := store.NewID(time.Now().Add(-HistoryTime))
	for id, err := range store.NewestFirst(ctx, w, runsKey(w)) {
		if err == nil && id < oldest {
			err = w.Delete(ctx, runsKey(w).Dated(id), store.Any)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maxNotes keeps a tree with a million sockets from making a run's record as large.
const maxNotes = 100

// Notes collects what a run has to say short of a failure. It is safe for concurrent use.
type Notes struct {
	mu      sync.Mutex
	list    []string
	dropped int
}

// Add adds a note.
func (n *Notes) Add(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.list) == maxNotes {
		n.dropped++
		return
	}
	n.list = append(n.list, fmt.Sprintf(format, args...))
}

// List returns the notes.
func (n *Notes) List() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.dropped > 0 {
		return append(slices.Clone(n.list), fmt.Sprintf("and %d more notes", n.dropped))
	}
	return slices.Clone(n.list)
}
