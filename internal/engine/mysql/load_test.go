package mysql

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// selfNaming names its own database wherever it can, and has a table of that name too.
const selfNaming = `
CREATE DATABASE $db_other; CREATE TABLE $db_other.one AS SELECT 1 n;
CREATE TABLE $db (id INT PRIMARY KEY); INSERT INTO $db VALUES (1);
CREATE TABLE orders (id INT, owner INT, FOREIGN KEY (owner) REFERENCES $db.$db (id) ON DELETE CASCADE);
CREATE TABLE log (what TEXT); INSERT INTO log VALUES ('$db.log DEFINER=x ~$db~.~log~ /*!50013 DEFINER=~root~@~localhost~ */');
CREATE FUNCTION total() RETURNS INT READS SQL DATA RETURN (SELECT COUNT($db.orders.id) FROM $db.orders);
CREATE VIEW summary AS SELECT $db.total() total, (SELECT COUNT(*) FROM $db.orders) n, $db.id FROM $db.$db JOIN $db_other.one;
CREATE TRIGGER $db.logged AFTER INSERT ON $db.orders FOR EACH ROW INSERT INTO ~$db~ . log VALUES ('into $db.log');
CREATE TRIGGER commented AFTER UPDATE ON orders FOR EACH ROW DELETE FROM $db.log -- it's the last line
;
CREATE EVENT $db.sweep ON SCHEDULE EVERY 1 SECOND STARTS NOW() + INTERVAL 1 DAY DO INSERT INTO $db.log VALUES ('swept');
DELIMITER //
CREATE TRIGGER ended AFTER DELETE ON orders FOR EACH ROW DELETE FROM $db.log;//
CREATE PROCEDURE dynamic(q TEXT) BEGIN SET @q = CONCAT(q, ' FROM $db.', 'orders'); PREPARE s FROM @q; EXECUTE s; END//
SET sql_mode = 'ANSI_QUOTES'//
CREATE PROCEDURE work() BEGIN UPDATE "$db".$db, "$db".log SET what = CONCAT(what, $db.id) WHERE what LIKE 'into%';
	CALL $db.dynamic('INSERT INTO $db.log SELECT ''$db.example'''); END//
DELIMITER ;
/*M! CREATE SEQUENCE tickets NOCACHE */;
/*M! ALTER TABLE log ADD ticket INT DEFAULT NEXTVAL($db.tickets) INVISIBLE */;
ALTER DATABASE CHARACTER SET latin1;`

func TestCopyNeitherReadsNorWritesTheOriginal(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, selfNaming)
		backup, o := f.BackUp(f.source()), spec.RestoreOptions{Into: testenv.UniqueName(`it's \ a copy`)}
		f.query(f.Database, "ALTER DATABASE CHARACTER SET ascii")
		before, row := describe(t, db, f.Database), f.query(f.Database, "SELECT what FROM log")
		must(t, f.Restore(f.source(), backup, o))

		equal(t, "the copy", f.query(o.Into, "INSERT INTO orders VALUES (1, 1); CALL work(); SELECT * FROM summary; SELECT what FROM log"),
			sqlFor(f.Database, "1\t1\t1\n"+row+"\ninto $db.log1\n$db.example"))
		status, body, _ := strings.Cut(f.query(o.Into, "SELECT status, event_definition FROM information_schema.EVENTS WHERE event_schema = DATABASE()"), "\t")
		equal(t, "event", status, "DISABLED")
		enginetest.Equal(t, "the event names the original", strings.Contains(body, f.Database), false)
		f.WantNote("disabled", "sweep")
		f.WantNote("build SQL", "procedure dynamic")
		f.query(o.Into, "UPDATE orders SET id = 2; DELETE FROM orders")
		equal(t, "the original", describe(t, db, f.Database), before)

		equal(t, "the copy alone", f.query(o.Into, `DROP DATABASE $db; INSERT INTO orders VALUES (2, 1); CALL work();
			SELECT * FROM summary; DELETE FROM $db; SELECT COUNT(*) FROM orders; SELECT @@character_set_database`), "1\t1\t1\n0\nlatin1")
	})
}

