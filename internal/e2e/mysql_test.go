package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func mysqlHCL(name string, m spec.MySQL) string {
	return sourceHCL(name, fmt.Sprintf("mysql {\n host = %q\n port = %d\n database = %q\n user = %q\n password { env = %q }\n}", m.Host, *m.Port, m.Database, m.User, m.Password.Env))
}

// withMySQL gives the world's processes the server's programs and password.
func (w *world) withMySQL(server testenv.MySQLServer) {
	w.prependPath(filepath.Dir(server.ClientProgram))
	w.env = append(w.env, "MYSQL_PWD="+testenv.Password)
}

func TestMySQLComesBackThroughAReviewAndWithoutAStore(t *testing.T) {
	w, server := inTerraform(t), testenv.MySQL(t)
	server.NewDatabase(w, "prod", `CREATE TABLE orders (item TEXT); CREATE TABLE log (item TEXT); CREATE TABLE legacy (x INT) ENGINE = MyISAM;
		INSERT INTO orders VALUES ('`+marker+` 🫖');
		CREATE TRIGGER logged AFTER INSERT ON orders FOR EACH ROW INSERT INTO prod.log VALUES (NEW.item);
		CREATE EVENT sweep ON SCHEDULE EVERY 1 DAY STARTS NOW() + INTERVAL 1 DAY DO DELETE FROM prod.orders`)
	w.withMySQL(server)
	w.declare(w.directoryHCL("disk"), mysqlHCL("prod", server.Settings("prod")), scheduleHCL("prod", "prod", "disk")).settled()
	w.once().ok()

	w.daemon()
	restore := w.module("restore", restoreHCL("it", "INC-1", set("source", "prod"), set("target", "prod"), set("into", "q3 report")))
	restore.tf("plan", "-out=plan").ok("1 to add", "Events are restored disabled", "consistency of non-transactional tables")
	restore.tf("apply", "plan").ok()
	restore.settled()

	args := []string{"restore", w.latest().ID, "--from=disk", "--signer=runner.key.pub", "--identity=ops.identity", "--yes",
		fmt.Sprintf("--into=mysql://admin@127.0.0.1:%d/rescued", server.Port)}
	w.agecask(args...).ok("restored disabled", "sweep")
	w.agecask(args...).fails("exists already")
	for _, name := range []string{"q3 report", "rescued"} {
		equal(w, name, server.Query(w, name, "SELECT item FROM orders; INSERT INTO orders VALUES ('new'); SELECT item FROM log"), marker+" 🫖\nnew")
	}
	equal(w, "rows in the original's log", server.Query(w, "prod", "SELECT COUNT(*) FROM log"), "0")
	requireNoMarkers(w, "the output", []byte(w.printed.String()))
}

func BenchmarkMySQL(b *testing.B) {
	w, server := newWorld(b, "terraform"), testenv.MySQL(b)
	server.NewDatabase(b, "shop", `SET cte_max_recursion_depth = 2000, sql_log_bin = 0; CREATE TABLE orders (id INT PRIMARY KEY) AS
		WITH RECURSIVE s (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM s WHERE i < 1413), numbers (n) AS (SELECT a.i * 1414 + b.i FROM s a, s b)
		SELECT n AS id, LEFT(SHA2(n, 256), 32) AS token, CONCAT('customer ', n % 50000) AS customer, TIMESTAMP '2027-01-01 00:00:00' + INTERVAL n SECOND AS placed,
			CAST(RAND(1) * 1e4 AS DECIMAL(9, 2)) AS total, CAST(REPEAT(CONCAT('deliver to door ', n % 97, '; '), 1 + n % 5) AS CHAR(120)) AS note FROM numbers ORDER BY n`)
	w.withMySQL(server)
	w.declare(w.directoryHCL("disk"), mysqlHCL("shop", server.Settings("shop")), scheduleHCL("shop", "shop", "disk", "paused = true"))
	b.Run("Backup", func(b *testing.B) {
		race(b, w, 5, w.backupContestant("shop"), w.script("bare-dump",
			fmt.Sprintf("mysqldump --no-defaults -h 127.0.0.1 -P %d -u admin --single-transaction --routines --events --set-gtid-purged=OFF shop >/dev/null", server.Port)))
		b.Logf("the dump has %d MB", w.latest().DataSize/1e6)
	})
}
