package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func (w *world) example(name string) string {
	content, err := os.ReadFile(filepath.Join(testenv.Root(), "examples", name))
	must(w, err)
	return string(content)
}

// groups returns the first group of each match, of which there must be one.
func (w *world) groups(pattern, text string) (found []string) {
	w.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		w.Fatalf("no %s in:\n%s", pattern, text)
	}
	return found
}

func TestTheDashboardsModuleRestoresAsPasted(t *testing.T) {
	inBoth(t, func(w *world) {
		id := w.withApp()
		dashboard := w.site("--key=runner.key", "--identity=ops.identity")
		const awkward = `a "b" \n ${path.root} %{ if true } $${c} <d>`
		page := dashboard.get("/backups/"+id+"?"+url.Values{"into": {w.path(awkward)}, "request_id": {awkward}}.Encode(), "")
		w.write("pasted/main.tf", w.groups(`(?s)<pre id="module"[^>]*>(.*?)</pre>`, page)[0])
		module{w, "pasted"}.apply().ok()
		equal(w, "the restored file", w.read(awkward+"/data.txt"), "first")
		equal(w, "the request id", w.records("--type", "restore.completed")[0].Restore.RequestID, awkward)
	})
}

func TestTheDeploymentExamplesRun(t *testing.T) {
	w := inTerraform(t)
	w.withApp()
	w.write("agecask.hcl", w.example("../.packaging/deb/agecask.hcl"))
	w.write("identity", w.read("ops.identity"))
	here := strings.NewReplacer("/etc/agecask", w.dir, "%d", w.dir, "=:8420", "=127.0.0.1:0", "$AGECASK_OPTIONS", "", `"`, "", ",", "")
	start := func(file, pattern string) *process {
		return w.agecask(strings.Fields(here.Replace(w.groups(pattern, w.example(file))[0]))...)
	}
	const args, execStart = `args: \[(.*)\]`, `ExecStart=/usr/bin/agecask (.*)`

	w.agecask("backup", "app").ok()
	start("kubernetes/cronjob.yaml", args).ok()
	equal(w, "backups", len(w.artifacts()), 2)

	for _, file := range []string{"systemd/agecask.service", "systemd/restore.conf"} {
		daemon := start(file, execStart)
		w.await(daemon, "daemon started")
		if strings.Contains(file, "restore") {
			w.agecask("restore", w.latest().ID, "--into", w.path("restored"), "--yes").ok()
		}
		daemon.signal(syscall.SIGTERM)
		daemon.ok()
	}

	pod := start("kubernetes/deployment.yaml", args)
	w.await(pod, "daemon started")
	kubelet := site{process: pod, url: w.groups(`url=(http://127\S+)`, pod.output())[0], browser: http.DefaultClient}
	for _, probe := range w.groups(`httpGet: \{ path: (\S+),`, w.example("kubernetes/deployment.yaml")) {
		equal(w, probe, kubelet.get(probe, ""), "200 OK\nok\n")
	}
	cluster := testenv.Kubernetes(t)
	cluster.Admit(t, "apps/v1", "deployments", w.example("kubernetes/deployment.yaml"))
	cluster.Admit(t, "batch/v1", "cronjobs", w.example("kubernetes/cronjob.yaml"))
}

func TestTheModuleBacksUpADatabaseInTenLines(t *testing.T) {
	inBoth(t, func(w *world) {
		server := testenv.Postgres(w, 18)
		shop := server.NewDatabase(w, testenv.UniqueName("shop"), "CREATE TABLE orders (id int)")
		w.prependPath(server.Bin)
		usage := w.example("modules/usage.tf")
		equal(w, "lines", strings.Count(usage, "\n"), 10)
		usage = strings.NewReplacer(`= "shop"`, fmt.Sprintf("= %q\nuser = %q", shop.Database, shop.User),
			"db.example.com", shop.Host, "5432", fmt.Sprint(*shop.Port), "SHOP_PASSWORD", shop.Password.Env).Replace(usage)
		w.write("backup/database/main.tf", w.example("modules/database/main.tf"))
		w.module("backup", usage).tf("get").ok()
		w.declare(usage, w.directoryHCL("disk")).settled()
		w.once().ok()
		equal(w, "the source", w.latest().Source, shop.Database)
		w.agecask("prune", "--dry-run").ok("daily", "weekly", "monthly")

		other := strings.Replace(usage, "{", "{\nengine = \"mysql\"", 1)
		w.module("backup", other, w.directoryHCL("disk"), runnerHCL(w.runnerKey), w.recipientsHCL()).tf("plan").ok("+ mysql {", "- postgres {")
	})
}
