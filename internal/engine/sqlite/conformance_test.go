package sqlite_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/engine/sqlite"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const rich = `
	CREATE TABLE a_ledger (n); CREATE TABLE between_them AS SELECT randomblob(2000000); CREATE TABLE z_ledger (n);
	CREATE TABLE "odd ""name😀" (id INTEGER PRIMARY KEY AUTOINCREMENT, "se lect" TEXT, data BLOB);
	INSERT INTO "odd ""name😀" VALUES (1, '😀''', x'00ff0d0a'), (9, NULL, NULL); DELETE FROM "odd ""name😀" WHERE id = 9;
	CREATE VIEW v AS SELECT "se lect" FROM "odd ""name😀";
	CREATE TRIGGER stamp AFTER INSERT ON t BEGIN INSERT INTO "odd ""name😀" (data) VALUES (new.x); END`

func TestConformance(t *testing.T) {
	sqlite3 := testenv.Tool(t, "sqlite3")
	for _, mode := range []string{"delete", "wal"} {
		t.Run(mode, func(t *testing.T) {
			enginetest.Conform(t, enginetest.Subject{
				NewName: enginetest.NewPath,
				Create:  func(t *testing.T, path string) { query(t, path, "PRAGMA journal_mode = "+mode+"; "+oneRow) },
				Open: func(path string, env engine.Env) (engine.Engine, error) {
					return sqlite.New(spec.SQLite{Path: path}, env), nil
				},
				Exists: enginetest.PathExists,
				Contents: func(t *testing.T, path string) string {
					return query(t, path, `PRAGMA integrity_check; SELECT sql FROM sqlite_schema ORDER BY name`) +
						query(t, path, ".sha3sum t") + query(t, path, ".sha3sum odd%") + query(t, path, ".sha3sum between_them") + query(t, path, ".sha3sum sqlite_sequence")
				},
				Enrich: func(t *testing.T, path string) { query(t, path, rich) },
				Write: func(path string) error {
					return exec.Command(sqlite3, "-bail", "-cmd", ".timeout 60000", path,
						"PRAGMA synchronous = off; BEGIN IMMEDIATE; INSERT INTO a_ledger VALUES (1); INSERT INTO z_ledger VALUES (1); COMMIT").Run()
				},
				Written: func(t *testing.T, path string) (first, last int) {
					_, err := fmt.Sscan(query(t, path, "SELECT count(*) FROM a_ledger; SELECT count(*) FROM z_ledger"), &first, &last)
					testenv.Must(t, err)
					return first, last
				},
			})
		})
	}
}

func TestQueryReachesNoOtherFile(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, oneRow)
	into := f.copy(t)
	for _, statement := range []string{"ATTACH '" + f.live + "' AS live", "VACUUM INTO '" + filepath.Join(f.dir, "leak.db") + "'"} {
		_, err := f.source.Query(t.Context(), into, statement)
		enginetest.WantError(t, err, "too many attached")
	}
	equal(t, "files", shell(t, f.dir, "ls -A"), "app.db")
}

func TestRowsAreCountedWithoutTheApplicationsCollationsAndModules(t *testing.T) {
	f := newFixture(t, "app.db")
	query(t, f.live, `CREATE TABLE "a""b" (x TEXT COLLATE uint UNIQUE, y); INSERT INTO "a""b" VALUES ('a10', 1), ('a9', 2);
		CREATE VIRTUAL TABLE old USING fts4 (body); INSERT INTO old VALUES ('plum')`)
	counts, err := f.source.CountRows(t.Context(), f.copy(t))
	testenv.Must(t, err)
	equal(t, "counts", fmt.Sprint(counts[`a"b`], counts["old_content"]), "2 1")
}
