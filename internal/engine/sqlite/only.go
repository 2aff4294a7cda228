package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

type schemaObject struct {
	kind, name string
	// opaque is set for a virtual table whose module only the application has.
	opaque bool
}

func (o schemaObject) isTable(name string) bool {
	return o.kind == "table" && strings.EqualFold(o.name, name)
}

// keepOnly drops all but the chosen tables from a database that no one else has open.
func keepOnly(ctx context.Context, path string, tables []string) error {
	err := sqlitefile.With(path, "_pragma=synchronous(off)", func(db *sql.DB) error { return dropOthers(ctx, db, tables) })
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	db, err := sqlitefile.Adopt(file)
	if err != nil {
		return err
	}
	// A VACUUM in place would renumber the rowids that a full-text index refers to.
	if err := errors.Join(db.Vacuum(ctx, path+".compact"), db.Close()); err != nil {
		return err
	}
	return os.Rename(path+".compact", path)
}

func dropOthers(ctx context.Context, db *sql.DB, tables []string) error {
	objects, err := listObjects(ctx, db)
	if err != nil {
		return err
	}
	var chosen []schemaObject
	for _, table := range tables {
		at := slices.IndexFunc(objects, func(o schemaObject) bool { return o.isTable(table) })
		if at < 0 {
			return fmt.Errorf("the backup holds no table %q", table)
		}
		chosen = append(chosen, objects[at])
	}
	for _, o := range objects {
		// Without its module, only their names tell which tables hold a virtual table's rows.
		needs := func(c schemaObject) bool {
			return c == o || c.opaque && o.kind == "table" && strings.HasPrefix(o.name, c.name+"_")
		}
		if slices.ContainsFunc(chosen, needs) {
			continue
		}
		if err := drop(ctx, db, o); err != nil {
			return fmt.Errorf("leaving out %s %q: %w", o.kind, o.name, err)
		}
	}
	return nil
}

func drop(ctx context.Context, db *sql.DB, o schemaObject) (err error) {
	if o.opaque {
		_, err = db.ExecContext(ctx, "PRAGMA writable_schema = ON; DELETE FROM sqlite_schema WHERE type = 'table' AND name = ?; PRAGMA writable_schema = RESET", o.name)
	} else {
		_, err = db.ExecContext(ctx, "DROP "+o.kind+" IF EXISTS "+quote(o.name))
	}
	return err
}

// listObjects leaves out the tables that SQLite knows to be its own or a virtual table's.
func listObjects(ctx context.Context, db *sql.DB) ([]schemaObject, error) {
	rows, err := db.QueryContext(ctx, `
		SELECT type, name, name IN (SELECT name FROM pragma_table_list WHERE type = 'virtual' AND ncol = 0) AND type = 'table'
		FROM sqlite_schema
		WHERE type IN ('trigger', 'view', 'table') AND substr(name, 1, 7) <> 'sqlite_'
		  AND name NOT IN (SELECT name FROM pragma_table_list WHERE type = 'shadow')
		ORDER BY type = 'table'`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var objects []schemaObject
	for rows.Next() {
		var o schemaObject
		if err := rows.Scan(&o.kind, &o.name, &o.opaque); err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, rows.Err()
}
