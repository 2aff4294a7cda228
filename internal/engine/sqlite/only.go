package sqlite

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

type schemaObject struct{ kind, name string }

// keepOnly drops all but the chosen tables from a database that no one else has open.
func keepOnly(ctx context.Context, path string, tables []string) error {
	return sqlitefile.With(path, "_pragma=locking_mode(exclusive)&_pragma=synchronous(off)", func(db *sql.DB) error {
		objects, err := listObjects(ctx, db)
		if err != nil {
			return err
		}
		for _, table := range tables {
			chosen := func(o schemaObject) bool { return o.kind == "table" && strings.EqualFold(o.name, table) }
			if !slices.ContainsFunc(objects, chosen) {
				return fmt.Errorf("the backup holds no table %q", table)
			}
		}
		for _, o := range objects {
			if o.kind == "table" && slices.ContainsFunc(tables, func(t string) bool { return strings.EqualFold(t, o.name) }) {
				continue
			}
			if _, err := db.ExecContext(ctx, fmt.Sprintf(`DROP %s IF EXISTS "%s"`, o.kind, strings.ReplaceAll(o.name, `"`, `""`))); err != nil {
				return fmt.Errorf("leaving out %s %q: %w", o.kind, o.name, err)
			}
		}
		_, err = db.ExecContext(ctx, "VACUUM")
		return err
	})
}

// listObjects leaves out the tables that belong to SQLite or to a virtual table.
func listObjects(ctx context.Context, db *sql.DB) ([]schemaObject, error) {
	rows, err := db.QueryContext(ctx, `
		SELECT type, name FROM sqlite_schema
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
		if err := rows.Scan(&o.kind, &o.name); err != nil {
			return nil, err
		}
		objects = append(objects, o)
	}
	return objects, rows.Err()
}
