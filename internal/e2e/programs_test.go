package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const programsConfig = `
hook "log" {
  run = ["sh", "-c", "echo $AGECASK_HOOK $AGECASK_OUTCOME >> hooks.log"]
}
command "notes" {
  dump    = ["sh", "-c", "cat notes/live; if [ -e stall ]; then rm stall; exec sleep 600; fi"]
  restore = ["sh", "-c", "cat > \"notes/$AGECASK_INTO\""]
  list    = ["ls", "notes"]
}`

func TestCommandWithHooksSurvivesAKilledDaemon(t *testing.T) {
	w := inTerraform(t)
	w.write("host.hcl", programsConfig)
	w.write("notes/live", "precious")
	w.write("stall", "")
	w.declare(w.directoryHCL("disk"), sourceHCL("notes", "before = \"log\"\nafter = \"log\"\ncommand { name = \"notes\" }"), scheduleHCL("notes", "notes", "disk")).settled()

	killed := w.once("--config", "host.hcl")
	testenv.Eventually(w, "the dump", func() bool { return !w.exists("stall") })
	killed.signal(syscall.SIGKILL)
	equal(w, "the hooks before recovery", w.read("hooks.log"), "before\n")
	w.once("--config", "host.hcl").ok()
	equal(w, "the hooks", w.read("hooks.log"), "before\nafter interrupted\nbefore\nafter succeeded\n")

	w.await(w.agecask("daemon", "--key", "runner.key", "--identity", "ops.identity", "--config", "host.hcl"), "daemon started")
	w.module("restore", restoreHCL("it", "INC-1", set("source", "notes"), set("target", "notes"), set("into", "q3 copy"))).apply().ok(`The host's command \"notes\"`)
	equal(w, "the reviewed restore", w.read("notes/q3 copy"), "precious")
	id := w.latest().ID
	w.agecask("restore", id, "--jobs", "2", "--yes").fails("takes no jobs")

	from := []string{"restore", id, "--from", "disk", "--signer", "runner.key.pub", "--identity", "ops.identity", "--yes", "--into"}
	w.agecask(append(from, "notes/rescued")...).fails("--config", `no command "notes"`)
	w.agecask(append(from, "notes/live", "--config", "host.hcl")...).fails("exists already")
	w.agecask(append(from, "notes/../up", "--config", "host.hcl")...).exits(2, "not a name")
	w.agecask(append(from, "notes/rescued", "--config", "host.hcl")...).ok()
	equal(w, "the restore without a store", w.read("notes/rescued"), "precious")
}

func TestPostgresInAPodIsPinnedAndRestoresElsewhereWithJobs(t *testing.T) {
	w := inTerraform(t)
	pg := testenv.Postgres(t, 18)
	db, p := pg.NewDatabase(t, testenv.UniqueName("shop"), "CREATE TABLE t AS SELECT 'backed up' x; CREATE TABLE cache ()"), testenv.Kubernetes(t).NewPod(t, pg.Bin)
	w.prependPath(pg.Bin)
	w.declare(w.directoryHCL("disk"), postgresHCL("direct", db), scheduleHCL("shop", "shop", "disk"), strings.Replace(postgresHCL("shop", db), "postgres {", fmt.Sprintf(`postgres {
		include_roles = true
		exclude_tables = ["cache"]
		exclude_schemas = []
		lock_timeout = "1m"
		kubernetes {
			namespace = %q
			selector = %q
			kubeconfig = %q
		}`, p.Settings.Namespace, p.Settings.Selector, p.Settings.Kubeconfig), 1)).settled()
	w.once().ok()
	w.daemon()

	into := testenv.UniqueName("copy")
	review := []string{set("source", "shop"), set("into", into)}
	m := w.module("restore", restoreHCL("it", "INC-1", append(review, set("target", "shop"))...))
	m.tf("plan", "-out=plan").ok("in pod shop/" + p.Name + " uid ")
	p.Replace(t)
	m.tf("apply", "plan").fails("changed since the review", "not touched")

	w.module("restore", restoreHCL("it", "INC-2", append(review, set("target", "direct"), "jobs = 2")...)).apply().ok("jobs = 2", "not one transaction", "plaintext")
	equal(w, "the copy", pg.Query(t, into, "SELECT x, to_regclass('cache') FROM t"), "backed up|")

	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "kubernetes", "source.tf"))
	must(t, err)
	w.module("example", string(example)).tf("validate").ok()
}
