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
