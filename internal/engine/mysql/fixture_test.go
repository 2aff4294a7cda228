package mysql

import (
	"bufio"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	must  = testenv.Must
	equal = enginetest.Equal[string]
)

const oneRow = "CREATE TABLE t (x TEXT); INSERT INTO t VALUES ('backed up');"

// onBoth runs a test on each kind of server.
func onBoth(t *testing.T, test func(*testing.T, testenv.MySQLServer)) {
	t.Run("mysql", func(t *testing.T) { test(t, testenv.MySQL(t)) })
	t.Run("mariadb", func(t *testing.T) { test(t, testenv.MariaDB(t)) })
}

func isMariaDB(db testenv.MySQLServer) bool { return filepath.Base(db.ClientProgram) == "mariadb" }

// sqlFor lets a test's SQL have ~ for a backtick, and $db for the database's name.
func sqlFor(database, sql string) string {
	return strings.NewReplacer("~", "`", "$db", database).Replace(sql)
}

// fixture is one database, on a host that has its server's programs.
type fixture struct {
	*enginetest.Host
	spec.MySQL
	db testenv.MySQLServer
	t  *testing.T
}

func newFixture(t *testing.T, db testenv.MySQLServer, sql string) *fixture {
	t.Helper()
	f := &fixture{enginetest.NewHost(t), db.Settings(testenv.UniqueName("prod")), db, t}
	db.NewDatabase(t, f.Database, sqlFor(f.Database, sql))
	f.Env.ToolDirs = []string{filepath.Dir(db.ClientProgram)}
	return f
}

func (f *fixture) source() engine.Engine {
	f.t.Helper()
	source, err := New(f.MySQL, f.Env)
	must(f.t, err)
	return source
}

func (f *fixture) query(database, sql string) string {
	f.t.Helper()
	return f.db.Query(f.t, database, sqlFor(f.Database, sql))
}

func (f *fixture) tryBackUp() error {
	_, err := f.TryBackUp(f.t.Context(), f.source())
	return err
}

func (f *fixture) connect() connection {
	f.t.Helper()
	c, err := f.source().(server).connect(f.t.Context())
	must(f.t, err)
	return c
}

// dumpTo writes the SQL that a backup would hold.
func (f *fixture) dumpTo(out io.Writer) error {
	f.t.Helper()
	ctx, c := f.t.Context(), f.connect()
	tables, err := c.tables(ctx)
	must(f.t, err)
	return c.dump(ctx, tool{path: f.db.DumperProgram}, tables, out)
}

// copy backs the database up, and returns the name that it was restored to.
func (f *fixture) copy(o spec.RestoreOptions) string {
	f.t.Helper()
	o.Into = testenv.UniqueName("scratch")
	must(f.t, f.Restore(f.source(), f.BackUp(f.source()), o))
	return o.Into
}

// holdLock keeps the table t locked until the test ends.
func (f *fixture) holdLock(database string) {
	f.t.Helper()
	holder := f.db.Client(database)
	stdin, err := holder.StdinPipe()
	must(f.t, err)
	stdout, err := holder.StdoutPipe()
	must(f.t, err)
	must(f.t, holder.Start())
	f.t.Cleanup(func() { must(f.t, errors.Join(stdin.Close(), holder.Wait())) })
	_, err = io.WriteString(stdin, "LOCK TABLES t WRITE; SELECT 'locked';\n")
	must(f.t, err)
	if !bufio.NewScanner(stdout).Scan() {
		f.t.Fatal("the table was not locked")
	}
}

// wantRefusal holds that a restore fails and leaves nothing.
func (f *fixture) wantRefusal(backup enginetest.Backup, o spec.RestoreOptions, parts ...string) {
	f.t.Helper()
	o.Into = testenv.UniqueName("scratch")
	enginetest.WantError(f.t, f.Restore(f.source(), backup, o), parts...)
	if f.Touched || f.db.Has(f.t, o.Into) {
		f.t.Errorf("the refused restore left its database; touched %v", f.Touched)
	}
}

// describe lists a database's definitions and its tables' checksums, without the ledgers.
func describe(t *testing.T, db testenv.MySQLServer, name string) string {
	t.Helper()
	sql := `SELECT @@collation_database;
		SELECT trigger_name, event_object_table, action_order, TRIM(action_statement), sql_mode, database_collation FROM information_schema.TRIGGERS WHERE trigger_schema = DATABASE() ORDER BY 1;
		SELECT routine_name, routine_definition, sql_mode, character_set_client FROM information_schema.ROUTINES WHERE routine_schema = DATABASE() ORDER BY 1;
		SELECT event_name, TRIM(event_definition), interval_value, status FROM information_schema.EVENTS WHERE event_schema = DATABASE() ORDER BY 1;`
	for line := range strings.Lines(db.Query(t, name, "SHOW FULL TABLES")) {
		switch table, kind, _ := strings.Cut(strings.TrimSpace(line), "\t"); {
		case kind == "VIEW" || kind == "SEQUENCE":
			sql += "SELECT * FROM " + quote(table) + ";"
		case !strings.HasSuffix(table, "_ledger"):
			sql += "SHOW CREATE TABLE " + quote(table) + "; CHECKSUM TABLE " + quote(table) + ";"
		}
	}
	return strings.NewReplacer(quote(name), "DB", name, "DB", " CHARACTER SET utf8mb4 COLLATE", " COLLATE").Replace(db.Query(t, name, sql))
}
