// Package storetest is the conformance suite that every kind of store passes.
package storetest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// Place is where a store can be made, and none is yet.
type Place struct {
	// Open returns the store as another process would have it.
	Open func() (store.Store, error)
	// Wipe removes every record behind the store's back.
	Wipe func()
	// Relay carries all that Open's stores send, if they use a network.
	Relay *testenv.Relay
}

func (p Place) open(t *testing.T) store.Store {
	t.Helper()
	s, err := p.Open()
	testenv.Must(t, err)
	t.Cleanup(func() { store.Close(s) })
	return s
}

// Established opens the default workspace, and creates the store if there is none.
func (p Place) Established(t *testing.T) store.Workspace {
	t.Helper()
	w, err := store.Establish(t.Context(), p.open(t), "default")
	testenv.Must(t, err)
	return w
}

// Run runs the suite, with a new place for each test.
func Run(t *testing.T, newPlace func(*testing.T) Place) {
	runEach(t, newPlace, map[string]func(*testing.T, Place){
		"writes need the current version":    writesNeedTheCurrentVersion,
		"racing writers have one winner":     racingWritersHaveOneWinner,
		"racing updates are all counted":     racingUpdatesAreAllCounted,
		"racing first applies share a store": racingFirstAppliesShareAStore,
		"a bad record hides no other":        badRecordHidesNoOther,
		"a listing has one level":            listingHasOneLevel,
		"a bulk read sees every change":      bulkReadSeesEveryChange,
		"a peek sees every change":           peekSeesEveryChange,
		"keys cannot leave the store":        keysCannotLeaveTheStore,
		"a missing store is not empty":       missingStoreIsNotEmpty,
		"linearizable":                       linearizable,
	})
}

// RunRemote runs the further tests of a store across a network, whose places have a Relay.
func RunRemote(t *testing.T, newPlace func(*testing.T) Place) {
	runEach(t, newPlace, map[string]func(*testing.T, Place){
		"linearizable when replies are lost":     linearizableWithLostReplies,
		"an unreachable store is only an outage": unreachableStoreIsAnOutage,
	})
}

func runEach(t *testing.T, newPlace func(*testing.T) Place, tests map[string]func(*testing.T, Place)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newPlace(t))
		})
	}
}

const (
	parent store.Key = "default/client/thing"
	key              = parent + "/a"
)

type counter struct {
	N int `json:"n"`
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func race(writers int, write func(writer int)) {
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() { write(writer) })
	}
	group.Wait()
}

func writesNeedTheCurrentVersion(t *testing.T, p Place) {
	ctx, w := t.Context(), p.Established(t)
	is(t, store.Save(ctx, w, key, counter{1}, "stale"), store.ErrConflict)
	for range 2 { // the second time, over what a deletion has left
		is(t, store.Save(ctx, w, key, counter{1}, store.Absent), nil)
		is(t, store.Save(ctx, w, key, counter{2}, store.Absent), store.ErrConflict)
		_, first, err := w.Get(ctx, key)
		is(t, err, nil)
		// The same value again is still another version.
		is(t, store.Save(ctx, w, key, counter{1}, first), nil)
		is(t, store.Save(ctx, w, key, counter{3}, first), store.ErrConflict)
		is(t, w.Delete(ctx, key, first), store.ErrConflict)
		is(t, w.Delete(ctx, key, store.Absent), store.ErrConflict)

		got, second, err := store.Load[counter](ctx, w, key)
		if err != nil || got.N != 1 {
			t.Fatalf("got %v, %v", got, err)
		}
		is(t, w.Delete(ctx, key, second), nil)
		is(t, w.Delete(ctx, key, second), store.ErrConflict)
		is(t, store.Save(ctx, w, key, counter{4}, second), store.ErrConflict)
		is(t, w.Delete(ctx, key, store.Any), nil)
		is(t, w.Delete(ctx, key, store.Absent), nil)
		_, _, err = w.Get(ctx, key)
		is(t, err, store.ErrNotFound)
	}
}

