package storetest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func directory(t *testing.T) Place {
	dir := filepath.Join(t.TempDir(), "store")
	return Place{
		Open: func() (store.Store, error) { return store.OpenDirectory(dir) },
		Wipe: func() { testenv.Must(t, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))) },
	}
}

func TestDirectoryConforms(t *testing.T) { Run(t, directory) }

// repeater sends each write twice, as an SDK does after a lost reply.
type repeater struct{ store.Store }

func (r repeater) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	_ = r.Store.Put(ctx, key, data, expected)
	return r.Store.Put(ctx, key, data, expected)
}

// carelessDeleter ignores the condition of a deletion, as MinIO does.
type carelessDeleter struct{ store.Store }

func (c carelessDeleter) Delete(ctx context.Context, key store.Key, _ store.Version) error {
	return c.Store.Delete(ctx, key, store.Any)
}

func TestCheckerFindsFaultyStores(t *testing.T) {
	for _, s := range []store.Store{repeater{directory(t).Established(t)}, carelessDeleter{directory(t).Established(t)}} {
		if _, err := checkHistories(t.Context(), []store.Store{s, s}, false); err == nil {
			t.Errorf("%T passes", s)
		}
	}
}
