package sqlite_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/engine/sqlite"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var (
	query = enginetest.SQLite
	shell = enginetest.Shell
	equal = enginetest.Equal[string]
)

const oneRow = "CREATE TABLE t (x); INSERT INTO t VALUES ('backed up')"

type fixture struct {
	*enginetest.Host
	source    engine.Querier
	dir, live string
}

func newFixture(t *testing.T, name string) fixture {
	f := fixture{Host: enginetest.NewHost(t), dir: t.TempDir()}
	f.live = filepath.Join(f.dir, name)
	f.source = sqlite.New(spec.SQLite{Path: f.live}, f.Env)
	return f
}

// copy backs the database up, and returns the path that it was restored to.
func (f fixture) copy(t *testing.T, only ...string) string {
	t.Helper()
	into := filepath.Join(t.TempDir(), "new", filepath.Base(f.live))
	testenv.Must(t, f.Restore(f.source, f.BackUp(f.source), spec.RestoreOptions{Into: into, Only: only}))
	equal(t, "files beside the restore", shell(t, filepath.Dir(into), "ls -A"), filepath.Base(into))
	return into
}

func TestDatabaseComesBackWithItsSettings(t *testing.T) {
	const state = "PRAGMA journal_mode; PRAGMA user_version; PRAGMA application_id; PRAGMA page_size; SELECT rowid, x FROM t"
	for _, mode := range []string{"delete", "wal"} {
		for _, name := range []string{"app.db", "a b?mode=memory#c%41.db"} {
			t.Run(mode+" "+name, func(t *testing.T) {
				f := newFixture(t, name)
				query(t, f.live, "PRAGMA page_size = 8192; PRAGMA journal_mode = "+mode+`; PRAGMA user_version = 7; PRAGMA application_id = 9;
					CREATE TABLE t (x); INSERT INTO t VALUES (1), (2), (3); DELETE FROM t WHERE x = 1`)
				testenv.Must(t, os.Chmod(f.live, 0o640))
				before := shell(t, f.dir, "ls -A; cksum *")
				into := f.copy(t, "t")
				equal(t, "the source's directory", shell(t, f.dir, "ls -A; cksum *"), before)
				for _, restored := range []string{into, f.copy(t)} {
					equal(t, "state", query(t, restored, state), query(t, f.live, state))
					equal(t, "mode", shell(t, filepath.Dir(restored), "ls -l * | cut -c1-10"), "-rw-r-----")
				}
			})
		}
	}
}

func TestEmptyFileIsAnEmptyDatabase(t *testing.T) {
	f := newFixture(t, "app.db")
	testenv.Must(t, os.WriteFile(f.live, nil, 0o600))
	equal(t, "schema", query(t, f.copy(t), "SELECT count(*) FROM sqlite_schema"), "0")
}

func TestCommitsInTheLogAreBackedUpThroughALink(t *testing.T) {
	f := newFixture(t, "link.db")
	target := filepath.Join(t.TempDir(), "app.db")
	testenv.Must(t, os.Symlink(target, f.live))
	enginetest.OpenSQLite(t, target, "PRAGMA journal_mode = wal; "+oneRow+"; BEGIN; INSERT INTO t VALUES ('uncommitted')")
	equal(t, "rows", query(t, f.copy(t), "SELECT x FROM t"), "backed up")
}

// Only the sqlite3 program has the collation "uint".
func TestApplicationsOwnCollationIsNotNeeded(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, "CREATE TABLE other (x); CREATE TABLE t (x TEXT COLLATE uint UNIQUE); INSERT INTO t VALUES ('a10'), ('a9')")
	for _, restored := range []string{f.copy(t), f.copy(t, "t")} {
		equal(t, "rows", query(t, restored, "PRAGMA integrity_check; SELECT x FROM t ORDER BY x"), "ok\na9\na10")
	}
}

func TestWhatIsNoDatabaseFailsAndCreatesNothing(t *testing.T) {
	for name, c := range map[string]struct{ setup, want string }{
		"directory":   {"mkdir app.db", "not a file"},
		"text":        {"seq 100 > app.db", "not a SQLite database"},
		"header only": {`printf 'SQLite format 3\0' > app.db; seq 2000 >> app.db`, "not a sound SQLite database"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app.db")
			before := shell(t, f.dir, c.setup+"; ls -A")
			_, err := f.TryBackUp(t.Context(), f.source)
			enginetest.WantError(t, err, f.live, c.want)
			equal(t, "files", shell(t, f.dir, "ls -A"), before)
		})
	}
}

