package pgstore

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	insertRecord = `INSERT INTO {schema}.records (parent, name, version, data) VALUES ($1, $2, $3, $4) ON CONFLICT (parent, name) `
	deleteRecord = `DELETE FROM {schema}.records WHERE parent = $1 AND name = $2`
)

func (d *database) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	version := store.Version(digest.Of(data))
	var err error
	switch expected {
	case store.Any:
		err = d.write(ctx, key, insertRecord+`DO UPDATE SET version = excluded.version, data = excluded.data`, version, data)
	case store.Absent:
		err = d.write(ctx, key, insertRecord+`DO NOTHING`, version, data)
	default:
		err = d.write(ctx, key, `UPDATE {schema}.records SET version = $3, data = $4 WHERE parent = $1 AND name = $2 AND version = $5`, version, data, expected)
	}
	return d.confirm(ctx, err, key, version)
}

func (d *database) Delete(ctx context.Context, key store.Key, expected store.Version) error {
	switch expected {
	case store.Any:
		if err := d.write(ctx, key, deleteRecord); !errors.Is(err, store.ErrConflict) {
			return d.confirm(ctx, err, key, store.Absent)
		}
		return nil
	case store.Absent:
		_, _, err := d.Get(ctx, key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = store.ErrConflict
		}
		return err
	}
	// That the record is gone does not show whose deletion it was, so this one cannot be confirmed.
	return d.write(ctx, key, deleteRecord+` AND version = $3`, expected)
}

// write runs a statement whose first two arguments are the key, and which changes no row in a conflict.
func (d *database) write(ctx context.Context, key store.Key, statement string, args ...any) error {
	if err := key.Check(); err != nil {
		return err
	}
	if err := d.upgrade(ctx); err != nil {
		return err
	}
	defer d.watch.glances.Forget(key)
	parent, name := path.Split(string(key))
	for {
		changed := false
		err := d.send(ctx, func(batch *pgx.Batch) {
			batch.Queue(d.sql(statement), append([]any{parent, name}, args...)...).Exec(func(tag pgconn.CommandTag) error {
				changed = tag.RowsAffected() == 1
				return nil
			})
			if isAnnouncement(key) {
				batch.Queue(`SELECT pg_notify($1, $2)`, d.schema, key)
			}
		})
		switch {
		case sqlState(err) == serializationFailure: // on a server whose default is stricter than read committed
			continue
		case errors.Is(err, errBroken):
			return fmt.Errorf("%w: %w", store.ErrUnsure, err)
		case err == nil && !changed:
			return store.ErrConflict
		}
		return err
	}
}

// confirm turns a write whose reply was lost into a success, if the record is as it would leave it.
func (d *database) confirm(ctx context.Context, err error, key store.Key, wanted store.Version) error {
	if !errors.Is(err, store.ErrUnsure) {
		return err
	}
	if _, found, readErr := d.Get(ctx, key); found == wanted && (readErr == nil || errors.Is(readErr, store.ErrNotFound)) {
		return nil
	}
	return err
}
