package mysql

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// beginSnapshot undoes the server's settings that would change, cut short or end a long read.
const beginSnapshot = `
SET SESSION sql_mode = 0, time_zone = '+00:00', sql_big_selects = 1, sql_buffer_result = 0, net_write_timeout = 86400, wait_timeout = 86400;
SET SESSION character_set_results = binary, /*M! max_statement_time */ /*!80000 max_execution_time */ = 0;
SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;
START TRANSACTION WITH CONSISTENT SNAPSHOT;
`

// beforeRows has the target take whatever the source held.
const beforeRows = `
SET @mode = @@sql_mode, @zone = @@time_zone, @keys = @@foreign_key_checks, @unique = @@unique_checks;
SET NAMES utf8mb4, sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', time_zone = '+00:00', foreign_key_checks = 0, unique_checks = 0
  /*M! , check_constraint_checks = 0 */ /*M!101100 , system_versioning_insert_history = 1 */;
`

const afterRows = `
COMMIT;
SET time_zone = @zone, sql_mode = @mode, foreign_key_checks = @keys, unique_checks = @unique
  /*M! , check_constraint_checks = DEFAULT */ /*M!101100 , system_versioning_insert_history = DEFAULT */;

`

const lockHint = "SHOW PROCESSLIST shows the sessions, and lock_timeout sets the wait"

// brokenConnection includes what MariaDB's client calls an error of TLS.
var brokenConnection = regexp.MustCompile(`ERROR 20(06|13|26) `)

var errTablesChanged = errors.New("tables were created, altered or dropped as the backup began")

// dump writes the tables, views and routines, then the rows, then the triggers and events.
// The dumper gives the definitions only, as it would round each FLOAT to six digits.
func (c connection) dump(ctx context.Context, dumper tool, tables []*table, out io.Writer) error {
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := c.dumpSnapshot(ctx, dumper, tables, out)
		if !errors.Is(err, errTablesChanged) || attempt == attempts {
			return err
		}
		if tables, err = c.tables(ctx); err != nil {
			return err
		}
	}
}

// dumpSnapshot has written nothing if it fails with errTablesChanged.
func (c connection) dumpSnapshot(ctx context.Context, dumper tool, tables []*table, out io.Writer) error {
	// Not under the locks: in MySQL an ALTER that waits for them keeps the table's triggers from being read.
	last, err := c.runDumper(ctx, dumper, len(tables), "--no-create-info", "--triggers", "--events")
	if err != nil {
		return err
	}
	mark, defined := rand.Text(), make(pause)
	resume := sync.OnceFunc(func() { close(defined) })
	lock, read := snapshotStatements(tables, mark)
	// In binary the client prints faster, but would misspell the database's name as it connects.
	cmd := c.session(ctx, "", "--quick", "--unbuffered", "--default-character-set=binary")
	lock = "SET NAMES utf8mb4;\nUSE " + quote(c.Database) + ";" + lock
	cmd.Stdin = io.MultiReader(strings.NewReader(lock), defined, strings.NewReader(read))
	cmd.Vigil.OutputOnly = true
	var locked, finished bool
	err = cmd.Stream(func(stdout io.Reader) error {
		defer resume()
		w := rowWriter{in: bufio.NewReaderSize(stdout, statementSize), out: out, end: []byte(mark)}
		line, err := w.in.ReadString('\n')
		if locked = line == mark+"\n"; !locked {
			return unlessEnded(err, errNoRow)
		}
		first, err := c.definitions(ctx, dumper, tables)
		if err != nil {
			return err
		}
		resume()
		if first, err = w.restoreLabels(first, tables); err != nil {
			return unlessEnded(err, err)
		}
		if _, err := out.Write(append(first, beforeRows...)); err != nil {
			return err
		}
		for _, t := range tables {
			if err := w.copyTable(t); err != nil {
				return unlessEnded(err, fmt.Errorf("table %s: %w", t.name, err))
			}
		}
		finished = true
		return nil
	})
	switch failed := func(code string) bool {
		return err != nil && !locked && strings.Contains(err.Error(), "ERROR "+code+" ")
	}; {
	case failed("1205"):
		return fmt.Errorf("lock timeout: waited %s for a table that another session has locked; %s", c.LockLimit(), lockHint)
	case failed("1146"), failed("1213"), failed("1412"): // no such table, a deadlock, a newer definition
		return fmt.Errorf("%w: %w", errTablesChanged, err)
	case err != nil && locked && brokenConnection.MatchString(err.Error()):
		return fmt.Errorf("the connection to %s was lost during the dump: %w", c.Server(), err)
	case err != nil:
		return err
	case !finished:
		return fmt.Errorf("%s reported success but did not print all rows", c.flavor.client)
	}
	_, err = out.Write(append([]byte(afterRows), last...))
	return err
}

