package files_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const (
	inWAL     = "PRAGMA journal_mode = wal; "
	committed = "CREATE TABLE t AS SELECT 'committed' x, randomblob(300000) y; "
	// The small cache makes the open transaction spill to the disk.
	unfinished = "PRAGMA cache_size = 1; BEGIN; UPDATE t SET x = 'unfinished', y = randomblob(400000)"
	contents   = "PRAGMA integrity_check; SELECT x FROM t"
)

func TestDatabaseInTheTreeIsASnapshotAndTheTreeIsUnchanged(t *testing.T) {
	for name, c := range map[string]struct {
		sql   string
		crash bool
		after string
		has   string
	}{
		"open writer with a log":      {inWAL + committed + unfinished, false, "", "app.db app.db-shm app.db-wal"},
		"writer in exclusive mode":    {"PRAGMA locking_mode = exclusive; " + inWAL + committed, false, "", "app.db app.db-wal"},
		"closed cleanly":              {inWAL + committed + "\n.open :memory:\nSELECT 1", true, "", "app.db"},
		"crashed with a log":          {inWAL + committed + unfinished, true, "", "app.db app.db-shm app.db-wal"},
		"crashed, shared memory gone": {inWAL + committed + unfinished, true, "rm app.db-shm", "app.db app.db-wal"},
		"hot journal":                 {committed + unfinished, true, "", "app.db app.db-journal"},
		"open writer with a journal":  {committed + "BEGIN; UPDATE t SET x = 'unfinished'", false, "", "app.db app.db-journal"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "true")
			if app := enginetest.OpenSQLite(t, f.in("app.db"), c.sql); c.crash {
				app.Crash()
			}
			shell(t, f.Path, c.after)
			equal(t, "names before", names(t, f.Path), c.has)
			before := describe(t, f.Path)
			restored := f.copy(t)
			equal(t, "the source", describe(t, f.Path), before)
			equal(t, "restored names", names(t, restored), "app.db")
			equal(t, "contents", enginetest.SQLite(t, filepath.Join(restored, "app.db"), contents), "ok\ncommitted")
			f.WantNote(f.in("app.db"), "consistent snapshot")
		})
	}
}

func TestDatabaseInAReadOnlyTreeIsRead(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, "true")
	enginetest.OpenSQLite(t, f.in("open.db"), inWAL+committed)
	enginetest.SQLite(t, f.in("closed.db"), inWAL+committed)
	shell(t, f.Path, "chmod -R a-w .")
	restored := f.copy(t)
	shell(t, restored, "chmod -R u+w .")
	for _, name := range []string{"open.db", "closed.db"} {
		equal(t, name, enginetest.SQLite(t, filepath.Join(restored, name), contents), "ok\ncommitted")
	}
}

func TestBusyDatabaseIsConsistent(t *testing.T) {
	const transfer = "BEGIN IMMEDIATE; UPDATE a SET n = n + 1; UPDATE b SET n = n - 1; COMMIT;"
	for name, c := range map[string]struct{ mode, between string }{
		"journal":                  {"delete", ".shell true"},
		"log":                      {"wal", ""},
		"a connection per request": {"wal", ".open app.db\n.timeout 60000"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "true")
			t.Chdir(f.Path)
			enginetest.OpenSQLite(t, "app.db", "PRAGMA journal_mode = "+c.mode+`; PRAGMA synchronous = off;
				CREATE TABLE a AS SELECT 0 n; CREATE TABLE between_them AS SELECT randomblob(2000000); CREATE TABLE b AS SELECT 0 n`,
			).Repeat(transfer + "\n" + c.between)
			seen := map[string]bool{}
			testenv.Eventually(t, "four different snapshots", func() bool {
				restored := f.copy(t)
				equal(t, "names", names(t, restored), "app.db")
				db := filepath.Join(restored, "app.db")
				equal(t, "integrity and balance", enginetest.SQLite(t, db, "PRAGMA integrity_check; SELECT a.n + b.n FROM a, b"), "ok\n0")
				seen[enginetest.SQLite(t, db, "SELECT n FROM a")] = true
				return len(seen) == 4
			})
		})
	}
}

func TestIdleAndFalseDatabasesComeBackByteForByte(t *testing.T) {
	f := newFixture(t, `printf 'SQLite format 3\0' > broken; seq 2000 >> broken; touch broken-wal notes notes-wal travel-journal`)
	enginetest.SQLite(t, f.in("journal.db"), committed)
	enginetest.SQLite(t, f.in("wal?#%41.db"), inWAL+committed)
	shell(t, f.Path, "ln journal.db link.db; cp journal.db "+strings.Repeat("n", 255))
	equal(t, "the copy", describe(t, f.copy(t)), describe(t, f.Path))
	f.WantNote(f.in("broken"), "stored as it is")
}

func TestDatabaseAtAPathTooLongForSQLiteIsStored(t *testing.T) {
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 3)
	f := newFixture(t, "mkdir -p "+deep)
	enginetest.SQLite(t, f.in("app.db"), committed)
	shell(t, f.Path, "mv app.db "+deep)
	shell(t, f.copy(t), "mv "+deep+"app.db ..")
	equal(t, "contents", enginetest.SQLite(t, filepath.Join(f.dir, "app.db"), contents), "ok\ncommitted")
}

func TestLogBesideASecondHardLinkIsNotLost(t *testing.T) {
	f := newFixture(t, "true")
	enginetest.OpenSQLite(t, f.in("b.db"), inWAL+committed)
	shell(t, f.Path, "ln b.db a.db")
	equal(t, "contents", enginetest.SQLite(t, filepath.Join(f.copy(t), "b.db"), contents), "ok\ncommitted")
}

func TestLostStagingIsNotTakenForAVanishedDatabase(t *testing.T) {
	f := newFixture(t, "true")
	enginetest.SQLite(t, f.in("app.db"), committed)
	must(t, os.Remove(string(f.Env.Scratch)))
	_, err := f.TryBackUp(t.Context(), f.source())
	enginetest.WantError(t, err, f.in("app.db"))
}
