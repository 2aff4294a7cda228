package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// cramp returns the same host as seen from a mount namespace, where a directory is a file system with a limit, such as size=1m.
func (w *world) cramp(dir, limit string) *world {
	w.Helper()
	must(w, os.MkdirAll(w.path(dir), 0o700))
	unshare := []string{"--user", "--map-root-user", "--mount"}
	if exec.Command("unshare", append(unshare, "mount", "-t", "tmpfs", "tmpfs", w.path(dir))...).Run() != nil {
		testenv.Missing(w, "a user namespace to mount a small file system in")
	}
	const mount = `(cd "$0"; mount -t tmpfs -o "$1" tmpfs "$0"; cp -a . "$0"); echo mounted; exec sleep 1d`
	holder := w.run("unshare", append(unshare, "sh", "-ec", mount, w.path(dir), limit)...)
	w.await(holder, "mounted")
	enter := []string{"nsenter", fmt.Sprint("--target=", holder.cmd.Process.Pid), "--user", "--mount", "--preserve-credentials", "--wd"}
	return &world{TB: w.TB, dir: w.dir, bin: w.bin, cli: w.cli, env: w.env, launcher: enter}
}

func (w *world) fillUp(dir string) {
	w.Helper()
	w.run("cp", "/dev/zero", dir+"/.filler").fails("No space left")
}

func (w *world) makeRoom(dir string) {
	w.Helper()
	w.run("rm", dir+"/.filler").ok()
}

func TestAStoreThatFillsUpRefusesNewWorkAndLosesNone(t *testing.T) {
	w := inTerraform(t)
	w.write("host.hcl", heldConfig)
	w.write("hold", "")
	w.write("app/data.txt", "first")
	w.declare(w.appHCL(), sourceHCL("slow", `command { name = "slow" }`), scheduleHCL("slow", "slow", "disk"))
	w = w.cramp("store", "size=1m")
	daemon := w.agecask("daemon", "--key=runner.key", "--config=host.hcl")
	testenv.Eventually(w, "a backup, and a dump under way", func() bool { return w.exists("dumping") && len(w.artifacts()) == 1 })

	w.fillUp("store")
	w.remove("hold")
	w.agecask("backup", "app").fails("no space left")
	w.once().fails("no space left")
	w.await(daemon, "no space left")
	w.agecask("restore", w.latest().ID, "--from=disk", "--signer=runner.key.pub", "--identity=ops.identity", "--into=rescued", "--yes").ok()
	equal(w, "backups of the dump, while its intent cannot be stored", len(w.glob("disk/default/slow/*.json")), 0)

	w.makeRoom("store")
	testenv.Eventually(w, "the dump's backup", func() bool { return len(w.artifacts("--schedule=slow")) == 1 })
	w.agecask("backup", "app", "--wait").ok()
	equal(w, "the dump's objects", len(w.glob("disk/default/slow/*")), 3)
	w.agecask("audit", "verify").ok()
}

func TestFullStagingFailsABackupByNameAndLeavesNothing(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	w.declare(w.directoryHCL("disk"), w.filesHCL("app"), scheduleHCL("app", "app", "disk", "paused = true"))
	w = w.cramp("tmp", "size=1m")
	w.daemon()
	w.agecask("backup", "app", "--wait").ok()

	w.fillUp("tmp")
	w.agecask("backup", "app", "--wait").fails(w.path("tmp"), "no space left")
	equal(w, "objects", len(w.glob("disk/default/app/*")), 3)
	equal(w, "staged files", w.run("find", "tmp", "-type", "f", "-size", "+0", "!", "-name", ".filler").line(), "")
	w.makeRoom("tmp")
	w.agecask("backup", "app", "--wait").ok()
}

func TestATargetThatFillsUpDuringALoadIsLeftAsItWas(t *testing.T) {
	w := inTerraform(t)
	for n := range 300 {
		w.write(fmt.Sprint("app/", n), "x")
	}
	id := w.withApp()
	w = w.cramp("small", "size=1g,nr_inodes=100") // the check for room passes
	w.daemon()
	w.agecask("restore", id, "--into="+w.path("small/copy"), "--yes").fails("no space left")
	equal(w, "what is left", w.run("ls", "-A", "small").line(), "")
	w.agecask("restore", id, "--into="+w.path("copy"), "--yes").ok()
	w.run("diff", "-r", "app", "copy").ok()
}
