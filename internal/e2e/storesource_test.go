package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// withStoreBackup returns a backup of the store, made after one of "app" and before another.
func (w *world) withStoreBackup() (m module, id string) {
	w.write("app/data.txt", "first")
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", "store", "source.tf"))
	must(w, err)
	m = w.declare(w.appHCL(), string(example), scheduleHCL("state", "state", "disk", "run_on_create = false"))
	m.settled()
	w.once().ok()
	w.agecask("token", "create", "--role", "admin").ok()
	id = w.backUp("state").ID
	w.backUp("app")
	return m, id
}

func (w *world) expectPaused() {
	w.Helper()
	for _, s := range decode[status.Report](w.agecask("status", "--json")).Schedules {
		equal(w, "the state of "+s.Name, s.State, status.Paused)
	}
}

func TestStoreComesBackOnTheWorstDay(t *testing.T) {
	t.Parallel()
	for kind, newAddress := range map[string]func(*world) string{
		"directory": func(w *world) string { return w.path("new-store") },
		"postgres":  func(w *world) string { return testenv.Postgres(w, 18).StoreAddress() },
		"s3":        func(w *world) string { return testenv.MinIO(w).StoreAddress(w) },
	} {
		t.Run(kind, func(t *testing.T) {
			w := inTerraform(t)
			w.logIn()
			m, id := w.withStoreBackup()
			w.remove("store")
			restore := func(into string) *process {
				return w.agecask("restore", id, "--from", "disk", "--signer", "runner.key.pub", "--identity", "offline.identity", "--into", into, "--yes")
			}
			restore("postgres://admin:hunter2@127.0.0.1/db").exits(2, "password").without("hunter2")
			restore("app").fails("is not empty", "was not touched")
			address := newAddress(w)
			restore(address).ok("every schedule and drill is paused")
			restore(address).fails("is not empty", "was not touched")

			w.env = append(w.env, "AGECASK_STORE="+address)
			w.expectPaused()
			w.agecask("token", "list").ok("expired")
			w.once().ok()
			equal(w, "proven backups", len(w.artifacts()), 1)
			w.agecask("audit", "verify").fails("the trail has no record of it")

			w.agecask("adopt", "disk", "--key", "runner.key", "--signer", "runner.key.pub").ok()
			w.agecask("audit", "verify").ok()
			m.apply().ok("0 added, 2 changed")
			w.backUp("state")
			equal(w, "proven backups in the end", len(w.artifacts()), 4)
			w.agecask("audit", "verify").ok()
		})
	}
}

func TestRunnerRestoresAStoreOnlyIntoANewDirectory(t *testing.T) {
	w := inTerraform(t)
	_, id := w.withStoreBackup()
	w.daemon()
	must(w, os.Mkdir(w.path("empty"), 0o777))
	for into, refusal := range map[string]string{"store": "exists already", "empty": "exists already", "store/inner": "lies inside", "disk/inner": "lies inside"} {
		w.agecask("restore", id, "--into", w.path(into), "--yes").fails(refusal, "was not touched")
	}
	w.module("elsewhere", restoreHCL("it", "INC-0", set("source", "state"), set("target", "state"), set("into", "s3://bucket/store"))).tf("plan").fails("into a new directory")
	w.module("restore", restoreHCL("it", "INC-1", set("source", "state"), set("target", "state"), set("into", w.path("copy")))).apply().ok()

	w.env = append(w.env, "AGECASK_STORE="+w.path("copy"))
	w.expectPaused()
	equal(w, "a run is shown as running", strings.Contains(w.agecask("runs", "--json").line(), `"running"`), false)
}
