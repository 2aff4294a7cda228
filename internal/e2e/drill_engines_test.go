package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const drillCommands = `
command "notes" {
  dump    = ["cat", "notes/live"]
  restore = ["sh", "-c", "tee notes.loaded > \"notes/$AGECASK_INTO\""]
  list    = ["ls", "notes"]
  remove  = ["sh", "-c", "rm -f \"notes/$AGECASK_INTO\""]
}
command "keeper" {
  dump    = ["cat", "notes/live"]
  restore = ["sh", "-c", "cat > \"notes/$AGECASK_INTO\""]
}`

func TestDrillsRunOnEachOtherEngineOrSayWhyNot(t *testing.T) {
	w, mysql, clickHouse := inTerraform(t), testenv.MySQL(t), testenv.ClickHouse(t)
	name := testenv.UniqueName("drilled")
	const rows = "INSERT INTO t VALUES (1), (2), (3)"
	mysql.NewDatabase(w, name, "CREATE TABLE t (n INT);"+rows)
	w.withMySQL(mysql)
	clickHouse.Run(w, "", "CREATE DATABASE "+name)
	clickHouse.Run(w, name, "CREATE TABLE t (n Int32) ENGINE = MergeTree ORDER BY n", rows)
	must(w, os.Mkdir(w.path("lite"), 0o700))
	w.run(testenv.Tool(w, "sqlite3"), "lite/live.db", "CREATE TABLE t (n);"+rows).ok()
	w.write("notes/live", "precious")
	w.write("host.hcl", drillCommands)

	parts, sum := []string{w.directoryHCL("disk")}, checkHCL("sum", "SELECT sum(n) FROM t", `expect = "6"`)
	for name, c := range map[string]struct{ source, check string }{
		"mysql":      {mysqlHCL("mysql", mysql.Settings(name)), sum},
		"clickhouse": {clickHouseHCL("clickhouse", *clickHouse.Source(w, name)), sum},
		"sqlite":     {sourceHCL("sqlite", fmt.Sprintf("sqlite { path = %q }", w.path("lite/live.db"))), sum},
		"command":    {sourceHCL("command", `command { name = "notes" }`), ""},
		"store":      {sourceHCL("store", "store {}"), ""},
		"keeper":     {sourceHCL("keeper", `command { name = "keeper" }`), ""},
		"asked":      {sourceHCL("asked", `command { name = "notes" }`), sum},
	} {
		parts = append(parts, c.source, scheduleHCL(name, name, "disk"), strings.ReplaceAll(drillHCL(c.check), `"shop"`, `"`+name+`"`))
	}
	w.declare(parts...)
	w.once("--config", "host.hcl").ok()
	w.once("--config", "host.hcl", "--identity", "ops.identity").fails()

	shown := w.agecask("status", "--json").fails()
	var report status.Report
	must(w, json.Unmarshal([]byte(shown.stdout.String()), &report))
	equal(w, "drills", len(report.Drills), 7)
	for _, d := range report.Drills {
		refusal := map[string]string{"keeper": "a command needs remove and list", "asked": "no tables to query"}[d.Name]
		if !strings.Contains(d.Problem, refusal) || refusal == "" && d.State != status.OK {
			w.Errorf("the drill %q is %s: %s", d.Name, d.State, d.Problem)
		}
		equal(w, d.Name+" is known to load", len(w.artifacts("--schedule", d.Name, "--require", "restored")) == 1, refusal == "")
		if strings.Contains("mysql clickhouse sqlite", d.Name) {
			equal(w, "rows in "+d.Name, fmt.Sprint(decode[queue.Run](w.agecask("runs", d.LastRun.ID, "--json")).Rows), "map[t:3]")
		}
	}
	equal(w, "what the command loaded", w.read("notes.loaded"), "precious")
	equal(w, "files", fmt.Sprint(w.glob("lite/*"), w.glob("notes/*"), w.glob("tmp/*/*/*")), fmt.Sprintf("[%s] [%s] []", w.path("lite/live.db"), w.path("notes/live")))
	databases := mysql.Query(w, "", "SHOW DATABASES") + clickHouse.Run(w, "", "SHOW DATABASES")
	equal(w, "a scratch is left", strings.Contains(databases, spec.ScratchPrefix), false)
}

func TestDrillHasItsResultWhileItsScratchCannotBeRemoved(t *testing.T) {
	w := inTerraform(t)
	w.write("notes/live", "precious")
	w.write("host.hcl", `
command "notes" {
  dump    = ["cat", "notes/live"]
  restore = ["sh", "-c", "cat > \"notes/$AGECASK_INTO\"; echo the server is gone >&2; exit 1"]
  list    = ["ls", "notes"]
  remove  = ["sh", "-c", "test -e back && rm \"notes/$AGECASK_INTO\""]
}`)
	w.declare(w.directoryHCL("disk"), sourceHCL("shop", `command { name = "notes" }`), scheduleHCL("shop", "shop", "disk"), drillHCL())
	w.once("--config", "host.hcl").ok()
	w.once("--config", "host.hcl", "--identity", "ops.identity").fails("the server is gone", "cannot remove")
	id := decode[[]queue.Run](w.agecask("runs", "--schedule", "shop", "--json"))[0].ID
	w.agecask("runs", id).ok("failed", "the server is gone", "cannot remove")

	w.write("back", "")
	w.once("--config", "host.hcl").ok()
	w.agecask("runs", id).ok("failed", "the server is gone").without("cannot remove")
	equal(w, "names on the target", len(w.glob("notes/*")), 1)
}
