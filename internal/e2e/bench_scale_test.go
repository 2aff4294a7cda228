package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// hastyStore fills a directory store that nothing else is using, without locks or fsync.
type hastyStore struct {
	store.Store
	w *world
}

func (s hastyStore) Put(_ context.Context, key store.Key, data []byte, _ store.Version) error {
	s.w.write(filepath.Join("store", string(key)+".json"), string(data))
	return nil
}

func (w *world) hastyWorkspace() store.Workspace {
	directory, err := store.OpenDirectory(w.path("store"))
	must(w, err)
	workspace, err := store.Connect(w.Context(), hastyStore{directory, w}, spec.DefaultWorkspace)
	must(w, err)
	return workspace
}

func counted(count int, resource string) string {
	resource = strings.Replace(resource, "{", fmt.Sprintf("{\n count = %d", count), 1)
	return strings.Replace(resource, `= "many"`, `= "many-${count.index}"`, 1)
}

func BenchmarkPlan(b *testing.B) {
	w := newWorld(b, "terraform")
	w.declare(w.directoryHCL("disk"), w.filesHCL("app"), counted(995, scheduleHCL("many", "app", "disk")))
	w.write("builtin/main.tf", "resource \"terraform_data\" \"many\" {\n count = 1000\n input = { name = \"many-${count.index}\", every = \"1d\" }\n}")
	module{w, "builtin"}.apply().ok()
	plan := func(name, dir string) contestant {
		return w.command(name, testenv.Tool(b, "terraform"), "-chdir="+dir, "plan", "-detailed-exitcode")
	}
	race(b, w, 5, plan("agecask", "backup"), plan("terraform_data", "builtin"))
}

// addDays gives each artifact a proven twin on each of so many days before it.
func (w *world) addDays(days int) {
	ctx, workspace := w.Context(), w.hastyWorkspace()
	key, err := keys.ParseSigner([]byte(w.read("runner.key")))
	must(w, err)
	trail := audit.NewTrail(workspace, "main", key)
	for _, original := range w.artifacts() {
		entry, err := catalog.Load(ctx, workspace, original.ID)
		must(w, err)
		sidecar, err := archive.ParseSidecar([]byte(entry.Sidecar))
		must(w, err)
		for range days {
			sidecar.CreatedAt = sidecar.CreatedAt.AddDate(0, 0, -1)
			sidecar.ID = store.NewID(sidecar.CreatedAt)
			sidecar.Key = sidecar.Stem().Object()
			text, err := sidecar.Encode()
			must(w, err)
			entry.ID, entry.Sidecar = sidecar.ID, string(text)
			entry.Signature, err = key.Sign(keys.SidecarNamespace, text)
			must(w, err)
			must(w, trail.Append(ctx, audit.Event{Type: audit.BackupCompleted, Artifact: entry.ID, Backup: audit.BackupOf(sidecar, entry.Sidecar, key.Public())}))
			must(w, catalog.Add(ctx, workspace, entry))
		}
	}
}

// Both catalogues have 100 schedules: one with a backup of each, and one with 1,000.
func BenchmarkHundredThousandArtifacts(b *testing.B) {
	worlds := map[string]*world{"large": newWorld(b, "terraform"), "small": newWorld(b, "terraform")}
	for _, w := range worlds {
		w.write("app/data.txt", "data")
		w.declare(w.directoryHCL("disk"), w.filesHCL("app"), counted(100, scheduleHCL("many", "app", "disk")))
		w.once().ok()
		w.module("latest", `data "agecask_artifacts" "app" { source = "app" }`, `output "latest" { value = data.agecask_artifacts.app.latest.id }`)
	}
	worlds["large"].addDays(999)
	agecask := filepath.Join(worlds["large"].bin, "agecask")
	for name, command := range map[string][]string{
		"LatestInTerraform": {testenv.Tool(b, "terraform"), "-chdir=latest", "plan"},
		"LatestInCLI":       {agecask, "list", "--source=app", "--limit=1"},
		"Status":            {agecask, "status"},
		"AuditLog":          {agecask, "audit", "log"},
	} {
		b.Run(name, func(b *testing.B) {
			worlds["large"].TB = b
			race(b, worlds["small"], 9, worlds["small"].command("small", command[0], command[1:]...), worlds["large"].command("large", command[0], command[1:]...))
		})
	}
}

func cpuTime(w *world, pid int) time.Duration {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	must(w, err)
	var user, system time.Duration
	_, err = fmt.Sscan(strings.Join(strings.Fields(string(stat))[13:15], " "), &user, &system)
	must(w, err)
	return (user + system) * 10 * time.Millisecond
}

func BenchmarkIdleDaemon(b *testing.B) {
	const schedules, watched = 10_000, 2 * time.Minute
	w := newWorld(b, "terraform")
	w.write("app/data.txt", "data")
	w.declare(w.directoryHCL("disk"), w.filesHCL("app"))
	workspace := w.hastyWorkspace()
	for n := range schedules {
		_, err := declared.Create(b.Context(), workspace, spec.Schedule{
			Name: fmt.Sprint("many-", n), Source: "app", Destinations: []string{"disk"}, Recipients: []string{w.ops, w.offline},
			Every: "7d", RunOnCreate: new(false),
		}, "bench")
		must(b, err)
	}
	w.once().ok() // puts the declarations on record
	daemon := w.agecask("daemon", "--key", "runner.key", "--listen", "127.0.0.1:0")
	w.await(daemon, "daemon started")
	time.Sleep(20 * time.Second)
	before := cpuTime(w, daemon.cmd.Process.Pid)
	time.Sleep(watched)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(100*(cpuTime(w, daemon.cmd.Process.Pid)-before).Seconds()/watched.Seconds(), "%-of-a-core")
}
