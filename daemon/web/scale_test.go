package web

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// withHundred has a hundred hourly backups of "app".
func withHundred(t testing.TB) *site {
	s := newSite(t)
	s.folder("app", 1)
	s.invent(history{schedule: "app", runs: 100, every: time.Hour, size: 1000})
	return s
}

// addOlder gives the catalogue, its indexes, the runs and the trail's index the records of more hours.
// They are empty: what matters is whether a page reads or lists them.
func (s *site) addOlder(count int) {
	for _, parent := range []string{"catalog", "catalog-by-schedule/app", "catalog-by-source/app", "run", "trail-index"} {
		_, err := os.Stat(s.path("store", string(s.w.Runner(parent))))
		must(s, err)
		var first string
		for i := range count {
			name := s.path("store", string(s.w.Runner(parent).Dated(store.NewID(time.Now().Add(-time.Duration(200+i)*time.Hour))))+".json")
			must(s, os.MkdirAll(filepath.Dir(name), 0o700))
			if i%1000 == 0 {
				first = name
				must(s, os.WriteFile(name, nil, 0o600))
			} else {
				must(s, os.Link(first, name))
			}
		}
	}
}

// counting adds up the records that were read and the names that were listed.
type counting struct {
	store.Store
	work atomic.Int64
}

func (c *counting) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	c.work.Add(1)
	return c.Store.Get(ctx, key)
}

func (c *counting) List(ctx context.Context, parent store.Key) ([]string, error) {
	names, err := c.Store.List(ctx, parent)
	c.work.Add(int64(len(names)))
	return names, err
}

func TestFirstPagesDoNotGrowWithTheCatalogue(t *testing.T) {
	t.Parallel()
	s := withHundred(t)
	counter := &counting{Store: s.gate.Store}
	s.gate.Store = counter
	c := s.signIn(token.Reader)
	work := func(path string) int64 {
		counter.work.Store(0)
		c.get(path).shows("app")
		return counter.work.Load()
	}
	const days = 100
	// A list of backups starts from the list of days.
	allowed := map[string]int64{"/": work("/"), "/schedules/app": work("/schedules/app") + days + 1, "/backups": work("/backups") + days + 1}
	s.addOlder(24 * days)
	for path, most := range allowed {
		if got := work(path); got > most {
			t.Errorf("%s reads %d records and names, and should at most %d", path, got, most)
		}
	}
}

func BenchmarkFirstPages(b *testing.B) {
	s := withHundred(b)
	c := s.signIn(token.Reader)
	for _, artifacts := range []int{100, 100_000} {
		s.addOlder(artifacts - 100)
		for _, page := range [][2]string{{"overview", "/"}, {"schedule", "/schedules/app"}, {"backups", "/backups"}} {
			b.Run(fmt.Sprintf("%s/%d", page[0], artifacts), func(b *testing.B) {
				for b.Loop() {
					c.get(page[1]).shows("app")
				}
			})
		}
	}
}
