package pgstore

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// migrations are the steps from each layout to the next. Add to them, and never
// change one. The first write of a newer release applies them; since a plan only
// reads, that release's reads must also work on the layouts before.
var migrations = []string{
	`CREATE TABLE {schema}.records (
		parent  text COLLATE "C" NOT NULL, -- with its final slash, so that all below one key is one range
		name    text COLLATE "C" NOT NULL,
		version text NOT NULL,
		data    bytea NOT NULL,
		PRIMARY KEY (parent, name)
	) WITH (fillfactor = 70)`,
}

// The marker is a row that no key can name. Without it, a table that was emptied
// or is hidden by a policy would read as a store in which nothing is declared.
const (
	writeMarker = `INSERT INTO {schema}.records VALUES ('', '', '', '') ON CONFLICT DO NOTHING`
	readLayout  = `SELECT coalesce(max(version), 0), EXISTS (SELECT FROM {schema}.records WHERE parent = '' AND name = '') FROM {schema}.migrations`
)

func (d *database) checkLayout(row pgx.Row) error {
	var layout int
	var marked bool
	if err := row.Scan(&layout, &marked); err != nil {
		return err
	}
	if !marked {
		return fmt.Errorf("%w at %s", store.ErrNoStore, d)
	}
	d.current.Store(layout == len(d.migrations))
	return d.checkKnown(layout)
}

func (d *database) checkKnown(layout int) error {
	if layout > len(d.migrations) {
		return fmt.Errorf("its tables have layout %d, and this release knows only up to %d; upgrade agecask", layout, len(d.migrations))
	}
	return nil
}

// upgrade comes before every write, and makes no store where there is none.
func (d *database) upgrade(ctx context.Context) error {
	if d.current.Load() {
		return nil
	}
	if err := d.read(ctx, func(*pgx.Batch) {}); err != nil || d.current.Load() {
		return err
	}
	return d.Create(ctx)
}

func (d *database) Create(ctx context.Context) error {
	return d.explain(store.Within(ctx, patience, func(ctx context.Context) error {
		return pgx.BeginTxFunc(ctx, d.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error { return d.migrate(ctx, tx) })
	}))
}

func (d *database) migrate(ctx context.Context, tx pgx.Tx) error {
	// The timeout frees the lock of a process that is frozen.
	if _, err := tx.Exec(ctx, `SELECT set_config('idle_in_transaction_session_timeout', '15s', true), pg_advisory_xact_lock(hashtext('agecask ' || $1))`, d.schema); err != nil {
		return err
	}
	// IF NOT EXISTS would need the right to create schemas, also where an administrator has made this one.
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)`, d.schema).Scan(&exists); err != nil {
		return err
	}
	setUp := `CREATE TABLE IF NOT EXISTS {schema}.migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())`
	if !exists {
		setUp = `CREATE SCHEMA {schema}; ` + setUp
	}
	if _, err := tx.Exec(ctx, d.sql(setUp)); err != nil {
		return err
	}
	var layout int
	if err := tx.QueryRow(ctx, d.sql(`SELECT coalesce(max(version), 0) FROM {schema}.migrations`)).Scan(&layout); err != nil {
		return err
	}
	if err := d.checkKnown(layout); err != nil {
		return err
	}
	for ; layout < len(d.migrations); layout++ {
		if _, err := tx.Exec(ctx, d.sql(fmt.Sprintf("%s;\nINSERT INTO {schema}.migrations VALUES (%d)", d.migrations[layout], layout+1))); err != nil {
			return fmt.Errorf("migration %d: %w", layout+1, err)
		}
	}
	_, err := tx.Exec(ctx, d.sql(writeMarker))
	return err
}
