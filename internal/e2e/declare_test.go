package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// everythingHCL uses every block, with values in spellings that have a shorter form.
func (w *world) everythingHCL() []string {
	return []string{
		runnerHCL(w.runnerKey+" comment\n", `key_overlap = "48h"`), w.recipientsHCL(), w.directoryHCL("disk", "read_back = true"),
		destinationHCL("bucket", `s3 {
			bucket = "backups"
			prefix = "/prod/"
			endpoint = "https://127.0.0.1:1"
			path_style = false
			max_parts = 1000
			object_lock {
				mode = "GOVERNANCE"
				duration = "30d"
			}
			access_key_id { env = "ID" }
			secret_access_key { file = "/run/secret" }
		}`),
		w.filesHCL("app", "exclude = []"),
		sourceHCL("shop", "postgres {\n host = \"127.0.0.1\"\n database = \"q3 report\"\n user = \"backup\"\n password { env = \"PW\" }\n}"),
		scheduleHCL("app", "app", "disk", `timeout = "1440m"`, "paused = false", "shrink_limit = 0.3", "retention {\n last = 0\n daily = 14\n}"),
	}
}

func TestDeclarationsImportAndShowDrift(t *testing.T) {
	inBoth(t, func(w *world) {
		first := w.module("first", w.everythingHCL()...)
		first.tf("plan").ok("8 to add")
		equal(w, "a plan created the store", w.exists("store"), false)
		first.apply().ok()
		first.settled()

		second := w.module("second", w.everythingHCL()...)
		second.apply().fails(`runner "main" exists already`, "terraform import agecask_runner", "moved")
		imports := w.everythingHCL()
		for _, address := range []string{"runner.main", "recipient.ops", "recipient.offline", "destination.disk", "destination.bucket", "source.app", "source.shop", "schedule.app"} {
			imports = append(imports, fmt.Sprintf("import {\n to = agecask_%s\n id = %q\n}", address, strings.Split(address, ".")[1]))
		}
		w.module("second", imports...).apply().ok("8 imported, 0 added, 0 changed, 0 destroyed")

		edit := func(name, old, replacement string) module {
			return w.module(name, strings.Replace(strings.Join(w.everythingHCL(), "\n"), old, replacement, 1))
		}
		edit("first", "daily = 14", "daily = 15").tf("plan", "-out=plan").ok()
		edit("second", "daily = 14", "daily = 30").apply().ok()
		first.tf("apply", "plan").fails("was changed by someone else", "revision 2")
		first.tf("plan", "-detailed-exitcode").exits(2, "daily = 30 -> 15")

		second.tf("destroy", "-auto-approve").ok()
		first.tf("plan").ok("8 to add")
	})
}

func TestAStoreThatIsGoneIsAnErrorAndNotAnEmptyOne(t *testing.T) {
	w := inTerraform(t)
	m := w.declare(w.appHCL())
	must(t, os.Rename(w.path("store"), w.path("unmounted")))
	m.apply().fails("there is no store", "mounted")
	w.once().fails("there is no store")
	equal(w, "a new store", w.exists("store"), false)
	must(t, os.Rename(w.path("unmounted"), w.path("store")))
	m.settled()
}

func TestAStoreThatFailsOnRefreshIsAnErrorAndTheStateIsKept(t *testing.T) {
	w, server := inTerraform(t), testenv.MinIO(t)
	var broken atomic.Bool
	server.Endpoint = server.Proxy(t, func(answer http.ResponseWriter, r *http.Request, server http.Handler) {
		if broken.Load() && strings.Contains(r.URL.Path, "/recipient/") { // the store still opens
			http.Error(answer, "<Error><Code>InternalError</Code></Error>", http.StatusInternalServerError)
			return
		}
		server.ServeHTTP(answer, r)
	})
	w.useStore(server.StoreAddress(t))
	m := w.module("backup", recipientHCL("ops", w.ops))
	m.apply().ok()
	broken.Store(true)
	m.apply("-refresh-only").fails("InternalError", "agecask_recipient.ops")
	broken.Store(false)
	m.settled()
}

func TestMistakesAreRefusedInThePlan(t *testing.T) {
	inBoth(t, func(w *world) {
		quantum := w.agecask("keygen", "identity", "--pq", "pq").line()
		timed := func(name, timing string) string {
			return strings.Replace(scheduleHCL(name, "app", "disk"), `every        = "1d"`, timing, 1)
		}
		w.module("bad", w.recipientsHCL(), w.filesHCL("app"), recipientHCL("private", w.read("ops.identity")), runnerHCL(w.read("runner.key")),
			timed("april", `cron = "0 3 31 4 *"`), timed("seconds", `cron = "0 0 3 * * *"`), timed("never", ""),
			scheduleHCL("nothing", "app", "disk", "retention {}"), sourceHCL("relative", `sqlite { path = "shop.db" }`),
			sourceHCL("literal", "postgres {\n host = \"db\"\n database = \"x\"\n user = \"x\"\n password { env = \"hunter2!\" }\n}"),
			destinationHCL("plain", "s3 {\n bucket = \"backups\"\n endpoint = \"http://127.0.0.1:1\"\n}"),
		).tf("plan").fails("this is a private key", "is never due", "has 6 fields", "exactly one of every and cron", "keeps nothing",
			"not an absolute path", "only value_wo takes the secret itself", "not HTTPS").without("AGE-SECRET-KEY").without("PRIVATE KEY").without("hunter2")

		w.module("typo", w.recipientsHCL(), w.filesHCL("app"), scheduleHCL("app", "app", "disk", "retention { dayly = 14 }")).tf("plan").fails(`"dayly"`)
		w.offline = quantum
		w.module("mix", w.recipientsHCL(), w.appHCL()).tf("plan").fails("cannot be mixed")
		w.module("inside", destinationHCL("all", fmt.Sprintf("directory { path = %q }", w.dir))).tf("plan").fails("lies inside the destination")
	})
}

