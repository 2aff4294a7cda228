package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// apiOfTeam starts a daemon that listens with TLS, and returns it with the
// world of someone who has its address and an admin's token of "team", and no store.
func (w *world) apiOfTeam() (daemon *process, team *world) {
	w.Helper()
	w.grantTeam(fmt.Sprintf("identities = [%q]", w.ops))
	certificate, key, err := testenv.WriteCertificate(w.dir)
	must(w, err)
	daemon = w.agecask("daemon", "--key", "runner.key", "--identity", "ops.identity", "--config", "host.hcl", "--listen", "127.0.0.1:0", "--tls-cert", certificate, "--tls-key", key)
	w.await(daemon, "daemon started")
	address := regexp.MustCompile(`https://[\d.:]+`).FindString(daemon.output())
	team = &world{TB: w.TB, dir: w.dir, bin: w.bin, cli: w.cli, ops: w.ops, offline: w.offline}
	team.env = append(slices.Clone(w.env), "AGECASK_STORE="+address, "SSL_CERT_FILE="+certificate, "CURL_CA_BUNDLE="+certificate)
	team.hold(w.agecask("token", "create", "--role", "admin", "--workspace", "team").line())
	w.write("team/data/notes.txt", "the team's")
	return daemon, team
}

func (w *world) hold(secret string) { w.env = append(w.env, "AGECASK_TOKEN="+secret) }

func (w *world) teamHCL() string {
	return strings.Join([]string{w.recipientsHCL(), destinationHCL("disk", fmt.Sprintf("directory { path = %q }", w.path("team/disk"))),
		sourceHCL("data", fmt.Sprintf("files { path = %q }", w.path("team/data"))), scheduleHCL("data", "data", "disk")}, "\n")
}

func TestATeamNeedsOnlyAToken(t *testing.T) {
	w := inTerraform(t)
	theirs := w.withApp()
	daemon, team := w.apiOfTeam()
	self := decode[[]token.Token](team.agecask("token", "list", "--json"))[0]

	const provider = "provider \"agecask\" {\n wait_for_probe = true\n actor = \"the boss\"\n}"
	team.module("team-module", provider, team.teamHCL()).apply().ok()
	team.agecask("backup", "data", "--wait").ok("Actor: " + self.Actor())
	id := team.latest().ID
	m := team.module("team-module", provider, team.teamHCL(), fmt.Sprintf("resource \"agecask_hold\" \"it\" {\n name = \"it\"\n artifact = %q\n}", id),
		"resource \"agecask_drill\" \"it\" {\n name = \"it\"\n schedule = \"data\"\n target = \"data\"\n every = \"1w\"\n}",
		"action \"agecask_backup\" \"it\" {\n config { schedule = \"data\" }\n}",
		`data "agecask_status" "it" {}`, `output "healthy" { value = data.agecask_status.it.healthy }`,
		`data "agecask_artifacts" "it" {}`, `output "proven" { value = data.agecask_artifacts.it.latest.proven }`,
		restoreHCL("it", "INC-1", set("artifact", id), set("target", "data"), set("into", w.path("team/restored"))))
	m.apply().ok("healthy = true", "proven = true")
	equal(w, "restored", w.read("team/restored/notes.txt"), "the team's")
	m.settled()
	m.apply("-invoke=action.agecask_backup.it").ok("made backup")

	team.agecask("status").ok("data ok")
	team.agecask("check").ok("main source data ok")
	team.agecask("verify", id).ok("size and SHA-256 match")
	team.agecask("verify", id, "--identity", "offline.identity").ok("every member matches")
	team.agecask("ls", id, "--identity", "offline.identity").ok("notes.txt")
	team.agecask("runs").ok("verify succeeded")
	team.agecask("prune", "data").ok("succeeded")
	team.agecask("delete", id, "--yes").fails("cannot be deleted")
	team.agecask("restore", id, "--into", w.path("team/again"), "--yes").ok("Restored")
	team.agecask("kit").ok(w.runnerKey)
	team.agecask("audit", "verify").ok("Findings: 0")
	team.agecask("audit", "log").ok("restore.completed "+self.Actor(), "declaration.created "+self.Actor()).without(theirs).without("the boss")
	team.agecask("list", "--workspace", "default").fails(`the token belongs to workspace "team"`)
	team.agecask("daemon", "--key", "runner.key").fails("a runner needs the store itself")
	team.module("runner", strings.Replace(runnerHCL(w.runnerKey), `name = "main"`, `name = "mine"`, 1)).apply().fails("belong to the whole installation")

	next := team.agecask("token", "create", "--role", "admin", "--name", "next").line()
	reader := team.agecask("token", "create", "--role", "reader").line()
	w.agecask("token", "revoke", self.ID, "--workspace", "team").ok("Suspended: drill it", "Suspended: schedule data", "Not revoked: token next-")
	w.await(daemon, "schedule suspended")
	m.tf("plan").fails("was revoked by")
	team.hold(reader)
	team.agecask("status").fails("data blocked", "it is suspended")
	m.apply().fails(`The schedule "data" is suspended`, "2 to change", "has the role reader")
	team.hold(next)
	m.apply().ok("2 changed")
	team.agecask("status").ok("data ok")

	for _, secret := range []string{next, reader} {
		_, random, _ := strings.CutLast(secret, ".")
		w.run("grep", "-rF", random, "store", "team-module").exits(1)
		daemon.without(random)
	}
}

func TestTheExampleOfTheAPIRuns(t *testing.T) {
	w := inTerraform(t)
	w.prependPath(filepath.Dir(testenv.Tool(t, "jq")))
	w.prependPath(filepath.Dir(testenv.Tool(t, "curl")))
	w.declare()
	w.declareTeam()
	daemon, team := w.apiOfTeam()
	team.run(filepath.Join(testenv.Root(), "examples/api/copy.sh"), "data", w.path("team/copy"), "INC 7").ok("succeeded")
	equal(w, "restored", w.read("team/copy/notes.txt"), "the team's")
	downloaded := filepath.Base(w.glob("*.age")[0])
	equal(w, "the download is the object", w.read(downloaded) == w.read("team/disk/team/data/"+downloaded), true)
	daemon.signal(syscall.SIGTERM)
	daemon.ok()
	team.agecask("status").fails("cannot be reached")
}