func racingWritersHaveOneWinner(t *testing.T, p Place) {
	w, version := p.Established(t), store.Absent
	for range 3 {
		var winners, winner atomic.Int64
		race(16, func(writer int) {
			if err := store.Save(t.Context(), w, key, counter{writer}, version); err == nil {
				winners.Add(1)
				winner.Store(int64(writer))
			} else if !errors.Is(err, store.ErrConflict) {
				t.Error(err)
			}
		})
		got, next, err := store.Load[counter](t.Context(), w, key)
		if version = next; err != nil || winners.Load() != 1 || int64(got.N) != winner.Load() {
			t.Fatalf("%d winners, the last %d; stored %v, %v", winners.Load(), winner.Load(), got, err)
		}
	}
}

func racingUpdatesAreAllCounted(t *testing.T, p Place) {
	w := p.Established(t)
	race(6, func(int) {
		for range 5 {
			if _, err := store.Update(t.Context(), w, key, func(c *counter) error { c.N++; return nil }); err != nil {
				t.Error(err)
			}
		}
	})
	got, err := store.Update(t.Context(), w, key, func(*counter) error { return store.ErrUnchanged })
	if err != nil || got.N != 30 {
		t.Errorf("got %v, %v, want 30", got, err)
	}
}

func racingFirstAppliesShareAStore(t *testing.T, p Place) {
	applies, ids := []store.Store{p.open(t), p.open(t), p.open(t), p.open(t)}, make([]string, 4)
	race(len(ids), func(writer int) {
		w, err := store.Establish(t.Context(), applies[writer], "default")
		if ids[writer] = w.Installation; err != nil {
			t.Error(err)
		}
	})
	if distinct := slices.Compact(ids); len(distinct) != 1 || distinct[0] == "" {
		t.Errorf("got the ids %q", distinct)
	}
}

func badRecordHidesNoOther(t *testing.T, p Place) {
	ctx, w := t.Context(), p.Established(t)
	is(t, store.Save(ctx, w, key+"b", counter{7}, store.Absent), nil)
	for want, data := range map[string]string{
		"unexpected end":    `{"format":1,"value":{"n"`,
		"end of JSON input": "",
		"invalid character": "\x00\xff",
		"has format 2":      `{"format":2,"value":{"n":1}}`,
		"has format 0":      `{}`,
		`field "hold"`:      `{"format":1,"value":{"n":1,"hold":true}}`,
		"over 16 MiB":       `{"format":1,"value":{"n":1}}` + strings.Repeat(" ", store.MaxRecordSize),
	} {
		is(t, w.Put(ctx, key, []byte(data), store.Any), nil)
		got, err := store.LoadAll[counter](ctx, w, parent)
		is(t, err, store.ErrBadRecord)
		if !slices.Equal(got, []counter{{7}}) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), string(key)) {
			t.Errorf("got %v, %v, want %q", got, err, want)
		}
		_, err = store.Update(ctx, w, key, func(*counter) error { return nil })
		is(t, err, store.ErrBadRecord)
	}
}

func listingHasOneLevel(t *testing.T, p Place) {
	ctx, w := t.Context(), p.Established(t)
	for _, name := range []store.Key{"p/a-b", "p/a", "p/a/child", "p/a-c/child", "p/a0/deep/child", "p/c/one", "p/c/two", "p/gone", "p/Z %+é", "p-q/r", "p0/r"} {
		is(t, store.Save(ctx, w, name, counter{}, store.Absent), nil)
	}
	is(t, w.Delete(ctx, "p/gone", store.Any), nil)
	for parent, want := range map[store.Key][]string{
		"p": {"Z %+é", "a", "a-b", "a-c", "a0", "c"}, "p/a": {"child"}, "p/b": nil, "p/a-b": nil, "q": nil,
		store.Root: {"_installation", "p", "p-q", "p0"},
	} {
		if got, err := w.List(ctx, parent); err != nil || !slices.Equal(got, want) {
			t.Errorf("below %s: got %q, %v", parent, got, err)
		}
	}
	records, err := store.GetAll(ctx, w, "p")
	var names []string
	for _, record := range records {
		names = append(names, record.Name)
	}
	if err != nil || !slices.Equal(names, []string{"Z %+é", "a", "a-b"}) {
		t.Errorf("got the records %q, %v", names, err)
	}
}

