package queue

import (
	"context"
	"errors"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// News that is not one schedule's. No schedule can have these names.
const (
	Anything   = "*"
	NoSchedule = "-"
)

const maxNews = 256

// News names the schedules whose runs ended last, so that whoever follows a
// workspace polls this one record, and reads only those again.
type News struct {
	// Sequence counts all the names that were ever told. Names has the last of them, oldest first.
	Sequence int64    `json:"sequence"`
	Names    []string `json:"names"`
}

func newsKey(w store.Workspace) store.Key { return w.Runner("news") }

// Tell adds names to the news.
func Tell(ctx context.Context, w store.Workspace, names ...string) error {
	_, err := store.Update(ctx, w, newsKey(w), func(n *News) error {
		n.Sequence, n.Names = n.Sequence+int64(len(names)), append(n.Names, names...)
		n.Names = n.Names[max(0, len(n.Names)-maxNews):]
		return nil
	})
	if errors.Is(err, store.ErrBadRecord) { // starting over reads as Anything
		return w.Delete(ctx, newsKey(w), store.Any)
	}
	return err
}

// LoadNews returns the news. An unusable record counts as none, until Tell replaces it.
func LoadNews(ctx context.Context, w store.Workspace) (News, error) {
	news, _, err := store.LoadOrZero[News](ctx, w, newsKey(w))
	if errors.Is(err, store.ErrBadRecord) {
		return News{}, nil
	}
	return news, err
}

// Since returns the distinct names told after a sequence number, or Anything if some are no longer known.
func (n News) Since(sequence int64) []string {
	count := n.Sequence - sequence
	if count < 0 || count > int64(len(n.Names)) {
		return []string{Anything}
	}
	return slices.Compact(slices.Sorted(slices.Values(n.Names[len(n.Names)-int(count):])))
}