// unlessEnded leaves it to the client to say why its output ended.
func unlessEnded(readErr, err error) error {
	if readErr == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
		return nil
	}
	return err
}

// snapshotStatements keep each table's definition as it is from the start until its rows are read, and no
// longer: they lock the tables last to first, and a return to a savepoint frees those locked after it.
func snapshotStatements(tables []*table, mark string) (lock, read string) {
	var locks, reads strings.Builder
	locks.WriteString(beginSnapshot)
	// The tables that are not transactional share a savepoint, as Aria allows none after it.
	hasSavepoint := func(i int) bool { return tables[i].transactional || i+1 == len(tables) || tables[i+1].transactional }
	for i, t := range slices.Backward(tables) {
		if hasSavepoint(i) {
			fmt.Fprintf(&locks, "SAVEPOINT s%d;\n", i)
		}
		fmt.Fprintf(&locks, "SELECT 1 FROM %s LIMIT 0;\n", quote(t.name))
	}
	fmt.Fprintf(&locks, "SELECT '%s';\n", mark)
	for t, c := range withLostLabels(tables) {
		fmt.Fprintf(&reads, "%sSELECT '%s';\n", labelQueries(t, c), mark)
	}
	for i, t := range tables {
		fmt.Fprintf(&reads, "%s;\n", t.query())
		if hasSavepoint(i) {
			fmt.Fprintf(&reads, "ROLLBACK TO s%d;\n", i)
		}
		fmt.Fprintf(&reads, "SELECT '%s';\n", mark)
	}
	return locks.String(), reads.String()
}

// pause holds a session's input until it is closed. Its idle statements keep the
// connection alive, and let whatever feeds the client notice that it has ended.
type pause chan struct{}

func (p pause) Read(buffer []byte) (int, error) {
	select {
	case <-p:
		return 0, io.EOF
	case <-time.After(time.Second):
		return copy(buffer, "DO 0;\n"), nil
	}
}

// definitions is called while the tables are locked.
func (c connection) definitions(ctx context.Context, dumper tool, tables []*table) ([]byte, error) {
	now, err := c.tables(ctx)
	if err != nil {
		return nil, err
	}
	if !sameTables(tables, now) {
		return nil, errTablesChanged
	}
	sql, err := c.runDumper(ctx, dumper, len(tables), "--routines", "--skip-triggers")
	if err != nil {
		return nil, err
	}
	if defined := bytes.Count(sql, []byte("\nCREATE TABLE ")); defined < len(tables) {
		return nil, fmt.Errorf("%s defined only %d of %d tables; is the server's sql_select_limit set?", c.flavor.dumper, defined, len(tables))
	}
	sql, _, _ = bytes.CutLast(sql, []byte(closingComment))
	return sql, nil
}

func (c connection) runDumper(ctx context.Context, dumper tool, tables int, args ...string) ([]byte, error) {
	// The dumpers have no lock timeout, and may have to wait for a trigger, a view or a sequence.
	limit := c.LockLimit() + time.Minute + time.Duration(tables)*100*time.Millisecond
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("lock timeout: %s did not read the definitions within %s; %s", c.flavor.dumper, limit, lockHint))
	defer cancel()
	// Without --databases there is no USE, which would load the dump over its source.
	cmd := c.command(ctx, dumper.path, slices.Concat(c.flavor.dumpArgs, args, []string{
		"--no-data", "--skip-lock-tables", "--no-tablespaces", "--skip-add-drop-table", "--", c.Database,
	})...)
	output, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	if lastLine := output[bytes.LastIndexByte(bytes.TrimRight(output, "\n"), '\n')+1:]; !bytes.HasPrefix(lastLine, []byte(closingComment)) {
		return nil, fmt.Errorf("%s reported success but did not finish its dump", c.flavor.dumper)
	}
	if warnings := cmd.Complaints(); warnings != "" {
		c.env.Note("%s", warnings)
	}
	return output, nil
}