func bulkReadSeesEveryChange(t *testing.T, p Place) {
	ctx, reader, writer := t.Context(), p.Established(t), p.Established(t)
	var want []counter
	check := func(err error) {
		t.Helper()
		is(t, err, nil)
		if got, err := store.LoadAll[counter](ctx, reader, parent); err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v, want %v", got, err, want)
		}
	}
	save := func(place, n int) error {
		return store.Save(ctx, writer, parent.Child(fmt.Sprintf("%02d", place)), counter{n}, store.Any)
	}
	for n := range 8 {
		want = append(want, counter{n})
		check(save(n, n))
	}
	want[3].N = 33
	check(save(3, 33))
	want = want[1:]
	check(writer.Delete(ctx, parent.Child("00"), store.Any))

	records, err := store.GetAll(ctx, reader, parent)
	is(t, err, nil)
	is(t, reader.Delete(ctx, parent.Child(records[0].Name), records[0].Version), nil)
}

func peekSeesEveryChange(t *testing.T, p Place) {
	ctx, own, other := t.Context(), p.Established(t), p.Established(t)
	for _, watched := range []store.Key{key, store.InstallationClient + "/changed"} {
		seen, err := store.Peek(ctx, own, watched)
		if err != nil || seen != store.Absent {
			t.Fatalf("got %q, %v", seen, err)
		}
		changed := func() bool {
			last := seen
			seen, err = store.Peek(ctx, own, watched)
			is(t, err, nil)
			return seen != last
		}
		if is(t, store.Save(ctx, own, watched, counter{}, store.Any), nil); !changed() {
			t.Error("its own write does not show at once")
		}
		is(t, store.Save(ctx, other, watched, counter{}, store.Any), nil)
		testenv.Eventually(t, "another's write to show", changed)
	}
}

func keysCannotLeaveTheStore(t *testing.T, p Place) {
	w := p.Established(t)
	for _, bad := range []store.Key{"../escaped", "default/../../escaped", "/escaped", "a//b", ""} {
		_, _, getErr := w.Get(t.Context(), bad)
		_, listErr := w.List(t.Context(), bad)
		for _, err := range []error{getErr, listErr, store.Save(t.Context(), w, bad, counter{}, store.Any), w.Delete(t.Context(), bad, store.Any)} {
			if err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("%q: %v", bad, err)
			}
		}
	}
}

// everyCall starts with a listing, which no store answers from memory.
func everyCall(t *testing.T, s store.Store) []error {
	ctx := t.Context()
	_, listErr := s.List(ctx, parent)
	_, allErr := store.LoadAll[counter](ctx, s, parent)
	_, _, loadErr := store.LoadOrZero[counter](ctx, s, key)
	_, peekErr := store.Peek(ctx, s, key)
	_, connectErr := store.Connect(ctx, s, "default")
	return []error{listErr, allErr, loadErr, peekErr, connectErr, store.Save(ctx, s, key, counter{}, store.Absent), s.Delete(ctx, key, store.Any)}
}

func missingStoreIsNotEmpty(t *testing.T, p Place) {
	for _, err := range everyCall(t, p.open(t)) {
		is(t, err, store.ErrNoStore)
	}
	w := p.Established(t)
	is(t, store.Save(t.Context(), w, key, counter{}, store.Absent), nil)
	_, err := store.LoadAll[counter](t.Context(), w, parent)
	is(t, err, nil)
	p.Wipe()
	for _, err := range everyCall(t, w) {
		is(t, err, store.ErrNoStore)
	}
}

func unreachableStoreIsAnOutage(t *testing.T, p Place) {
	w := p.Established(t)
	is(t, store.Save(t.Context(), w, key, counter{1}, store.Absent), nil)
	p.Relay.Lose(1)
	var errs [3]error
	race(len(errs), func(call int) {
		switch call {
		case 0:
			_, errs[call] = store.LoadAll[counter](t.Context(), w, parent)
		case 1:
			_, errs[call] = store.Establish(t.Context(), w, "default")
		case 2:
			errs[call] = store.Save(t.Context(), w, key+"b", counter{1}, store.Absent)
		}
	})
	for call, err := range errs {
		if err == nil || errors.Is(err, store.ErrNoStore) || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
			t.Errorf("call %d: %v", call, err)
		}
	}
	p.Relay.Lose(0)
	if got, _, err := store.Load[counter](t.Context(), w, key); err != nil || got.N != 1 {
		t.Errorf("afterwards: %v, %v", got, err)
	}
}