func TestRenamesAndUnknownValuesApply(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	w.declare(w.appHCL(), `data "agecask_artifacts" "all" {}`, `output "none" { value = data.agecask_artifacts.all.latest == null }`).tf("output").ok("none = true")

	w.offline = w.agecask("keygen", "identity", "new.identity").line()
	renamed := strings.NewReplacer("name = \"disk\"", "name = \"disk2\"", `["disk"]`, "[agecask_destination.disk.name]",
		"name = \"app\"\n runner", "name = \"app2\"\n runner", `"1d"`, "terraform_data.later.output").Replace(w.appHCL())
	w.declare(renamed, `resource "terraform_data" "later" { input = "2h" }`).settled()
	w.once().ok()
	equal(w, "source", w.latest().Source, "app2")

	w.module("backup", runnerHCL(w.runnerKey), recipientHCL("ops", w.ops), strings.Replace(renamed, ", agecask_recipient.offline.public_key", "", 1),
		`resource "terraform_data" "later" { input = "2h" }`).apply().ok("0 added, 1 changed, 1 destroyed")
	id := w.backUp("app").ID
	w.agecask("verify", id, "--identity=ops.identity").ok()
	w.agecask("verify", id, "--identity=new.identity").fails()
}

func TestADanglingReferenceStopsItsScheduleAlone(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	stranger := w.agecask("keygen", "identity", "stranger").line()
	w.module("backup", runnerHCL(w.runnerKey), w.recipientsHCL(), w.appHCL(), scheduleHCL("nowhere", "app", "disk,gone"),
		strings.Replace(scheduleHCL("stranger", "app", "disk"), "recipients   = [", fmt.Sprintf("recipients = [%q, ", stranger), 1),
	).apply().ok("The schedule cannot run yet")
	w.once().fails(`destination "gone" is not declared`, "not declared as an agecask_recipient")
	equal(w, "backups", len(w.artifacts()), 1)
	w.agecask("status").fails("app ok", "nowhere blocked", "stranger blocked")
}

func TestChangesSayWhatTheyCostAndDestroyDeletesNoBackup(t *testing.T) {
	inBoth(t, func(w *world) {
		w.write("app/data.txt", "first")
		parts := func(destination string, schedule ...string) []string {
			return []string{runnerHCL(w.runnerKey), w.recipientsHCL(), w.filesHCL("app"), destination, strings.Replace(scheduleHCL("app", "app", "disk", schedule...), `"1d"`, `"1s"`, 1)}
		}
		m := w.module("backup", parts(w.directoryHCL("disk"))...)
		m.apply().ok("under a minute")
		testenv.Eventually(w, "three backups", func() bool { w.once().ok(); return len(w.artifacts()) == 3 })

		w.module("backup", parts(w.directoryHCL("disk"), "retention { last = 1 }")...).tf("plan").ok("costs 2 of the 3 backups")
		w.module("backup", parts(destinationHCL("disk", fmt.Sprintf("directory { path = %q }", w.path("elsewhere"))))...).tf("plan").fails("cannot move", "holds backups")
		w.module("backup", parts(w.directoryHCL("disk"))...).tf("plan", "-destroy").fails("forget_on_destroy")
		w.module("backup", parts(w.directoryHCL("disk", "forget_on_destroy = true"))...).apply().ok()
		m.tf("destroy", "-auto-approve").ok("leave retention", "stay where they are")
		equal(w, "objects", len(w.glob("disk/default/app/*")), 9)
		equal(w, "listed while forgotten", len(w.artifacts()), 0)

		// Another runner, and no schedule: what the destroyed ones made is still proven.
		w.remove("runner.key", "runner.key.pub")
		key := w.agecask("keygen", "runner", "runner.key").line()
		w.module("backup", strings.ReplaceAll(runnerHCL(key)+"\n"+w.filesHCL("app"), `"main"`, `"second"`), w.directoryHCL("disk")).apply().ok()
		w.daemon()
		w.restoreApp("after-destroy").apply().ok()
		equal(w, "restored", w.read("restored/data.txt"), "first")
	})
}

func TestHoldsAndProbesAreWaitedFor(t *testing.T) {
	inBoth(t, func(w *world) {
		id := w.withApp()
		hold := fmt.Sprintf("resource \"agecask_hold\" \"it\" {\n name = \"lawsuit\"\n artifact = %q\n}", id)
		w.module("hold", `provider "agecask" { wait_timeout = "1s" }`, hold).apply().fails("no daemon has put")
		w.daemon()
		m := w.module("hold", hold)
		m.apply().ok()
		equal(w, "held", w.latest().Held, true)
		w.agecask("delete", id, "--yes").fails("on hold")
		m.tf("destroy", "-auto-approve").ok()
		testenv.Eventually(w, "the release", func() bool { return !w.latest().Held })

		w.module("probe", `provider "agecask" { wait_for_probe = true }`, w.filesHCL("mistyped"), w.directoryHCL("second")).apply().
			fails(`cannot use source "mistyped"`, "no such file", "agecask_destination.second: Creation complete")
		w.agecask("check").fails("source app ok", "source mistyped failed", "destination second ok")
	})
}

func TestNextRunsFollowsTheWallClock(t *testing.T) {
	inBoth(t, func(w *world) {
		w.module("function", `output "runs" { value = join(" ", provider::agecask::next_runs("30 2 * * *", "Europe/Berlin", "2027-03-26T12:00:00Z", 3)) }`).
			apply().ok("2027-03-27T01:30:00Z 2027-03-28T01:00:00Z 2027-03-29T00:30:00Z")
	})
}
