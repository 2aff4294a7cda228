package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

func quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// read opens a restored database, which no one writes, so that a statement can reach no other file and change none.
func read(ctx context.Context, path string, use func(*sql.Conn) error) error {
	return sqlitefile.With(path, "mode=ro&immutable=1", func(db *sql.DB) error {
		conn, err := db.Conn(ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer conn.Close()
		if _, err := sqlite.Limit(conn, sqlite3.SQLITE_LIMIT_ATTACHED, 0); err != nil { // VACUUM INTO attaches too
			return err
		}
		return use(conn)
	})
}

// CountRows leaves out virtual tables, whose modules and sources the runner may lack.
func (database) CountRows(ctx context.Context, path string) (map[string]int64, error) {
	counts := map[string]int64{}
	err := read(ctx, path, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, `SELECT name FROM pragma_table_list WHERE type IN ('table', 'shadow') AND substr(name, 1, 7) <> 'sqlite_'`)
		if err != nil {
			return err
		}
		defer rows.Close()
		for rows.Next() {
			var table string
			var count int64
			if err := rows.Scan(&table); err != nil {
				return err
			}
			// An index may need the application's own collation.
			if err := conn.QueryRowContext(ctx, "SELECT count(*) FROM "+quote(table)+" NOT INDEXED").Scan(&count); err != nil {
				return fmt.Errorf("counting the rows of %q: %w", table, err)
			}
			counts[table] = count
		}
		return rows.Err()
	})
	return counts, err
}

func (database) Query(ctx context.Context, path, statement string) (string, error) {
	var first sql.NullString
	err := read(ctx, path, func(conn *sql.Conn) error {
		rows, err := conn.QueryContext(ctx, statement)
		if err != nil {
			return err
		}
		defer rows.Close()
		columns, err := rows.Columns()
		if err != nil || !rows.Next() {
			return errors.Join(err, rows.Err())
		}
		into := []any{&first}
		for range columns[1:] {
			into = append(into, new(sql.RawBytes))
		}
		return rows.Scan(into...)
	})
	return first.String, err
}
