package catalog

import (
	"context"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// IDs returns the newest ids that start with prefix, without reading or judging their entries.
func IDs(ctx context.Context, w store.Workspace, prefix string, limit int) (ids []string, _ error) {
	for id, err := range store.NewestFirst(ctx, w, entriesKey(w)) {
		if err != nil || id < prefix || len(ids) == limit {
			return ids, err
		}
		if strings.HasPrefix(id, prefix) {
			ids = append(ids, id)
		}
	}
	return ids, nil
}
