package store

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
