// Package pgstore is the store in PostgreSQL: one row for each record. Every read and
// write is one round trip that commits by itself, so a frozen process holds no lock.
package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	defaultSchema = "agecask"
	// patience is how long one round trip may take.
	patience = 20 * time.Second

	undefinedTable       = "42P01"
	undefinedSchema      = "3F000"
	serializationFailure = "40001"
)

type database struct {
	address, schema string
	pool            *pgxpool.Pool
	migrations      []string
	// current is set while the tables are known to have the last layout.
	current atomic.Bool
	shelf   store.Shelf
	watch   watch
}

// Open returns the store at a postgres:// URL, and makes no connection.
func Open(address string) (store.Store, error) {
	a, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	a.Config.ConnConfig.ConnectTimeout = cmp.Or(a.Config.ConnConfig.ConnectTimeout, patience)
	pool, err := pgxpool.NewWithConfig(context.Background(), a.Config)
	return &database{address: a.Public, schema: cmp.Or(a.Schema, defaultSchema), pool: pool, migrations: migrations}, err
}

func (d *database) String() string { return d.address }

func (d *database) Close() {
	d.watch.end()
	d.pool.Close()
}

func (d *database) sql(statement string) string {
	return strings.ReplaceAll(statement, "{schema}", pgx.Identifier{d.schema}.Sanitize())
}

func sqlState(err error) string {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return server.Code
	}
	return ""
}

// errBroken marks a round trip that lost its connection, or its patience.
var errBroken = errors.New("the connection failed")

func (d *database) explain(err error) error {
	switch state := sqlState(err); {
	case err == nil, errors.Is(err, store.ErrNoStore):
		return err
	case state == undefinedTable, state == undefinedSchema:
		return fmt.Errorf("%w at %s", store.ErrNoStore, d)
	}
	return fmt.Errorf("%s: %w", d, err)
}

// send runs statements as one transaction, behind the check that this is a store.
func (d *database) send(ctx context.Context, queue func(*pgx.Batch)) error {
	return d.explain(store.Within(ctx, patience, func(limited context.Context) error {
		conn, err := d.pool.Acquire(limited)
		if err != nil {
			return err
		}
		defer conn.Release()
		var batch pgx.Batch
		batch.Queue(d.sql(readLayout)).QueryRow(d.checkLayout)
		queue(&batch)
		if err = conn.SendBatch(limited, &batch).Close(); err != nil && ctx.Err() == nil && conn.Conn().IsClosed() {
			d.pool.Reset() // the others have probably failed with it
			err = fmt.Errorf("%w: %w", errBroken, err)
		}
		return err
	}))
}

func (d *database) read(ctx context.Context, queue func(*pgx.Batch)) error {
	err := d.send(ctx, queue)
	if errors.Is(err, errBroken) {
		err = d.send(ctx, queue)
	}
	return err
}

func (d *database) query[T any](ctx context.Context, scan pgx.RowToFunc[T], statement string, args ...any) (list []T, err error) {
	err = d.read(ctx, func(batch *pgx.Batch) {
		batch.Queue(d.sql(statement), args...).Query(func(rows pgx.Rows) (err error) {
			list, err = pgx.CollectRows(rows, scan)
			return err
		})
	})
	return list, err
}

func (d *database) fetch(ctx context.Context, parent string, names []string) ([]store.Record, error) {
	return d.query(ctx, pgx.RowToStructByPos[store.Record],
		`SELECT name, substr(data, 1, $3), version FROM {schema}.records WHERE parent = $1 AND name = ANY ($2)`, parent, names, store.MaxRecordSize+1)
}

func (d *database) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	if err := key.Check(); err != nil {
		return nil, store.Absent, err
	}
	parent, name := path.Split(string(key))
	records, err := d.query(ctx, pgx.RowToStructByPos[store.Record],
		`SELECT name, substr(data, 1, $3), version FROM {schema}.records WHERE parent = $1 AND name = $2`, parent, name, store.MaxRecordSize+1)
	if err != nil || len(records) == 0 {
		return nil, store.Absent, cmp.Or(err, store.ErrNotFound)
	}
	return records[0].Data, records[0].Version, nil
}

func (d *database) GetAll(ctx context.Context, parent store.Key) ([]store.Record, error) {
	if err := parent.Check(); err != nil {
		return nil, err
	}
	listed, err := d.query(ctx, pgx.RowToStructByPos[store.Record],
		`SELECT name, NULL::bytea, version FROM {schema}.records WHERE parent = $1 AND name <> ''`, parent.Prefix())
	if err != nil {
		return nil, err
	}
	return d.shelf.Fill(parent, listed, func(names []string) ([]store.Record, error) { return d.fetch(ctx, parent.Prefix(), names) })
}

// listNames steps through the index from one parent to the next, and does not
// visit the records below them: "0" is the character after "/".
const listNames = `
	WITH RECURSIVE below (name) AS (
		SELECT split_part(substr(next.parent, length($1) + 1), '/', 1)
		FROM (SELECT parent FROM {schema}.records WHERE parent > $1 ORDER BY parent LIMIT 1) next
		WHERE starts_with(next.parent, $1)
		UNION ALL
		SELECT split_part(substr(next.parent, length($1) + 1), '/', 1)
		FROM below, LATERAL (SELECT parent FROM {schema}.records WHERE parent >= $1 || below.name || '0' ORDER BY parent LIMIT 1) next
		WHERE starts_with(next.parent, $1)
	)
	SELECT name FROM below UNION ALL SELECT name FROM {schema}.records WHERE parent = $1 AND name <> ''`

func (d *database) List(ctx context.Context, parent store.Key) ([]string, error) {
	if err := parent.Check(); err != nil {
		return nil, err
	}
	names, err := d.query(ctx, pgx.RowTo[string], listNames, parent.Prefix())
	slices.Sort(names)
	return slices.Compact(names), err
}
