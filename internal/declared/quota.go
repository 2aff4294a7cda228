package declared

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// The limits on one kind of declaration in a workspace other than the default
// one. Daemons hold every record, deleted ones too, in memory that all workspaces share.
const (
	MaxNames = 2000
	MaxBytes = 8 << 20
)

// Quota is what a runner's host lets a workspace have. nil is no limit of the host's.
type Quota struct {
	Destinations *int `json:"max_destinations,omitzero"`
	Schedules    *int `json:"max_schedules,omitzero"`
	QueuedRuns   *int `json:"max_queued_runs,omitzero"`
}

func quotasKey(w store.Workspace) store.Key { return w.Runner("quota") }

// Publish tells clients of a runner's quota.
func (q Quota) Publish(ctx context.Context, w store.Workspace, runner string) error {
	if q == (Quota{}) {
		return w.Delete(ctx, quotasKey(w).Child(runner), store.Any)
	}
	return store.Save(ctx, w, quotasKey(w).Child(runner), q, store.Any)
}

// LoadQuota returns the strictest limits that runners have published. One that is no longer declared has no say.
func LoadQuota(ctx context.Context, w store.Workspace) (strictest Quota, err error) {
	records, err := store.GetAll(ctx, w, quotasKey(w))
	if err != nil {
		return Quota{}, err
	}
	for _, record := range records {
		_, _, err := Find[spec.Runner](ctx, w, record.Name)
		if _, gone := errors.AsType[Undeclared](err); gone {
			continue
		}
		q, decodeErr := store.Decode[Quota](quotasKey(w).Child(record.Name), record.Data)
		if err := errors.Join(err, decodeErr); err != nil {
			return Quota{}, err
		}
		strictest = Quota{lower(strictest.Destinations, q.Destinations), lower(strictest.Schedules, q.Schedules), lower(strictest.QueuedRuns, q.QueuedRuns)}
	}
	return strictest, nil
}

func lower(a, b *int) *int {
	if a == nil || b != nil && *b < *a {
		return b
	}
	return a
}

func (q Quota) of(kind spec.Kind) *int {
	return map[spec.Kind]*int{spec.KindDestination: q.Destinations, spec.KindSchedule: q.Schedules}[kind]
}

// admit refuses a declaration that so many others of its kind come before.
func (q Quota) admit(d spec.Declaration, others int) error {
	if limit := q.of(d.Kind()); limit != nil && others >= *limit {
		return fmt.Errorf("%s %q is past this workspace's quota: max_%[1]ss is %[3]d in a runner's host configuration", d.Kind(), d.DeclaredName(), *limit)
	}
	return nil
}

// CheckJob refuses a schedule that is past the quota, or uses a destination that is, as after
// the quota was lowered. It favours the oldest, so that a new declaration never displaces one that works.
func (q Quota) CheckJob(set Set, job Job) (err error) {
	if q.Schedules != nil {
		err = q.admit(job.Schedule, set.Schedules.Seniors(job.Schedule.Name))
	}
	for _, d := range job.Destinations {
		if q.Destinations != nil {
			err = errors.Join(err, q.admit(d, set.Destinations.Seniors(d.Name)))
		}
	}
	return err
}

// limiter decides whether a write is made.
type limiter[T spec.Declaration] func(ctx context.Context, w store.Workspace, d *T, write func() error) error

func writeAnyway[T spec.Declaration](_ context.Context, _ store.Workspace, _ *T, write func() error) error {
	return write()
}

// turns has a mutex for each parent key, so that the parallel writes of one apply count each other.
var turns sync.Map

// writeIfRoom calls write, unless the workspace has no room for a declaration. The client of a daemon leaves that to it.
func writeIfRoom[T spec.Declaration](ctx context.Context, w store.Workspace, d *T, write func() error) error {
	if _, scoped := store.ScopeOf(w); scoped || w.Name == spec.DefaultWorkspace || (*d).Kind() == spec.KindRunner {
		return write()
	}
	turn, _ := turns.LoadOrStore(Parent[T](w), new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if err := checkRoom(ctx, w, *d); err != nil {
		return err
	}
	return write()
}

func checkRoom[T spec.Declaration](ctx context.Context, w store.Workspace, d T) error {
	quota, quotaErr := LoadQuota(ctx, w)
	records, recordsErr := store.GetAll(ctx, w, Parent[T](w))
	encoded, err := store.Encode(d)
	if err := errors.Join(quotaErr, recordsErr, err); err != nil {
		return err
	}
	size, otherNames, others, exists := len(encoded), 0, 0, false
	for _, stored := range records {
		size += len(stored.Data)
		isCurrent := false
		if quota.of(d.Kind()) != nil {
			record, _ := store.Decode[Record[T]](Parent[T](w), stored.Data) // one that is unusable runs nothing
			_, isCurrent = record.Current()
		}
		if stored.Name == d.DeclaredName() {
			exists = isCurrent
		} else if otherNames++; isCurrent {
			others++
		}
	}
	switch {
	case otherNames >= MaxNames:
		return fmt.Errorf("workspace %q has used %d names for %ss, deleted ones included, which is the limit; use one of those again", w.Name, otherNames, d.Kind())
	case size > MaxBytes:
		return fmt.Errorf("the %ss of workspace %q, with their histories, would be over the limit of %d MiB", d.Kind(), w.Name, MaxBytes>>20)
	case exists:
		return nil
	}
	return quota.admit(d, others)
}
