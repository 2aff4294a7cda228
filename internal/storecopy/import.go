package storecopy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const (
	writesAtOnce = 16
	// installationKey is what makes records a store that a client or daemon will open.
	installationKey = store.InstallationClient + "/installation"
)

func openTarget(address string) (store.Store, error) {
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		return nil, errors.New("a daemon's API is a way to a store that exists; restore into a directory, S3 or PostgreSQL")
	}
	return stores.Open(address)
}

// CheckNew refuses an address that holds anything.
func (Copier) CheckNew(ctx context.Context, address string) error {
	s, err := openTarget(address)
	if err != nil {
		return err
	}
	defer store.Close(s)
	taken := fmt.Errorf("%s is not empty, and a restore never overwrites; choose another place", s)
	if dir, local := store.Path(s); local {
		entries, err := os.ReadDir(dir)
		if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }) {
			return taken
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}
	switch _, err := s.List(ctx, store.InstallationClient); {
	case err == nil:
		return taken
	case !errors.Is(err, store.ErrNoStore):
		return err
	}
	return nil
}

// Import writes the installation's own record last, so that a restore which fails leaves nothing that would run.
func (c Copier) Import(ctx context.Context, address string, next func() (name string, data []byte, err error)) error {
	s, err := openTarget(address)
	if err != nil {
		return err
	}
	defer store.Close(s)
	if err := s.Create(ctx); err != nil {
		return err
	}
	installation, err := copyRecords(ctx, s, next)
	if err != nil {
		return err
	}
	names, err := scopes(ctx, s)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := c.pauseAll(ctx, store.Workspace{Store: s, Name: name}); err != nil {
			return fmt.Errorf("workspace %q: %w", name, err)
		}
	}
	if err := token.ExpireAll(ctx, s); err != nil {
		return err
	}
	return s.Put(ctx, installationKey, installation, store.Absent)
}

// copyRecords returns the installation's record, which it holds back.
func copyRecords(ctx context.Context, s store.Store, next func() (string, []byte, error)) (installation []byte, _ error) {
	writes, ctx := errgroup.WithContext(ctx)
	writes.SetLimit(writesAtOnce)
	for ctx.Err() == nil {
		name, data, err := next()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			if installation == nil {
				return nil, errors.Join(writes.Wait(), errors.New("the backup is not of a whole store: it has no installation id"))
			}
			return installation, writes.Wait()
		}
		if err != nil {
			return nil, errors.Join(writes.Wait(), err)
		}
		switch key := store.Key(strings.TrimSuffix(name, fileSuffix)); {
		case key == installationKey:
			installation = data
		case !slices.Contains(passing, kindOf(key)):
			writes.Go(func() error {
				if err := putEnded(ctx, s, key, data); err != nil {
					return fmt.Errorf("writing %s: %w", key, err)
				}
				return nil
			})
		}
	}
	return nil, cmp.Or(writes.Wait(), context.Cause(ctx))
}
