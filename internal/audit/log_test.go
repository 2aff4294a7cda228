package audit

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// counted adds up the records that are read and the names that are listed.
type counted struct {
	store.Store
	cost atomic.Int64
}

func (c *counted) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	c.cost.Add(1)
	return c.Store.Get(ctx, key)
}

func (c *counted) List(ctx context.Context, parent store.Key) ([]string, error) {
	names, err := c.Store.List(ctx, parent)
	c.cost.Add(int64(len(names)))
	return names, err
}

func TestEveryPageCostsTheSameAndGapsAreCrossed(t *testing.T) {
	ctx := t.Context()
	directory, err := store.OpenDirectory(filepath.Join(t.TempDir(), "store"))
	testenv.Must(t, err)
	s := &counted{Store: directory}
	w, err := store.Establish(ctx, s, "default")
	keyFile, _, keyErr := keys.NewRunnerKey()
	testenv.Must(t, errors.Join(err, keyErr))
	key, err := keys.ParseSigner(keyFile)
	testenv.Must(t, err)
	var want []string
	for i := range 90 {
		want = slices.Insert(want, 0, fmt.Sprint(i))
		testenv.Must(t, NewTrail(w, []string{"a", "b", "b"}[i%3], key).Append(ctx, Event{Type: RunCancelled, Detail: want[0]}))
	}
	// The note of a head may lag.
	testenv.Must(t, w.Delete(ctx, headsKey.Child("a"), store.Any))
	testenv.Must(t, NewTrail(w, "c", key).Append(ctx, Event{Type: TokenCreated}))

	walk := func() (got []string, dearest int64) {
		for q := (Query{Type: "run", Limit: 3}); ; {
			s.cost.Store(0)
			page, next, err := Log(ctx, w, q)
			if q.Cursor != nil {
				dearest = max(dearest, s.cost.Load())
			}
			testenv.Must(t, errors.Join(err, q.Cursor.Set(next.String())))
			for _, r := range page {
				got = append(got, r.Detail)
			}
			if next == nil {
				return got, dearest
			}
		}
	}
	if got, dearest := walk(); !slices.Equal(got, want) || dearest > 12 {
		t.Fatalf("got %v, with a page that cost %d", got, dearest)
	}
	s.cost.Store(0)
	if _, _, err := Log(ctx, w, Query{Runner: "b", Limit: 1}); err != nil || s.cost.Load() > 50 {
		t.Fatalf("the first page cost %d: %v", s.cost.Load(), err)
	}
	testenv.Must(t, w.Delete(ctx, recordKey("a", 11), store.Any))
	testenv.Must(t, store.Save(ctx, w, headsKey.Child("a"), map[string]int{"sequence": 30}, store.Any))
	if got, _ := walk(); !slices.Equal(got, slices.DeleteFunc(want, func(detail string) bool { return detail == "30" })) {
		t.Fatalf("across a gap: got %v", got)
	}
}

func FuzzCursor(f *testing.F) {
	for _, seed := range []string{"", "a.1", "db-1.12,db-2.7", "a.1,a.2", "../a.1", "a.-1", "a", ","} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var first, second Cursor
		if first.Set(text) != nil {
			return
		}
		if err := second.Set(first.String()); err != nil || !slices.Equal(first, second) {
			t.Fatalf("%q came back as %q: %v", first, second, err)
		}
		for _, at := range first {
			testenv.Must(t, recordKey(at.Runner, at.Sequence).Check())
		}
	})
}
