package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const inTeam = `provider "agecask" { workspace = "team" }`

func (w *world) grantTeam(more ...string) {
	w.write("host.hcl", fmt.Sprintf("concurrency = 1\nworkspace \"team\" {\n paths = [%q]\n%s\n}\n", w.path("team"), strings.Join(more, "\n")))
}

// declareTeam backs up team/data to team/disk, in the workspace "team".
func (w *world) declareTeam(more ...string) {
	w.Helper()
	w.write("team/data/notes.txt", "the team's")
	w.module("team-module", append(more, inTeam, w.recipientsHCL(),
		destinationHCL("disk", fmt.Sprintf("directory { path = %q }", w.path("team/disk"))),
		sourceHCL("data", fmt.Sprintf("files { path = %q }", w.path("team/data"))), scheduleHCL("data", "data", "disk"))...).apply().ok()
}

func TestAWorkspaceIsConfinedToItsGrant(t *testing.T) {
	w := inTerraform(t)
	ours := w.withApp()
	serve := func(args ...string) *process { return w.once(append(args, "--config", "host.hcl")...) }
	w.declareTeam()
	w.once().ok().without("backup started")
	w.agecask("status", "--workspace", "team").ok(`runner "main" has never served this workspace`)
	w.once("--workspace", "team").fails("has not been granted", "that takes paths")
	w.grantTeam()
	serve().ok("backup succeeded", "workspace=team")
	w.agecask("status", "--workspace", "team").ok().without("never served")
	theirs := w.latest("--workspace", "team").ID
	equal(w, "the team's backups", len(w.artifacts("--workspace", "team")), 1)
	equal(w, "the default workspace's latest", w.latest().ID, ours)
	w.agecask("restore", ours, "--workspace", "team", "--target", "data", "--yes").fails("is not in the catalogue")

	restore := func(into string) *process {
		p := w.agecask("restore", theirs, "--workspace", "team", "--into", w.path(into), "--yes")
		testenv.Eventually(t, "the request", func() bool { return len(w.glob("store/team/client/restore/*")) > 0 })
		return p
	}
	waiting := restore("outside")
	serve("--identity", "ops.identity").fails("no --identity that can decrypt", "granted in identities")
	w.grantTeam(fmt.Sprintf("identities = [%q]", w.ops))
	serve("--identity", "ops.identity").fails()
	waiting.fails("--config must also name", "has not been granted", "The target was not touched")
	waiting = restore("team/restored")
	serve("--identity", "ops.identity").ok()
	waiting.ok()
	equal(w, "restored", w.read("team/restored/notes.txt"), "the team's")

	var requests atomic.Int32
	minio := testenv.MinIO(t)
	bucket := minio.NewBucket(t, false)
	bucket.Endpoint = minio.Proxy(t, func(http.ResponseWriter, *http.Request, http.Handler) { requests.Add(1) })
	w.declareTeam(bucketHCL("bucket", bucket), scheduleHCL("far", "data", "bucket"))
	serve().fails("secret_env")
	secrets := fmt.Sprintf("secret_env = [%q, %q]", testenv.AccessKeyVariable, testenv.SecretKeyVariable)
	for more, want := range map[string]string{"": "only public HTTPS", "max_schedules = 1": "max_schedules is 1", "max_destinations = 1": "max_destinations is 1"} {
		w.grantTeam(secrets, more, "max_queued_runs = 1")
		serve().fails(want)
	}
	w.grantTeam(secrets, "max_destinations = 2", "max_queued_runs = 1")
	serve().fails()
	w.agecask("adopt", "disk", "--workspace", "team", "--key", "runner.key", "--signer", "runner.key.pub").fails("has not been granted")
	w.module("more", inTeam, w.directoryHCL("third")).apply().fails("max_destinations is 2")
	w.agecask("audit", "verify", "--workspace", "team").ok("this command's --config")
	w.agecask("audit", "verify", "--workspace", "team", "--config", "host.hcl").ok("only public HTTPS")
	equal(w, "requests to a private address", requests.Load(), 0)
	w.agecask("backup", "data", "--workspace", "team").ok()
	w.agecask("backup", "data", "--workspace", "team").fails("this workspace may have 1")
	serve().fails("backup succeeded")
}

func TestOneWorkspaceDoesNotWaitForAnother(t *testing.T) {
	w := inTerraform(t)
	w.withApp()
	w.grantTeam()
	w.run("bash", "-c", "mkdir -p team/big && head -c 10M /dev/urandom >team/big/data").ok()
	w.declareTeam(sourceHCL("big", fmt.Sprintf("files { path = %q }", w.path("team/big"))), scheduleHCL("slow", "big", "disk", `bandwidth_limit = "1KB"`))
	daemon := w.agecask("daemon", "--key", "runner.key", "--config", "host.hcl")
	w.await(daemon, "schedule=slow")
	w.agecask("backup", "app", "--wait").ok("succeeded")
	w.agecask("runs", "--workspace", "team", "--schedule", "slow").ok("running")
}
