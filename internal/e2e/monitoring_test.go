package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/agecask/terraform-provider-agecask/internal/notify"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const hookPath = "/marker-hook-path"

// webhook starts a receiver that checks signatures, and writes a line for each item that it gets.
func (w *world) webhook(runner string) (hcl string, received *transcript) {
	received = &transcript{}
	key := "whsec_" + base64.StdEncoding.EncodeToString([]byte(rand.Text()))
	verifier, err := standardwebhooks.NewWebhook(key)
	must(w, err)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var m notify.Message
		body, _ := io.ReadAll(r.Body)
		if err := verifier.Verify(body, r.Header); err != nil || json.Unmarshal(body, &m) != nil || r.URL.Path != hookPath {
			w.Errorf("the webhook got %s at %s: %v", body, r.URL, err)
		}
		for _, item := range m.Items {
			fmt.Fprintf(received, "%s: %s\n", m.Type, item.Text)
		}
	}))
	w.Cleanup(server.Close)
	w.write("hook.key", key+"\r\n")
	return fmt.Sprintf(`resource "agecask_notification" "hook" {
  name   = "hook"
  runner = agecask_runner.%s.name
  webhook {
    allow_http = true
    url {
      value_wo         = %q
      value_wo_version = 1
      runners          = [agecask_runner.%[1]s.name]
    }
    signing_key { file = %[3]q }
  }
}`, runner, server.URL+hookPath, w.path("hook.key")), received
}

// site is a daemon that listens, and a reader who has signed in to it.
type site struct {
	*process
	url, token string
	browser    *http.Client
}

func (w *world) site(args ...string) site {
	w.Helper()
	p := w.agecask(append([]string{"daemon", "--listen=127.0.0.1:0"}, args...)...)
	w.await(p, "daemon started")
	jar, err := cookiejar.New(nil)
	must(w, err)
	s := site{p, regexp.MustCompile(`http://127.0.0.1:\d+`).FindString(p.output()), w.agecask("token", "create", "--role=reader").line(), &http.Client{Jar: jar}}
	response, err := s.browser.PostForm(s.url+"/sign-in", url.Values{"token": {s.token}})
	must(w, err)
	must(w, response.Body.Close())
	return s
}

