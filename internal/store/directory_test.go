package store

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
)

// tree describes everything at and below dir.
func tree(t *testing.T, dir string, describe func(fs.FileInfo) string) map[string]string {
	found := map[string]string{}
	is(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err == nil {
			found[name] = describe(info)
		}
		return err
	}), nil)
	return found
}

func changeTime(info fs.FileInfo) string { return fmt.Sprint(info.ModTime(), info.Mode()) }

func tightenUmask(t *testing.T) {
	old := syscall.Umask(0o077)
	t.Cleanup(func() { syscall.Umask(old) })
}

func TestModesIgnoreTheUmask(t *testing.T) {
	tightenUmask(t)
	w := established(t)
	is(t, Save(t.Context(), w, key, counter{}, Absent), nil)
	for name, mode := range tree(t, w.String(), func(info fs.FileInfo) string { return info.Mode().String() }) {
		if mode != "dgrwxrwx---" && mode != "-rw-rw----" {
			t.Errorf("%s has mode %s", name, mode)
		}
	}
}

func TestReadsWriteNothing(t *testing.T) {
	ctx, w := t.Context(), established(t)
	is(t, Save(ctx, w, key, counter{}, Absent), nil)
	before := tree(t, w.String(), changeTime)
	other, err := Connect(ctx, w.Store, "other")
	is(t, err, nil)
	for _, parent := range []Key{w.Client("thing"), other.Client("thing")} {
		_, err = LoadAll[counter](ctx, w, parent)
		is(t, err, nil)
		_, _, err = LoadOrZero[counter](ctx, w, parent.Child("a"))
		is(t, err, nil)
	}
	_, err = w.Announcement(ctx)
	is(t, err, nil)
	if after := tree(t, w.String(), changeTime); !maps.Equal(before, after) {
		t.Errorf("before: %v\nafter: %v", before, after)
	}
}

func TestMissingStoreIsNeitherEmptyNorRecreated(t *testing.T) {
	for _, mountPointStays := range []bool{true, false} {
		ctx, w := t.Context(), established(t)
		is(t, os.RemoveAll(w.String()), nil)
		if mountPointStays {
			is(t, os.Mkdir(w.String(), 0o700), nil)
		}
		before := tree(t, filepath.Dir(w.String()), changeTime)
		_, connectErr := Connect(ctx, w.Store, "default")
		_, _, loadErr := LoadOrZero[counter](ctx, w, key)
		_, listErr := w.List(ctx, w.Client("thing"))
		for _, err := range []error{
			connectErr, loadErr, listErr, Save(ctx, w, key, counter{}, Absent), Save(ctx, w, w.Client("changed"), counter{}, Any),
			w.Delete(ctx, key, Any), w.Delete(ctx, key, "some version"),
		} {
			is(t, err, ErrNoStore)
		}
		if after := tree(t, filepath.Dir(w.String()), changeTime); !maps.Equal(before, after) {
			t.Errorf("before: %v\nafter: %v", before, after)
		}
	}
}

func TestListShowsOnlyRecordsAndParents(t *testing.T) {
	w := established(t)
	for _, name := range []Key{"p/a-b", "p/a", "p/a/child", "p/c/child"} {
		is(t, Save(t.Context(), w, name, counter{}, Absent), nil)
	}
	for _, leftover := range []string{".TEMP", "a.json~"} {
		is(t, os.WriteFile(filepath.Join(w.String(), "p", leftover), nil, 0o600), nil)
	}
	if got, err := w.List(t.Context(), "p"); err != nil || !slices.Equal(got, []string{"a", "a-b", "c"}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestFrozenWriterBlocksNoReaderAndWaitingCanBeCancelled(t *testing.T) {
	w := established(t)
	is(t, Save(t.Context(), w, key, counter{1}, Absent), nil)
	held, err := os.Open(filepath.Join(w.String(), string(w.Client("thing"))))
	is(t, err, nil)
	defer held.Close()
	is(t, lock(t.Context(), held), nil)

	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), lockPatience/2)
		defer cancel()
		is(t, Save(ctx, w, key, counter{2}, Any), context.DeadlineExceeded)
	})
	got, _, err := Load[counter](t.Context(), w, key)
	if files, _ := held.ReadDir(0); err != nil || got.N != 1 || len(files) != 1 {
		t.Errorf("got %v, %v, and the files %v", got, err, files)
	}
}
