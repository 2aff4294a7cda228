package storecopy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

type file struct {
	name string
	data []byte
}

func made[T any](t *testing.T) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		testenv.Must(t, err)
		return value
	}
}

func newStore(t *testing.T) store.Workspace {
	s := made[store.Store](t)(store.OpenDirectory(t.TempDir()))
	return made[store.Workspace](t)(store.Establish(t.Context(), s, "default"))
}

func export(t *testing.T, w store.Workspace) (files []file) {
	testenv.Must(t, Copier{Workspace: w}.Export(t.Context(), func(name string, data []byte) error {
		files = append(files, file{name, data})
		return nil
	}))
	return files
}

func restore(t *testing.T, files []file, end error) (store.Store, error) {
	address := filepath.Join(t.TempDir(), "new")
	err := Copier{Note: t.Logf}.Import(t.Context(), address, func() (string, []byte, error) {
		if len(files) == 0 {
			return "", nil, end
		}
		next := files[0]
		files = files[1:]
		return next.name, next.data, nil
	})
	return made[store.Store](t)(store.OpenDirectory(address)), err
}

func TestRestoredStoreDoesNothingOnItsOwn(t *testing.T) {
	ctx, old := t.Context(), newStore(t)
	old.Name = "team"
	_, recipient, err := keys.NewIdentity(false)
	testenv.Must(t, err)
	daily := spec.Timing{Every: "1d"}
	made[int](t)(declared.Create(ctx, old, spec.Schedule{Name: "s", Source: "a", Destinations: []string{"d"}, Recipients: []string{recipient}, Timing: daily}, "tester"))
	made[int](t)(declared.Create(ctx, old, spec.Drill{Name: "d", Schedule: "s", Target: "a", Timing: daily}, "tester"))
	_, secret, err := token.Create(ctx, old, token.Wish{Role: token.Admin}, "tester")
	testenv.Must(t, err)
	run := queue.Start(made[queue.Request](t)(queue.Submit(ctx, old, queue.Request{Kind: queue.Backup, Schedule: "s"})))
	made[*queue.Claim](t)(queue.Take(ctx, old, "s", "process", run, func(*queue.Slot) bool { return true }))
	request := review.Request{ID: "INC-1"}
	testenv.Must(t, errors.Join(run.Begin(ctx, old), queue.Lease{Process: "process"}.Renew(ctx, old), queue.Cancel(ctx, old, run.ID, "tester"),
		store.Save(ctx, old, old.Client("restore").Child(review.Name(request.ID)), request, store.Absent),
		old.Put(ctx, old.Client("schedule").Child("newer"), []byte(`{"format":2}`+strings.Repeat(" ", declared.MaxBytes)), store.Absent))) // which also fills the workspace
	made[review.Receipt](t)(review.Claim(ctx, old, request, "process"))

	s, err := restore(t, export(t, old), io.EOF)
	testenv.Must(t, err)
	w := made[store.Workspace](t)(store.Connect(ctx, s, "team"))
	set := made[declared.Set](t)(declared.Load(ctx, w))
	first, _ := set.Schedules["s"].At(1)
	receipt, _, err := review.Find(ctx, w, request.ID)
	testenv.Must(t, err)
	_, tokenErr := token.Authenticate(ctx, s, secret)
	_, refused := errors.AsType[token.Unauthenticated](tokenErr)
	for what, holds := range map[string]bool{
		"the installation is the same": w.Installation == old.Installation,
		"the schedule is paused":       made[spec.Schedule](t)(set.Schedules.Find("s")).IsPaused(),
		"its history is unchanged":     first.Name == "s" && !first.IsPaused(),
		"the drill is paused":          made[spec.Drill](t)(set.Drills.Find("d")).IsPaused(),
		"the newer record is kept":     errors.Is(set.Unusable, store.ErrBadRecord),
		"the token is refused":         refused,
		"no request waits":             len(made[[]queue.Request](t)(queue.Requests(ctx, w))) == 0,
		"no restore waits":             len(made[[]review.Request](t)(review.Requests(ctx, w))) == 0,
		"no cancellation waits":        len(made[[]string](t)(queue.Cancellations(ctx, w))) == 0,
		"no process has a lease":       len(made[[]queue.Lease](t)(queue.Leases(ctx, w))) == 0,
		"the slot is free":             made[queue.Slot](t)(queue.LoadSlot(ctx, w, "s")).Active == nil,
		"the run has ended":            made[queue.Run](t)(queue.FindRun(ctx, w, run.ID)).Status == queue.Interrupted,
		"the receipt has failed":       receipt.Status == review.Failed,
	} {
		if !holds {
			t.Errorf("it is not so that %s", what)
		}
	}
}

func TestRestoreThatFailsLeavesNoStore(t *testing.T) {
	files := export(t, newStore(t))
	for _, c := range []struct {
		files []file
		end   error
	}{{files, io.ErrUnexpectedEOF}, {nil, io.EOF}, {append(files, file{"../escaped.json", nil}), io.EOF}} {
		s, err := restore(t, c.files, c.end)
		if _, connectErr := store.Connect(t.Context(), s, "default"); err == nil || !errors.Is(connectErr, store.ErrNoStore) {
			t.Errorf("got %v, and then %v", err, connectErr)
		}
	}
}

// busy commits a backup's records, in the order of a runner, before each listing.
type busy struct {
	store.Store
	mu      sync.Mutex
	commits int
}

var commitOrder = []store.Key{"default/client/schedule", "default/runner/trail-index", "_installation/runner/trail", "_installation/runner/trail-head", "default/runner/catalog"}

func (b *busy) List(ctx context.Context, parent store.Key) ([]string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.commits++; b.commits%3 == 1 {
		for _, kind := range commitOrder {
			if err := store.Save(ctx, b.Store, kind.Child(fmt.Sprint(b.commits)), 0, store.Absent); err != nil {
				return nil, err
			}
		}
	}
	return b.Store.List(ctx, parent)
}

func TestEveryEntryOfABusyStoreComesWithItsProof(t *testing.T) {
	w := newStore(t)
	w.Store = &busy{Store: w.Store}
	var names []string
	for _, f := range export(t, w) {
		names = append(names, f.name)
	}
	entries := 0
	for _, name := range names {
		if id, isEntry := strings.CutPrefix(name, "default/runner/catalog/"); isEntry {
			entries++
			for _, kind := range commitOrder {
				if !slices.Contains(names, string(kind.Child(id))) {
					t.Errorf("entry %s lacks its %s", id, kind)
				}
			}
		}
	}
	if entries == 0 {
		t.Error("no entry was exported")
	}
}