func TestStaleLogIsRefused(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, oneRow)
	backup := f.BackUp(f.source)
	for _, taken := range []string{"new.db-wal", "new.db-shm", "new.db-journal"} {
		dir := t.TempDir()
		shell(t, dir, "echo old > "+taken)
		o := spec.RestoreOptions{Into: filepath.Join(dir, "new.db")}
		for _, err := range []error{f.source.CheckTarget(t.Context(), o, backup.Sidecar), f.Load(f.source, backup, o)} {
			if !errors.Is(err, engine.ErrExists) || f.Touched {
				t.Errorf("with %s: got %v, touched %v", taken, err, f.Touched)
			}
		}
		equal(t, "files", shell(t, dir, "ls -A; cat *"), taken+"\nold")
	}
}

func TestSwapKeepsTheOldDatabaseWithItsLog(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, "PRAGMA journal_mode = wal; "+oneRow)
	backup := f.BackUp(f.source)
	enginetest.OpenSQLite(t, f.live, "UPDATE t SET x = 'only in the log'").Crash()
	shell(t, f.dir, "touch app.db-journal")
	kept := filepath.Join(f.dir, "old.db")
	testenv.Must(t, f.Restore(f.source, backup, spec.RestoreOptions{Into: kept, Swap: true}))
	equal(t, "files", shell(t, f.dir, "ls -A | xargs"), "app.db old.db old.db-journal old.db-shm old.db-wal")
	equal(t, "live", query(t, f.live, "SELECT x FROM t"), "backed up")
	equal(t, "kept", query(t, kept, "SELECT x FROM t"), "only in the log")
	f.WantNote("kept as", kept)
}

func TestSwapForALostDatabaseMovesItsLogAway(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, oneRow)
	backup := f.BackUp(f.source)
	shell(t, f.dir, "mv app.db app.db-wal")
	testenv.Must(t, f.Restore(f.source, backup, spec.RestoreOptions{Into: filepath.Join(f.dir, "old.db"), Swap: true}))
	equal(t, "files", shell(t, f.dir, "ls -A | xargs"), "app.db old.db-wal")
	equal(t, "live", query(t, f.live, "SELECT x FROM t"), "backed up")
}

func TestOnlyKeepsTheChosenTablesWorking(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, `
		CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, name); INSERT INTO users VALUES (5, 'left-out-marker');
		CREATE TABLE "my ""orders" (id INTEGER PRIMARY KEY AUTOINCREMENT, user REFERENCES users ON DELETE CASCADE);
		CREATE INDEX by_user ON "my ""orders" (user); INSERT INTO "my ""orders" VALUES (1, 5), (8, 5); DELETE FROM "my ""orders" WHERE id = 8;
		CREATE VIEW names AS SELECT name FROM users;
		CREATE TRIGGER touch AFTER INSERT ON "my ""orders" BEGIN UPDATE users SET name = ''; END;
		CREATE TABLE posts (body); INSERT INTO posts (rowid, body) VALUES (40, 'apple'), (70, 'pear');
		CREATE VIRTUAL TABLE search USING fts5 (body, content = posts); INSERT INTO search (search) VALUES ('rebuild');
		CREATE VIRTUAL TABLE old USING fts4 (body); INSERT INTO old VALUES ('plum')`)
	for name, c := range map[string]struct {
		only       []string
		sql, wants string
	}{
		"table with its index and counter": {
			[]string{`MY "orders`},
			`INSERT INTO "my ""orders" (user) VALUES (6); SELECT * FROM "my ""orders"; SELECT name FROM sqlite_schema ORDER BY 1`,
			"1|5\n9|6\nby_user\nmy \"orders\nsqlite_sequence",
		},
		"full-text index over rowids":   {[]string{"posts", "search"}, "SELECT body FROM search WHERE search MATCH 'pear'", "pear"},
		"module that the runner lacks":  {[]string{"old"}, "SELECT body FROM old WHERE old MATCH 'plum'", "plum"},
		"virtual tables leave no trace": {[]string{"posts"}, "SELECT name FROM sqlite_schema ORDER BY 1", "posts"},
	} {
		t.Run(name, func(t *testing.T) {
			restored := f.copy(t, c.only...)
			equal(t, "traces of other tables", shell(t, filepath.Dir(restored), "grep -c left-out-marker app.db || true"), "0")
			equal(t, "result", query(t, restored, "PRAGMA integrity_check; "+c.sql), "ok\n"+c.wants)
		})
	}
	t.Run("unknown table", func(t *testing.T) {
		err := f.Restore(f.source, f.BackUp(f.source), spec.RestoreOptions{Into: f.live + ".new", Only: []string{"posts", "names"}})
		enginetest.WantError(t, err, `no table "names"`)
		equal(t, "files", shell(t, f.dir, "ls -A"), "app.db")
	})
}
