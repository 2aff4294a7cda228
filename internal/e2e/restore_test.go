package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func (w *world) requireStarts(want int) {
	w.Helper()
	equal(w, "restores that started", len(w.records("--type=restore.started")), want)
}

func (w *world) awaitPending() {
	w.Helper()
	testenv.Eventually(w, "the request", func() bool { return len(w.glob("store/default/client/restore/*.json")) > 0 })
}

func TestASavedPlanRestoresWhatItShowedOrNothing(t *testing.T) {
	inBoth(t, func(w *world) {
		w.withApp()
		w.daemon()

		m := w.restoreApp("late", set("valid_for", "4s"))
		m.tf("plan", "-out=plan").ok()
		expiry := time.Now().Add(4 * time.Second)
		testenv.Eventually(w, "the expiry", func() bool { return time.Now().After(expiry) })
		m.tf("apply", "plan").fails("the review expired", "not touched")

		w.restoreApp("moved").tf("plan", "-out=plan").ok()
		w.declare(strings.Replace(w.appHCL(), "files {", "files {\n exclude = [\"cache\"]", 1))
		m.tf("apply", "plan").fails(`the target "app" has changed`)

		w.env = append(w.env, "AGECASK_ACTOR=reviewer")
		w.restoreApp("actor").tf("plan", "-out=plan").ok(`actor = "reviewer"`)
		w.env = append(w.env, "AGECASK_ACTOR=other")
		m.tf("apply", "plan").fails(`made by "reviewer"`)
		w.requireStarts(0)

		w.restoreApp("pinned").tf("plan", "-out=plan").ok()
		w.write("app/data.txt", "second")
		w.agecask("backup", "app", "--wait").ok()
		m.tf("apply", "plan").ok()
		equal(w, "restored", w.read("restored/data.txt"), "first")
	})
}

func TestTheRunnerRefusesATargetThatIsAnotherPlaceNow(t *testing.T) {
	w := inTerraform(t)
	w.withApp()
	w.daemon()
	m := w.restoreApp("first", "swap = true")
	m.tf("plan", "-out=plan").ok()
	w.write("elsewhere/precious.txt", "keep")
	w.remove("app")
	must(t, os.Symlink("elsewhere", w.path("app")))
	m.tf("apply", "plan").fails("has changed since the review", "not touched")
	equal(w, "the other place", w.read("elsewhere/precious.txt"), "keep")
	w.restoreApp("second").tf("plan").ok(`target_fingerprint = "path ` + w.path("elsewhere"))
}

func TestARestoreRunsAtMostOnce(t *testing.T) {
	inBoth(t, func(w *world) {
		id := w.withApp()
		w.daemon()
		m := w.restoreApp("INC-1")
		m.apply().ok()
		w.write("restored/data.txt", "edited since")

		m.tf("taint", "agecask_restore.it").ok()
		m.apply().ok("Nothing new will be restored")
		m.apply("-replace=agecask_restore.it").ok()
		w.remove("restore/terraform.tfstate")
		m.apply().ok("Nothing new will be restored")

		w.agecask("backup", "app", "--wait").ok()
		w.agecask("delete", id, "--yes").ok()
		m.settled("Nothing new will be restored", "use a new request_id")
		w.remove("restore/terraform.tfstate")
		w.restoreApp("INC-1", set("artifact", id)).apply().ok(id)
		w.remove("restore/terraform.tfstate")
		m.tf("import", "agecask_restore.it", "INC-1").ok()
		m.settled()
		w.module("restore").apply().ok("0 added, 0 changed, 1 destroyed")
		w.restoreApp("INC-1", set("artifact", id)).apply().ok("Nothing new will be restored")
		m.tf("destroy", "-auto-approve").ok()
		w.restoreApp("INC-2", set("artifact", id)).tf("destroy", "-auto-approve").ok()
		w.requireStarts(1)
		equal(w, "the data", w.read("restored/data.txt"), "edited since")

		w.restoreApp("INC-2").apply().fails("exists already", "The target was not touched", "use a new request_id")
		w.remove("restored")
		m.apply().fails("exists already")
		w.requireStarts(2)
		w.restoreApp("INC-3").apply().ok()
		w.restoreApp("INC-4").tf("plan").ok("must be replaced", "Backup "+w.latest().ID, "Into "+w.path("restored"))
	})
}