func TestDefinerThatTheTargetLacks(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		owner := db.NewUser(t, "ALL ON *.*")
		f := newFixture(t, db, strings.ReplaceAll(oneRow+`CREATE $by VIEW v AS SELECT x FROM t; CREATE $by PROCEDURE p() SELECT x FROM t;
			CREATE $by TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 'DEFINER=x'`, "$by", "DEFINER = "+owner))
		const definer = "SELECT definer FROM information_schema.VIEWS WHERE table_schema = DATABASE()"
		equal(t, "kept", f.query(f.copy(spec.RestoreOptions{KeepOwners: true}), definer), owner+"@%")

		backup := f.BackUp(f.source())
		f.query("", "DROP USER "+owner)
		f.wantRefusal(backup, spec.RestoreOptions{KeepOwners: true}, owner, "does not exist")
		o := spec.RestoreOptions{Into: testenv.UniqueName("copy")}
		must(t, f.Restore(f.source(), backup, o))
		equal(t, "copy", f.query(o.Into, "CALL p(); INSERT INTO t VALUES (''); SELECT * FROM v;"+definer), "backed up\nbacked up\nDEFINER=x\nadmin@%")
	})
}

func TestRestoringUserNeedsGrantsOnTheNewNameOnly(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow+"CREATE VIEW v AS SELECT x FROM t; CREATE PROCEDURE p() SELECT 1")
		backup := f.BackUp(f.source())
		f.query(f.Database, "CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW SET NEW.x = ''")
		withTrigger := f.BackUp(f.source())
		f.User = db.NewUser(t, "SELECT ON *.*")
		f.wantRefusal(backup, spec.RestoreOptions{}, "GRANT INSERT, CREATE, ALTER, DROP ON")
		f.query("", "GRANT INSERT, CREATE, ALTER, DROP ON `scratch%`.* TO "+f.User)
		f.wantRefusal(backup, spec.RestoreOptions{}, "GRANT REFERENCES, CREATE VIEW, CREATE ROUTINE ON")
		f.query("", "GRANT REFERENCES, CREATE VIEW, CREATE ROUTINE ON `scratch%`.* TO "+f.User)
		must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: testenv.UniqueName("scratch")}))
		f.wantRefusal(backup, spec.RestoreOptions{KeepOwners: true}, "keeping the definer", "SUPER")
		if !isMariaDB(db) {
			f.wantRefusal(withTrigger, spec.RestoreOptions{}, "log_bin_trust_function_creators")
		}
	})
}

func TestArchiveThatBreaksOffTouchesNothing(t *testing.T) {
	f := newFixture(t, testenv.MariaDB(t), "CREATE TABLE t AS SELECT SHA2(seq, 512) FROM seq_1_to_20000")
	backup := f.BackUp(f.source())
	backup.Object = backup.Object[:len(backup.Object)*3/4]
	f.wantRefusal(backup, spec.RestoreOptions{})
}

func TestLoadThatFailsHalfwaySaysSoAndQuotesNoRow(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, "CREATE TABLE a (x INT); CREATE TABLE t (x CHAR(9) PRIMARY KEY); INSERT INTO t VALUES ('marker1'), ('marker2')")
		f.StandIn(db.ClientProgram, `case "$*" in *--quick*|*--version) exec "$real" "$@";; *) sed "s/^('marker2/oops &/" | "$real" "$@";; esac`)
		o := spec.RestoreOptions{Into: testenv.UniqueName("copy")}
		err := f.Restore(f.source(), f.BackUp(f.source()), o)
		enginetest.WantError(t, err, "stopped at table t", "SQL syntax")
		if strings.Contains(err.Error(), "marker") || !f.Touched || !db.Has(t, o.Into) {
			t.Errorf("got %v, touched %v", err, f.Touched)
		}
	})
	equal(t, "a key", withoutRows("Duplicate entry 'marker' for key 't.PRIMARY'"), "Duplicate entry …")
	equal(t, "a value", withoutRows("Incorrect string value: 'marker' for column 'x'"), "Incorrect string value: …")
}

