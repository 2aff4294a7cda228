package mysql

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// longTable has more than the pipes and sockets on its way can hold.
const longTable = `CREATE TABLE z (x TEXT); INSERT INTO z WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 500)
	SELECT REPEAT('z', 60000) FROM s; ANALYZE TABLE z;`

// interruption is a dump's destination, which calls then once it has been given a text.
type interruption struct {
	bytes.Buffer
	at   string
	then func()
}

func (i *interruption) Write(p []byte) (int, error) {
	if then := i.then; then != nil && bytes.Contains(p, []byte(i.at)) {
		i.then = nil
		then()
	}
	return i.Buffer.Write(p)
}

func TestTableIsLockedUntilItIsReadAndTheSnapshotOutlastsThat(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow+longTable+strings.ReplaceAll(longTable, " z", " zz")+"INSERT INTO zz SELECT * FROM z LIMIT 200; ANALYZE TABLE zz")
		dump := &interruption{at: "INSERT INTO `z`", then: func() {
			f.query(f.Database, "ALTER TABLE t ADD y INT; INSERT INTO zz VALUES ('too late')")
			_, err := db.TryQuery(f.Database, "SET lock_wait_timeout = 1; TRUNCATE zz")
			enginetest.WantError(t, err, "Lock wait timeout")
		}}
		must(t, f.dumpTo(dump))
		enginetest.Equal(t, "rows", strings.Count(dump.String(), "('zzz"), 1200)
		enginetest.Equal(t, "interrupted, without the late row", dump.then == nil && !strings.Contains(dump.String(), "too late"), true)
	})
}

func TestReadThatIsKilledHalfwayFails(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, longTable)
		for kill, cause := range map[string]string{"KILL QUERY ": "ERROR", "KILL CONNECTION ": "was lost during the dump"} {
			enginetest.WantError(t, f.dumpTo(&interruption{at: "INSERT INTO `z`", then: func() {
				f.query("", kill+f.query("", "SELECT MAX(id) FROM information_schema.PROCESSLIST WHERE db = '$db' AND info LIKE '%FROM ~z~'"))
			}}), "failed", cause)
		}
	})
}

// clientFunction gives a script the command sql.
func clientFunction(f *fixture) string {
	return fmt.Sprintf("sql() { '%s' --no-defaults --socket='%s' --user=root -Ne \"$1\" %s 3<&-; }\n", f.db.ClientProgram, f.db.Socket, f.Database)
}

func TestTablesThatChangeAsTheBackupBegins(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow+"CREATE TABLE gone (x INT)")
		// Each change comes once, between the dump of the triggers and the snapshot.
		for _, change := range []string{"ALTER TABLE t ADD y INT DEFAULT 1; UPDATE t SET y = 7", "DROP TABLE gone", "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.y = 0"} {
			f.StandIn(db.DumperProgram, clientFunction(f)+`"$real" "$@" || exit
				case "$*" in *--events*) [ -e changed ] || sql '`+change+`' > changed;; esac`)
			into := f.copy(spec.RestoreOptions{})
			equal(t, change, describe(t, db, into), describe(t, db, f.Database))
		}
		enginetest.Equal(t, "changed", strings.Contains(describe(t, db, f.Database), "NEW.y"), true)

		f.StandIn(db.DumperProgram, clientFunction(f)+`case "$*" in *--events*) sql "CREATE TABLE t$$ (x INT)";; esac; exec "$real" "$@"`)
		enginetest.WantError(t, f.tryBackUp(), "as the backup began")
	})
}

// The ALTER waits for the snapshot's lock, and the dumper must not queue behind it.
func TestAlterThatWaitsDoesNotHoldUpTheDefinitions(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, triggerAndProcedure+"CREATE VIEW v AS SELECT x FROM t")
		want := describe(t, db, f.Database)
		f.LockTimeout = "1s"
		f.StandIn(db.DumperProgram, clientFunction(f)+`case "$*" in *--routines*) (exec >/dev/null 2>&1; sql 'ALTER TABLE t ADD y INT') &
				until sql 'SHOW PROCESSLIST' | grep -q 'metadata lock.ALTER TABLE t'; do :; done; esac
			exec "$real" "$@"`)
		equal(t, "copy", describe(t, db, f.copy(spec.RestoreOptions{})), want)
	})
}