func TestRacingAppliesRestoreOnce(t *testing.T) {
	inBoth(t, func(w *world) {
		w.withApp()
		w.daemon()
		w.daemon()
		w.restoreApp("INC-1")
		var modules []module
		for i := range 3 {
			modules = append(modules, module{w, fmt.Sprint("racer-", i)})
			w.write(modules[i].name+"/main.tf", w.read("restore/main.tf"))
			modules[i].tf("plan", "-out=plan").ok()
		}
		var racers []*process
		for _, m := range modules {
			racers = append(racers, m.tf("apply", "plan"))
		}
		winners := 0
		for _, racer := range racers {
			if racer.wait() == nil {
				winners++
			} else {
				racer.fails("this one starts nothing")
			}
		}
		equal(w, "applies that succeeded", winners, 1)
		w.requireStarts(1)
	})
}

func TestAReviewServesOneRequestAndMustBeSeen(t *testing.T) {
	w := inTerraform(t)
	w.withApp()
	w.daemon()
	review := []string{set("source", "app"), set("target", "app")}
	w.module("twice", restoreHCL("it", "first", review...), "resource \"agecask_restore\" \"again\" {\n request_id = \"second\"\n review = data.agecask_restore_review.it.token\n}").
		apply().fails("a review serves one request")
	w.module("deferred", `resource "terraform_data" "later" {}`, restoreHCL("it", "third", append(review, "depends_on = [terraform_data.later]")...)).
		apply().fails("the review is not known when planning")
	w.module("both", restoreHCL("it", "fourth", append(review, "swap = true", `only = ["data.txt"]`)...)).tf("plan").fails("cannot go with only")
	w.requireStarts(1)
	equal(w, "generated names", len(w.glob("app.restored-*")), 1)
}

func TestAnApplyThatStopsWaitingRejoinsItsRestore(t *testing.T) {
	inBoth(t, func(w *world) {
		w.withApp()
		w.agecask("keygen", "identity", "wrong.identity").ok()
		m := w.restoreApp("INC-1")
		interrupted := m.apply()
		w.awaitPending()
		interrupted.signal(syscall.SIGINT)
		interrupted.fails("No running process of runner", "Apply again to rejoin")

		w.write("restore/main.tf", strings.Replace(w.read("restore/main.tf"), "request_id =", "timeouts { create = \"1s\" }\n request_id =", 1))
		m.apply().fails("stopped waiting", "it was pending")
		w.once("--identity=wrong.identity").fails("no --identity that can decrypt")
		w.once("--identity=offline.identity").ok("restore succeeded")
		m.apply().ok()
		w.requireStarts(1)
		equal(w, "restored", w.read("restored/data.txt"), "first")
	})
}

func TestARequestThatNobodyClaimsIsWithdrawn(t *testing.T) {
	w := inTerraform(t)
	w.withApp()
	w.restoreApp("expires", set("valid_for", "5s")).apply().fails("withdrawn", "before the review expired", "not touched")
	w.once("--identity=ops.identity").ok()
	waiting := w.restoreApp("cancelled").apply()
	w.awaitPending()
	w.agecask("cancel", "cancelled").ok()
	waiting.fails("cancelled before a runner claimed it")
	w.once("--identity=ops.identity").ok()
	w.requireStarts(0)
	equal(w, "withdrawals on record", len(w.records("--type=restore.withdrawn")), 2)
	w.requireNothingRestored()
}