func TestClientThatStopsEarlyIsNoSuccess(t *testing.T) {
	f := newFixture(t, testenv.MariaDB(t), oneRow)
	f.StandIn(f.db.ClientProgram, `case "$*" in *--unbuffered*--database*) cat >/dev/null;; *) exec "$real" "$@";; esac`)
	enginetest.WantError(t, f.Restore(f.source(), f.BackUp(f.source()), spec.RestoreOptions{Into: testenv.UniqueName("copy")}), "did not reach the end")
}

func TestRemoveEndsTheSessionsInThatDatabaseOnly(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow)
		into := f.copy(spec.RestoreOptions{})
		f.holdLock(into)
		f.holdLock(f.Database)
		must(t, f.source().(engine.Remover).Remove(t.Context(), into))
		enginetest.Equal(t, "exists", db.Has(t, into), false)
		equal(t, "sessions in the source", f.query("", "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = '$db' AND user = 'root'"), "1")
	})
}

func TestCommandsInTheManifestLoadTheDump(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, triggerAndProcedure)
		f.query(f.Database, "CREATE TABLE long_rows (f FLOAT, b LONGBLOB); INSERT INTO long_rows VALUES (1234567, X'0d0a27ff'), (1, REPEAT(X'000d0a27e0', 300000))")
		unpacked, want := t.TempDir(), describe(t, db, f.Database)
		dump, err := f.source().Prepare(t.Context())
		must(t, err)
		var sql bytes.Buffer
		must(t, f.dumpTo(&sql))
		must(t, os.MkdirAll(filepath.Join(unpacked, "data/dump"), 0o700))
		must(t, os.WriteFile(filepath.Join(unpacked, "data/dump/1"), sql.Bytes(), 0o600))
		f.query("", "DROP DATABASE $db")
		client := fmt.Sprintf(`%s() { '%s' --no-defaults --socket='%s' --user=root "$@"; }`, filepath.Base(db.ClientProgram), db.ClientProgram, db.Socket)
		enginetest.Shell(t, unpacked, client+"\n"+strings.ReplaceAll(strings.Join(dump.ByHand, "\n"), "ORIGINAL_NAME", f.Database))
		equal(t, "contents", describe(t, db, f.Database), want)
	})
}

func TestOnlyBringsWorkingTables(t *testing.T) {
	const state = `SHOW FULL TABLES WHERE Table_type <> 'SEQUENCE'; SELECT COUNT(*) FROM information_schema.REFERENTIAL_CONSTRAINTS WHERE constraint_schema = DATABASE();
		SELECT COUNT(*) FROM information_schema.ROUTINES WHERE routine_schema = DATABASE();`
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, selfNaming+"INSERT INTO orders VALUES (7, 1)")
		into := f.copy(spec.RestoreOptions{Only: []string{"orders", "log"}})
		equal(t, "without the parent", f.query(into, state+"INSERT INTO orders VALUES (8, 5); INSERT INTO log VALUES (''); SELECT id FROM orders; SELECT COUNT(*) FROM log"),
			"log\tBASE TABLE\norders\tBASE TABLE\n0\n0\n7\n8\n3")
		into = f.copy(spec.RestoreOptions{Only: []string{"orders", f.Database}})
		equal(t, "with the parent", f.query(into, state), "orders\tBASE TABLE\n"+f.Database+"\tBASE TABLE\n1\n0")
		f.wantRefusal(f.BackUp(f.source()), spec.RestoreOptions{Only: []string{"orders", "summary"}}, `no table "summary"`)
	})
}
