package store

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const key Key = "default/client/thing/a"

type counter struct {
	N int `json:"n"`
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func unmade(t *testing.T) Store {
	s, err := OpenDirectory(filepath.Join(t.TempDir(), "store"))
	is(t, err, nil)
	return s
}

func established(t *testing.T) Workspace {
	w, err := Establish(t.Context(), unmade(t), "default")
	is(t, err, nil)
	return w
}

func race(writers int, write func(writer int)) {
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() { write(writer) })
	}
	group.Wait()
}

func TestWritesNeedTheCurrentVersion(t *testing.T) {
	ctx, w := t.Context(), established(t)
	is(t, Save(ctx, w, key, counter{1}, "stale"), ErrConflict)
	is(t, Save(ctx, w, key, counter{1}, Absent), nil)
	is(t, Save(ctx, w, key, counter{2}, Absent), ErrConflict)
	_, first, err := w.Get(ctx, key)
	is(t, err, nil)
	// The same value again is still another version.
	is(t, Save(ctx, w, key, counter{1}, first), nil)
	is(t, Save(ctx, w, key, counter{3}, first), ErrConflict)
	is(t, w.Delete(ctx, key, first), ErrConflict)
	is(t, w.Delete(ctx, key, Absent), ErrConflict)

	got, second, err := Load[counter](ctx, w, key)
	if err != nil || got.N != 1 {
		t.Fatalf("got %v, %v", got, err)
	}
	is(t, w.Delete(ctx, key, second), nil)
	is(t, w.Delete(ctx, key, second), ErrConflict)
	is(t, w.Delete(ctx, key, Any), nil)
	is(t, w.Delete(ctx, key, Absent), nil)
	_, _, err = w.Get(ctx, key)
	is(t, err, ErrNotFound)
}

func TestRacingWritersHaveOneWinner(t *testing.T) {
	w, version := established(t), Absent
	for range 3 {
		var winners, winner atomic.Int64
		race(16, func(writer int) {
			if err := Save(t.Context(), w, key, counter{writer}, version); err == nil {
				winners.Add(1)
				winner.Store(int64(writer))
			} else if !errors.Is(err, ErrConflict) {
				t.Error(err)
			}
		})
		got, next, err := Load[counter](t.Context(), w, key)
		if version = next; err != nil || winners.Load() != 1 || int64(got.N) != winner.Load() {
			t.Fatalf("%d winners, the last %d; stored %v, %v", winners.Load(), winner.Load(), got, err)
		}
	}
}

func TestRacingUpdatesAreAllCounted(t *testing.T) {
	w := established(t)
	race(6, func(int) {
		for range 5 {
			if _, err := Update(t.Context(), w, key, func(c *counter) error { c.N++; return nil }); err != nil {
				t.Error(err)
			}
		}
	})
	got, err := Update(t.Context(), w, key, func(*counter) error { return ErrUnchanged })
	if err != nil || got.N != 30 {
		t.Errorf("got %v, %v, want 30", got, err)
	}
}

func TestRacingFirstAppliesShareOneInstallation(t *testing.T) {
	s, ids := unmade(t), make([]string, 8)
	race(len(ids), func(writer int) {
		w, err := Establish(t.Context(), s, "default")
		if ids[writer] = w.Installation; err != nil {
			t.Error(err)
		}
	})
	if distinct := slices.Compact(ids); len(distinct) != 1 || distinct[0] == "" || distinct[0] == established(t).Installation {
		t.Errorf("got the ids %q", distinct)
	}
}

func TestBadRecordHidesNoOtherAndIsNotOverwritten(t *testing.T) {
	for want, data := range map[string]string{
		"unexpected end": `{"format":1,"value":{"n"`,
		"has format 2":   `{"format":2,"value":{"n":1}}`,
		"has format 0":   `{}`,
		`field "hold"`:   `{"format":1,"value":{"n":1,"hold":true}}`,
		"over 16 MiB":    `{"format":1,"value":{"n":1}}` + strings.Repeat(" ", MaxRecordSize),
	} {
		ctx, w := t.Context(), established(t)
		is(t, w.Put(ctx, key, []byte(data), Absent), nil)
		is(t, Save(ctx, w, key+"b", counter{7}, Absent), nil)
		got, err := LoadAll[counter](ctx, w, w.Client("thing"))
		is(t, err, ErrBadRecord)
		if !slices.Equal(got, []counter{{7}}) || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), string(key)) {
			t.Errorf("got %v, %v, want %q", got, err, want)
		}
		_, err = Update(ctx, w, key, func(*counter) error { return nil })
		is(t, err, ErrBadRecord)
	}
}

func TestRecordThatCouldNotBeReadIsNotWritten(t *testing.T) {
	w := established(t)
	if Save(t.Context(), w, key, strings.Repeat("x", MaxRecordSize), Absent) == nil {
		t.Error("it was accepted")
	}
	_, _, err := w.Get(t.Context(), key)
	is(t, err, ErrNotFound)
}

func TestDatedIDsComeNewestFirst(t *testing.T) {
	w, parent := established(t), Key("default/runner/run")
	var want, got []string
	for _, hours := range []time.Duration{49, 2, 1, -1} {
		id := NewID(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC).Add(hours * time.Hour))
		is(t, Save(t.Context(), w, parent.Dated(id), counter{}, Absent), nil)
		want = append(want, id)
	}
	for id, err := range NewestFirst(t.Context(), w, parent) {
		is(t, err, nil)
		got = append(got, id)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestEachAnnouncementDiffers(t *testing.T) {
	w, seen := established(t), map[Version]bool{}
	for range 3 {
		version, err := w.Announcement(t.Context())
		if err != nil || seen[version] {
			t.Fatalf("got %q, %v after %v", version, err, seen)
		}
		seen[version] = true
		w.Announce(t.Context())
	}
}