func TestADaemonKilledWhileLoadingNeverLoadsAgain(t *testing.T) {
	inBoth(t, func(w *world) {
		server := testenv.Postgres(w, 18)
		shop, into := server.NewDatabase(w, testenv.UniqueName("shop"), shopSchema), testenv.UniqueName("copy")
		// This pg_restore gets the start of the dump, and then waits for the rest.
		w.write("slow/pg_restore", fmt.Sprintf("#!/bin/sh\n[ \"$1\" = --version ] && exec %s/pg_restore \"$1\"\necho load >>%s\n{ head -c 50000; cat >/dev/null; while kill -0 $PPID; do sleep 0.1; done; } | %[1]s/pg_restore \"$@\"\n", server.Bin, w.path("loads")))
		must(w, os.Chmod(w.path("slow/pg_restore"), 0o755))
		w.prependPath(server.Bin)
		w.prependPath(w.path("slow"))
		w.declare(w.directoryHCL("disk"), postgresHCL("shop", shop), scheduleHCL("shop", "shop", "disk"))
		w.once().ok()

		doomed := w.daemon()
		m := w.module("restore", restoreHCL("it", "INC-1", set("source", "shop"), set("target", "shop"), set("into", into)))
		apply := m.apply()
		testenv.Eventually(w, "the load", func() bool { return w.exists("loads") })
		w.agecask("delete", w.latest().ID, "--yes").fails(`restore "INC-1"`)
		doomed.signal(syscall.SIGKILL)
		equal(w, "staged before the restart", len(w.glob("tmp/agecask-*/process-*/job-*/*")), 1)

		w.daemon()
		apply.fails("The target was touched")
		m.apply().fails("the daemon stopped", "The target was touched")
		equal(w, "loads", w.read("loads"), "load\n")
		equal(w, "tables", server.Query(w, into, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'"), "0")
		equal(w, "staged after it", len(w.glob("tmp/agecask-*/process-*/job-*/*")), 0)
		w.agecask("delete", w.latest().ID, "--yes").ok()
	})
}

func TestARestoreFallsBackToAnotherCopy(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	w.declare(w.directoryHCL("disk"), w.directoryHCL("spare"), w.filesHCL("app"), scheduleHCL("app", "app", "disk,spare"))
	w.once().ok()
	id := w.latest().ID
	daemon := w.daemon()
	flipByte(w, stem(id)+".tar.gz.age")
	w.agecask("restore", id, "--into=./restored", "--yes").ok("another copy was used")
	equal(w, "restored", w.read("restored/data.txt"), "first")
	w.await(daemon, "copied "+id)
	w.agecask("verify", id, "--identity=ops.identity").ok("disk good", "spare good", "every member matches")

	flipByte(w, "spare/default/app/"+id+".tar.gz.age")
	w.agecask("verify", id).fails("spare FAILED", "Its runner is asked")
	w.await(daemon, `from destination "disk" to "spare"`)
	w.agecask("verify", id).ok("disk good", "spare good")
}

func TestSwapKeepsTheOldData(t *testing.T) {
	w := inTerraform(t)
	sqlite := testenv.Tool(t, "sqlite3")
	w.write("app/data.txt", "first")
	w.write("app/cache/big", "not backed up")
	w.run(sqlite, "notes.db", "PRAGMA journal_mode = WAL; CREATE TABLE notes (text); INSERT INTO notes VALUES ('first')").ok()
	w.declare(w.directoryHCL("disk"), w.filesHCL("app", `exclude = ["cache"]`), sourceHCL("notes", fmt.Sprintf("sqlite { path = %q }", w.path("notes.db"))),
		scheduleHCL("app", "app", "disk"), scheduleHCL("notes", "notes", "disk"))
	w.once().ok()
	w.write("app/data.txt", "second")
	w.run(sqlite, "notes.db", ".dbconfig no_ckpt_on_close on", "UPDATE notes SET text = 'second'").ok()
	equal(w, "a log to move", w.exists("notes.db-wal"), true)

	w.daemon()
	w.module("restore", restoreHCL("app", "app", set("source", "app"), set("target", "app"), "swap = true"),
		restoreHCL("notes", "notes", set("source", "notes"), set("target", "notes"), set("into", w.path("old.db")), "swap = true"),
	).apply().ok("Stop the application first and restart it after", "leave the live tree", ": cache.")
	old := filepath.Base(w.glob("app.before-*")[0])
	equal(w, "files", fmt.Sprint(w.read("app/data.txt"), w.exists("app/cache"), w.read(old+"/data.txt"), w.exists(old+"/cache/big")), fmt.Sprint("first", false, "second", true))
	equal(w, "the live database", w.run(sqlite, "notes.db", "SELECT * FROM notes").line(), "first")
	equal(w, "the old database", w.run(sqlite, "old.db", "SELECT * FROM notes").line(), "second")
}

func TestATerminalRestoreIsConfirmedByName(t *testing.T) {
	w := inTerraform(t)
	id := w.withApp()
	w.write("app/data.txt", "")
	suspect := w.backUp("app").ID
	w.daemon()
	typing := func(line string) *process {
		return w.start(line, filepath.Join(w.bin, "agecask"), "restore", id, "--into", w.path("restored"), "--request-id=INC-1")
	}
	typing("yes\n").fails("not confirmed")
	w.requireStarts(0)
	typing(w.path("restored")+"\r\n").ok("The newer backup "+suspect+" is suspect", "Restored "+id)
	typing("").ok("has been made before")
	w.requireStarts(1)

	w.restoreApp("latest").tf("plan").ok(`artifact = "` + id)
	w.agecask("status").fails("app suspect", "agecask accept "+suspect)
	w.agecask("accept", "app").ok()
	w.agecask("status").ok("app ok " + suspect)
	w.agecask("prune", "--dry-run").ok(suspect + " keep a manual backup")
	w.agecask("runs").ok("accept", "backup app succeeded")
}
