package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// BenchmarkInterfaces times each everyday action once, on each store, with 20 schedules and with 200.
func BenchmarkInterfaces(b *testing.B) {
	header, actions, cells := "ms", []string{}, map[string]string{}
	for _, kind := range []struct {
		name    string
		address func() string
	}{
		{"directory", b.TempDir},
		{"postgres", testenv.Postgres(b, 18).StoreAddress},
		{"s3", func() string { return testenv.MinIO(b).StoreAddress(b) }},
	} {
		for _, schedules := range []int{20, 200} {
			header += fmt.Sprintf("\t%s %d", kind.name, schedules)
			w := newWorld(b, "terraform")
			w.logIn()
			w.env = append(w.env, "AGECASK_STORE="+kind.address())
			w.everyAction(schedules, func(action string, do func()) {
				began := time.Now()
				if do(); cells[action] == "" {
					actions = append(actions, action)
				}
				cells[action] += fmt.Sprintf("\t%d", time.Since(began).Milliseconds())
			})
		}
	}
	b.ReportMetric(0, "ns/op")
	table := tabwriter.NewWriter(b.Output(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, header)
	for _, action := range actions {
		fmt.Fprintln(table, action+cells[action])
	}
	must(b, table.Flush())
}

func (w *world) everyAction(schedules int, timed func(action string, do func())) {
	w.write("app/data.txt", "data")
	var m module
	timed("terraform apply", func() {
		m = w.declare(w.directoryHCL("disk"), w.filesHCL("app"), counted(schedules, scheduleHCL("many", "app", "disk", "retention { last = 3 }")))
	})
	timed("terraform plan", func() { m.settled() })
	timed("daemon --once, all due", func() { w.once().ok() })
	timed("daemon --once, none due", func() { w.once().ok() })
	id, site := w.latest().ID, w.site("--key=runner.key", "--identity=ops.identity")
	defer site.signal(syscall.SIGTERM)
	for _, line := range []string{
		"status", "list", "runs", "audit log", "audit verify", "prune --dry-run", "kit", "check", "verify ID", "ls ID --identity=ops.identity",
		"backup many-0 --wait", "hold ID", "restore ID --yes",
	} {
		timed("agecask "+line, func() { w.agecask(strings.Fields(strings.Replace(line, "ID", id, 1))...).ok() })
	}
	timed("terraform apply, a restore", func() { w.restoreApp("INC-1").apply().ok() })
	for _, path := range []string{"/v1/status", "/v1/backups", "/v1/runs", "/v1/audit", "/metrics", "/", "/schedules/many-0", "/backups", "/audit"} {
		timed("GET "+path, func() { equal(w, path, strings.HasPrefix(site.get(path, site.token), "200"), true) })
	}
	w.env = append(w.env, "AGECASK_STORE="+site.url, "AGECASK_TOKEN="+site.token)
	timed("agecask status, by the API", func() { w.agecask("status").ok() })
	timed("agecask list, by the API", func() { w.agecask("list").ok() })
	timed("terraform plan, by the API", func() { m.settled() })
}
