package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// skewSource goes into package time. The link "skew" in the working directory holds the seconds to add.
const skewSource = `package time

import ("syscall"; "unsafe")

func skewedNow() (int64, int32, int64) {
	here, link, text := -100, [5]byte{'s', 'k', 'e', 'w'}, [20]byte{}
	// Raw, as timers call this from within the scheduler.
	n, _, _ := syscall.RawSyscall6(syscall.SYS_READLINKAT, uintptr(here), uintptr(unsafe.Pointer(&link)), uintptr(unsafe.Pointer(&text)), 20, 0, 0)
	skew, _ := atoi(text[:max(int(n), 0)])
	sec, nsec, mono := runtimeNow()
	return sec + int64(skew), nsec, mono
}`

// buildSkewable returns a directory with an agecask whose wall clock can be set while its monotonic
// one goes on, which neither a fake clock nor a namespace allows. Every package is compiled anew.
func buildSkewable(t *testing.T) string {
	w := &world{TB: t, dir: t.TempDir()}
	goTool := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Stderr = testenv.Root(), t.Output()
		output, err := cmd.Output()
		must(t, err)
		return strings.TrimSpace(string(output))
	}
	stock := goTool("list", "-f", "{{.Dir}}", "time")
	source, err := os.ReadFile(filepath.Join(stock, "time.go"))
	must(t, err)
	w.write("time.go", strings.Replace(string(source), ":= runtimeNow()", ":= skewedNow()", 1))
	w.write("skew.go", skewSource)
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(stock, "time.go"): w.path("time.go"), filepath.Join(stock, "skew.go"): w.path("skew.go"),
	}})
	must(t, err)
	w.write("overlay.json", string(overlay))
	goTool("build", "-overlay", w.path("overlay.json"), "-o", w.dir, "./daemon/cmd/agecask")
	return w.dir
}

// heldConfig has a command wait, each time that it runs, for as long as the file "hold" is there.
const heldConfig = `
command "notes" {
  dump    = ["cat", "notes/live"]
  restore = ["sh", "-c", "touch loading; while [ -e hold ]; do sleep 0.1; done; cat > \"notes/$AGECASK_INTO\""]
  list    = ["ls", "notes"]
}
command "slow" {
  dump    = ["sh", "-c", "touch dumping; while [ -e hold ]; do sleep 0.1; done; echo all"]
  restore = ["false"]
}
`

func TestAClockThatIsSetUnderRunningDaemonsCostsNoWork(t *testing.T) {
	if !testenv.Soaking() {
		t.Skip("its build takes minutes; make soak runs it")
	}
	const day = 24 * time.Hour
	skewable := buildSkewable(t)
	for jump, makesDue := range map[time.Duration]bool{61 * time.Minute: true, 40 * day: true, -2 * time.Hour: false, -40 * day: true} {
		t.Run(jump.String(), func(t *testing.T) {
			w := inTerraform(t)
			w.write("notes/live", "precious")
			w.write("hold", "")
			w.declare(w.directoryHCL("disk"), sourceHCL("notes", `command { name = "notes" }`), sourceHCL("slow", `command { name = "slow" }`),
				strings.Replace(scheduleHCL("notes", "notes", "disk", "retention { last = 1 }"), `"1d"`, `"1h"`, 1), scheduleHCL("slow", "slow", "disk", "paused = true"))
			w.bin = skewable
			for _, host := range []string{"a", "b"} {
				w.write(host+".hcl", heldConfig+"concurrency = 4\n"+set("staging_dir", w.path("staging-"+host)))
				w.await(w.agecask("daemon", "--key=runner.key", "--identity=ops.identity", "--config="+host+".hcl"), "daemon started")
			}
			testenv.Eventually(w, "the first backup", func() bool { return len(w.artifacts()) == 1 })
			first := w.latest().ID
			restore, backup := w.agecask("restore", first, "--into=copy", "--yes"), w.agecask("backup", "slow", "--wait")
			testenv.Eventually(w, "the work to begin", func() bool { return w.exists("loading") && w.exists("dumping") })

			must(w, os.Symlink(fmt.Sprint(int(jump.Seconds())), w.path("skew")))
			time.Sleep(queue.LeaseTime) // any takeover has happened by then
			backups := func() int { return len(w.glob("disk/default/notes/*.json")) }
			if makesDue {
				testenv.Eventually(w, "a backup beside the one in use", func() bool { return backups() == 2 })
			} else {
				equal(w, "backups", backups(), 1)
			}

			w.remove("hold")
			restore.ok()
			backup.ok()
			equal(w, "the copy", w.read("notes/copy"), "precious")
			w.agecask("backup", "notes", "--wait").ok()
			byNewClock := func(a catalog.Summary) bool { return (time.Until(a.CreatedAt) - jump).Abs() < 10*time.Minute }
			equal(w, "a backup is dated by the new clock", slices.ContainsFunc(w.artifacts(), byNewClock), true)
			w.agecask("runs").ok().without("interrupted").without("failed")
			w.agecask("audit", "verify").ok()
		})
	}
}
