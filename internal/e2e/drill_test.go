package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func drillHCL(more ...string) string {
	return fmt.Sprintf("resource \"agecask_drill\" \"shop\" {\n name = \"shop\"\n schedule = \"shop\"\n target = \"shop\"\n every = \"7d\"\n%s\n}", strings.Join(more, "\n"))
}

func checkHCL(name, query string, more ...string) string {
	return fmt.Sprintf("check {\n name = %q\n query = %q\n%s\n}", name, query, strings.Join(more, "\n"))
}

// One test has all the drills on this server, so that any scratch there is its own.
func TestDrillsProveBackupsAndRemoveOnlyWhatTheyMade(t *testing.T) {
	w, server := inTerraform(t), testenv.Postgres(t, 18)
	w.prependPath(server.Bin)
	shop := server.NewDatabase(t, testenv.UniqueName("shop"), `
		CREATE FUNCTION allowed(n int) RETURNS bool LANGUAGE sql AS 'SELECT true';
		CREATE TABLE orders (n int CHECK (allowed(n))); INSERT INTO orders VALUES (1), (2), (3)`)
	bystander := testenv.UniqueName(spec.ScratchPrefix)
	server.NewDatabase(t, bystander, "SELECT 1")
	scratches := func() string {
		return server.Query(t, "postgres", fmt.Sprintf("SELECT datname FROM pg_database WHERE starts_with(datname, '%s') ORDER BY datname <> '%s'", spec.ScratchPrefix, bystander))
	}
	declare := func(checks ...string) module {
		return w.declare(w.directoryHCL("disk"), postgresHCL("shop", shop), scheduleHCL("shop", "shop", "disk"), drillHCL(checks...))
	}
	drill := func() *process { return w.once("--identity", "ops.identity") }

	declare(checkHCL("some", "SELECT count(*) FROM orders"), checkHCL("sum", "SELECT sum(n) FROM orders", `expect = "6"`)).settled()
	w.once().ok()
	equal(w, "restored before a drill", len(w.artifacts("--require", "restored")), 0)
	drill().ok("drill succeeded")
	good := w.latest("--require", "restored").ID
	run := decode[status.Report](w.agecask("status", "--json")).Drills[0].LastRun
	equal(w, "rows", decode[queue.Run](w.agecask("runs", run.ID, "--json")).Rows["public.orders"], 3)
	equal(w, "scratch after a success", scratches(), bystander)

	declare(checkHCL("writes", "DELETE FROM orders RETURNING 1"), checkHCL("none", "SELECT count(*) FROM orders WHERE n > 9"))
	w.agecask("drill", "shop").ok()
	drill().fails("read-only")
	w.agecask("status").fails(`check "writes" failed`, `check "none" failed: it answered "0"`)
	equal(w, "scratch after a failed check", scratches(), bystander)

	declare(checkHCL("slow", "SELECT pg_sleep(600)"))
	w.agecask("drill", "shop").ok()
	killed := w.daemon()
	testenv.Eventually(t, "the check", func() bool {
		return server.Query(t, "postgres", "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND starts_with(datname, '"+spec.ScratchPrefix+"')") != ""
	})
	killed.signal(syscall.SIGKILL)
	w.once().ok("drill interrupted")
	equal(w, "scratch after a crash", scratches(), bystander)

	// The server never checks old rows again, so this database dumps well and cannot be loaded.
	server.Query(t, shop.Database, "CREATE OR REPLACE FUNCTION allowed(n int) RETURNS bool LANGUAGE sql AS 'SELECT false'")
	declare("paused = true")
	bad := w.backUp("shop").ID
	w.agecask("verify", bad, "--identity", "ops.identity").ok("decrypts")
	w.agecask("drill", "shop").ok()
	drill().fails(bad+" does not restore", "violates check constraint")
	w.agecask("status").fails(`drill "shop"`, bad)
	equal(w, "the latest that is known to load", w.latest("--require", "restored").ID, good)
	equal(w, "scratch after a failed load", scratches(), bystander)
	equal(w, "drills on record", len(w.records("--type", "drill")), 4)
}

func TestDatabasesAreListedForTheSecondApply(t *testing.T) {
	inBoth(t, func(w *world) {
		server := testenv.Postgres(w, 18)
		w.prependPath(server.Bin)
		first, stem := server.NewDatabase(w, testenv.UniqueName("first"), "SELECT 1"), testenv.UniqueName("q3")
		report := server.NewDatabase(w, stem+" report", "SELECT 1").Database
		each := *first
		each.Database = "${each.key}"
		parts := []string{
			w.directoryHCL("disk"), postgresHCL("first", first), scheduleHCL("first", "first", "disk"),
			`data "agecask_databases" "all" { source = "first" }`,
			strings.Replace(postgresHCL("each", &each), "{", fmt.Sprintf("{\n for_each = toset([for name in data.agecask_databases.all.names : name if startswith(name, %q)])", stem), 1),
		}
		m := w.declare(parts...)
		m.settled()
		w.once().ok()
		uncovered := decode[status.Report](w.agecask("status", "--json")).Uncovered[0].Databases
		equal(w, "uncovered", slices.Contains(uncovered, report) && !slices.Contains(uncovered, first.Database), true)
		w.agecask("status").ok("no schedule covers", report)
		m.apply().ok(fmt.Sprintf("agecask_source.each[%q]: Creation complete", report))

		// A source that fails its probe is reported as that, and its database is still covered.
		locked := *first
		locked.Database, locked.Password = report, &spec.Secret{Env: "UNSET_VARIABLE"}
		w.declare(append(parts, postgresHCL("locked", &locked), scheduleHCL("locked", "locked", "disk", "run_on_create = false"))...)
		w.once().ok("probe failed")
		w.agecask("status").ok("UNSET_VARIABLE").without(report)

		// A server that cannot be reached must not read as an empty one.
		first.Password.Env = "UNSET_VARIABLE"
		parts[1] = postgresHCL("first", first)
		m = w.declare(parts...)
		w.once().ok("probe failed")
		m.settled()
	})
}