// get returns the status line and the body.
func (s site) get(path, token string) string {
	s.Helper()
	request, err := http.NewRequest(http.MethodGet, s.url+path, nil)
	must(s, err)
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := s.browser.Do(request)
	must(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(s, err)
	return response.Status + "\n" + html.UnescapeString(string(body))
}

func (s site) metrics() string { return s.get("/metrics", s.token) }

func (w *world) sees(where string, read func() string, phrases ...string) {
	w.Helper()
	last := ""
	defer func() {
		if w.Failed() {
			w.Logf("%s has:\n%s", where, last)
		}
	}()
	for _, phrase := range phrases {
		testenv.Eventually(w, phrase+" in "+where, func() bool { last = read(); return strings.Contains(last, phrase) })
	}
}

func TestEachTroubleShowsEverywhere(t *testing.T) {
	w := inTerraform(t)
	server, role := testenv.Postgres(t, 18), testenv.UniqueName("reader")
	w.prependPath(server.Bin)
	shop := server.NewDatabase(t, testenv.UniqueName("shop"), fmt.Sprintf(
		"CREATE TABLE orders AS SELECT 1 AS n; CREATE ROLE %s LOGIN PASSWORD $p$%s$p$; GRANT SELECT ON orders TO %[1]s", role, testenv.Password))
	shop.User = role
	w.write("app/data.txt", "small")
	hook, received := w.webhook("watcher")
	parts := []string{
		fmt.Sprintf("resource \"agecask_runner\" \"watcher\" {\n name = \"watcher\"\n public_key = %q\n}", w.agecask("keygen", "runner", "watcher.key").line()),
		hook, w.directoryHCL("disk"), w.filesHCL("app"), postgresHCL("shop", shop), scheduleHCL("app", "app", "disk"),
	}
	w.declare(append(parts, scheduleHCL("shop", "shop", "disk"))...).settled()
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/data-sources/agecask_status/data-source.tf"))
	must(t, err)
	check := w.module("check", string(example))

	watcher := w.site("--key=watcher.key", "--log-format=json")
	prometheus := testenv.Prometheus(t, strings.TrimPrefix(watcher.url, "http://"), watcher.token)
	alerts := func() string { text, _ := prometheus.Alerts(); return text }
	page := func() string { return watcher.get("/", "") }
	worker := w.cramp("disk", "size=1m").agecask("daemon", "--key=runner.key")
	w.sees("the metrics", watcher.metrics, `agecask_runs_total{schedule="app",status="succeeded",workspace="default"} 1`, `agecask_runs_total{schedule="shop",status="succeeded",workspace="default"} 1`)
	w.agecask("status").ok("app ok", "shop ok")
	check.tf("plan").ok().without("Check block assertion failed")
	w.sees("the dashboard", page, "Nothing needs a person")
	equal(w, "notifications while all is well", received.String(), "")

	shows := func(event, kind, name, cause, alert string) {
		t.Helper()
		w.sees("the metrics", watcher.metrics, fmt.Sprintf(`agecask_problem{destination="",event=%q,kind=%q,name=%q,workspace="default"} 1`, event, kind, name))
		w.agecask("status").fails(fmt.Sprintf("Problem: %s %q", kind, name), cause)
		check.tf("plan").ok("Check block assertion failed", cause)
		w.sees("the dashboard", page, cause)
		w.sees("the webhook", received.String, fmt.Sprintf("%s: %s %q", event, kind, name), cause)
		w.sees("Prometheus's alerts", alerts, alert)
	}

	server.Query(t, shop.Database, "REVOKE SELECT ON orders FROM "+role)
	w.agecask("backup", "shop", "--wait").fails()
	shows("failure", "schedule", "shop", "permission denied", "failure of schedule shop")
	server.Query(t, shop.Database, "GRANT SELECT ON orders TO "+role)
	w.agecask("backup", "shop", "--wait").ok()
	w.sees("the webhook", received.String, `recovery: schedule "shop": no longer failing`)
	w.agecask("status").ok()

	noise := make([]byte, 2<<20)
	rand.Read(noise)
	w.write("app/noise", string(noise))
	w.agecask("backup", "app", "--wait").fails()
	shows("failure", "schedule", "app", "no space left on device", "failure of schedule app")

	worker.signal(syscall.SIGTERM)
	w.declare(append(parts, scheduleHCL("shop", "shop", "disk", set("max_age", "1s")))...)
	shows("overdue", "schedule", "shop", `destination "disk" has no good backup since`, "shop has no recent backup in disk")
	shows("stopped", "runner", "main", "its daemon has stopped", "stopped of runner main")

	watcher.signal(syscall.SIGTERM)
	w.sees("Prometheus's alerts", alerts, "is down")
	equal(w, "notifications", len(regexp.MustCompile(`(?m)^(failure|recovery|overdue|stopped): `).FindAllString(received.String(), -1)), 5)
	for line := range strings.Lines(watcher.stderr.String()) {
		equal(w, "this line is JSON: "+line, json.Valid([]byte(line)), true)
	}
	w.run("grep", "-rl", hookPath, "store", "backup/terraform.tfstate").exits(1)
	equal(w, "the URL was printed", strings.Contains(w.printed.String(), hookPath), false)
}

func TestMetricsOutliveTheDaemonAndStayInTheirWorkspace(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	w.declare(w.appHCL(), scheduleHCL("never", "app", "disk", "run_on_create = false"), `resource "agecask_drill" "lost" {
  name     = "lost"
  schedule = "never"
  target   = "nowhere"
  every    = "1d"
}`)
	_ = w.once().wait() // the drill cannot run
	made := w.latest()
	must(t, os.Rename(w.path("app"), w.path("gone")))
	w.agecask("backup", "app").ok()
	w.once().fails()

	s := w.site("--key=runner.key")
	w.sees("the metrics", s.metrics,
		fmt.Sprintf(`agecask_last_success_timestamp_seconds{destination="disk",schedule="app",workspace="default"} %g`, float64(made.CreatedAt.Unix())),
		`agecask_runs_total{schedule="app",status="succeeded",workspace="default"} 1`,
		`agecask_runs_total{schedule="app",status="failed",workspace="default"} 1`,
		`agecask_last_failure_timestamp_seconds{schedule="app",workspace="default"} 1.`,
		`agecask_drill_healthy{drill="lost",schedule="never",workspace="default"} 0`,
		`agecask_problem{destination="",event="drill",kind="drill",name="lost",workspace="default"} 1`,
		`agecask_schedule_healthy{schedule="app",workspace="default"} 0`,
		`agecask_last_success_timestamp_seconds{destination="disk",schedule="never",workspace="default"} 0`,
		`agecask_runs_total{schedule="never",status="failed",workspace="default"} 0`)
	guide, err := os.ReadFile(filepath.Join(testenv.Root(), "templates/guides/monitoring.md.tmpl"))
	must(t, err)
	for _, metric := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(s.metrics(), -1) {
		equal(w, metric[1]+" is in the guide", strings.Contains(string(guide), "`"+metric[1]+"`"), true)
	}

	theirs := s.get("/metrics", w.agecask("token", "create", "--role=reader", "--workspace=other").line())
	if !strings.Contains(theirs, `workspace="other"`) || strings.Contains(theirs, "schedule=") || strings.Contains(theirs, "default") {
		t.Errorf("another workspace's token sees:\n%s", theirs)
	}
	for _, token := range []string{"", s.token + "x"} {
		equal(w, "the status without a valid token", s.get("/metrics", token)[:3], "401")
	}

	equal(w, "readiness", s.get("/readyz", ""), "200 OK\nok\n")
	must(t, os.Rename(w.path("store"), w.path("unmounted")))
	w.sees("/readyz", func() string { return s.get("/readyz", "") }, "503")
	equal(w, "liveness without a store", s.get("/healthz", ""), "200 OK\nok\n")
	equal(w, "metrics without a store", s.metrics()[:3], "503")
}

func TestACheckBlockPassesOnlyWithAStoreAndItsSchedule(t *testing.T) {
	inBoth(t, func(w *world) {
		check := w.module("check", `data "agecask_status" "app" { schedule = "app" }
data "agecask_status" "typo" { schedule = "ap" }
output "app" { value = "${data.agecask_status.app.healthy} ${join(";", data.agecask_status.app.problems)}" }
output "typo" { value = "${data.agecask_status.typo.healthy} ${join(";", data.agecask_status.typo.problems)}" }`)
		check.tf("plan").ok(`app = "false there is no store`)
		w.write("app/data.txt", "first")
		w.declare(w.appHCL(), scheduleHCL("broken", "app", "nowhere"))
		check.tf("plan").ok(`app = "true "`, `typo = "false schedule \"ap\" is not declared"`)
	})
}

func TestTheActionBacksUpBeforeAChange(t *testing.T) {
	w := inTerraform(t)
	noise := make([]byte, 3<<20)
	rand.Read(noise)
	w.write("app/noise", string(noise))
	w.declare(w.directoryHCL("disk"), w.filesHCL("app"), scheduleHCL("shop-nightly", "app", "disk", "paused = true", set("bandwidth_limit", "1MiB")))
	example, err := os.ReadFile(filepath.Join(testenv.Root(), "examples/actions/agecask_backup/action.tf"))
	must(t, err)
	migration := w.module("migration", `provider "agecask" { wait_timeout = "1s" }`, string(example))

	migration.apply().fails(`runner "main" has had no daemon for 1s`).without("Creation complete")
	w.once().fails("backup cancelled")
	w.daemon()
	migration.apply().ok("of about 3.0 MiB", "made backup", "Creation complete")
	equal(w, "backups, of which the abandoned request made none", len(w.artifacts()), 1)

	w.remove("app/noise")
	migration.apply("-replace=terraform_data.migration").fails("is suspect").without("Creation complete")
}
