package e2e

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// commands returns what a page of the manual says to type, from one heading up to another.
func commands(t *testing.T, page, from, to string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testenv.Root(), "templates", "guides", page+".md.tmpl"))
	must(t, err)
	_, rest, _ := strings.Cut(string(text), "\n## "+from+"\n")
	section, _, found := strings.Cut(rest, "\n## "+to+"\n")
	var script strings.Builder
	for _, block := range shellBlock.FindAllStringSubmatch(section, -1) {
		script.WriteString(block[1])
	}
	if !found || script.Len() == 0 {
		t.Fatalf("%s has no commands between %q and %q", page, from, to)
	}
	return script.String()
}

// newcomer is a user who is not root, with an empty home and nothing of agecask on PATH.
type newcomer struct {
	*testing.T
	home string
	env  []string
}

// newNewcomer has cli under the name terraform.
func newNewcomer(t *testing.T, cli string) newcomer {
	n := newcomer{T: t, home: t.TempDir()}
	tools := t.TempDir()
	must(t, os.Symlink(testenv.Tool(t, cli), filepath.Join(tools, "terraform")))
	n.env = []string{"HOME=" + n.home, "PATH=" + tools + ":/usr/bin:/bin", "CHECKPOINT_DISABLE=1", "AWS_EC2_METADATA_DISABLED=true", "TF_CLI_ARGS=-no-color"}
	return n
}

// withGo lends this user's Go and its caches, so that only the project is compiled.
func (n newcomer) withGo() newcomer {
	output, err := exec.Command("go", "env", "GOROOT", "GOCACHE", "GOMODCACHE").Output()
	must(n, err)
	paths := strings.Split(string(output), "\n")
	n.env = append(n.env, n.env[1]+":"+filepath.Join(paths[0], "bin"), "GOCACHE="+paths[1], "GOMODCACHE="+paths[2], "GOPROXY=off")
	return n
}

func (n newcomer) types(script string, phrases ...string) {
	n.Helper()
	log, err := os.Create(filepath.Join(n.TempDir(), "log")) // a pipe would be held open by a daemon that a failure left
	must(n, err)
	defer log.Close()
	shell := exec.Command("bash", "-euxc", "test $(id -u) != 0\n"+script+"\nwait")
	shell.Dir, shell.Env, shell.Stdout, shell.Stderr = n.home, n.env, log, log
	if shell.SysProcAttr = testenv.Unprivileged(); shell.SysProcAttr == nil {
		shell.SysProcAttr = &syscall.SysProcAttr{}
	}
	shell.SysProcAttr.Setpgid = true
	must(n, shell.Start())
	if err = shell.Wait(); err != nil {
		_ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL)
	}
	output, _ := os.ReadFile(log.Name())
	if err != nil {
		n.Fatalf("%v\n%s", err, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(string(output), phrase) {
			n.Fatalf("%q was not printed\n%s", phrase, output)
		}
	}
}

func (n newcomer) followsQuickStart(install string) {
	n.Helper()
	n.types(install+commands(n.T, "quick-start", "Make keys", "Next"), "notes-nightly", "+ cat restored/todo.txt\nBuy tea.\n")
}

// publish commits the working tree, as it is now, to a new repository.
func publish(t *testing.T) (url string) {
	repository := t.TempDir()
	for _, args := range [][]string{{"init", "--quiet"}, {"add", "--all"}, {"commit", "--quiet", "--message", "Publish"}} {
		git := exec.Command(testenv.Tool(t, "git"), append([]string{"-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
		git.Env = []string{"GIT_DIR=" + repository, "GIT_WORK_TREE=" + testenv.Root()}
		if output, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return "file://" + repository
}

func TestQuickStart(t *testing.T) {
	t.Parallel()
	platform := runtime.GOOS + "_" + runtime.GOARCH
	developer := newNewcomer(t, "terraform").withGo()
	developer.followsQuickStart("git clone " + publish(t) + " clone\ncd clone\n" + commands(t, "quick-start", "Install", "Make keys"))

	t.Run("a reinstall takes effect under both lock files", func(t *testing.T) {
		developer := newcomer{t, developer.home, developer.env}
		developer.types(`
			tofu() { `+testenv.Tool(t, "tofu")+` "$@"; }
			mkdir opentofu && cp agecask-start/{main.tf,*.pub,*.recipient} opentofu
			tofu -chdir=opentofu init
			echo 'package main; import "os"; func init() { os.WriteFile("rebuilt", nil, 0o600) }' > clone/rebuilt.go
			make -C clone install
			rm clone/rebuilt.go
			export AGECASK_STORE=~/agecask-start/store
			terraform -chdir=agecask-start plan -detailed-exitcode && terraform -chdir=agecask-start init
			tofu -chdir=opentofu validate && tofu -chdir=opentofu init
			ls agecask-start/rebuilt opentofu/rebuilt`, "No changes", "OpenTofu has been successfully initialized", "Terraform has been successfully initialized")
	})

	for _, tool := range []string{"zip", "shasum", "dpkg-deb"} {
		testenv.Tool(t, tool)
	}
	developer.types("make -C clone dist PLATFORMS=" + platform + "\nmv clone/dist .\nrm -r clone\ncd dist\nshasum -a 256 --check *SHA256SUMS")
	download := "cp " + filepath.Join(developer.home, "dist") + "/* .\n"

	t.Run("from the archives", func(t *testing.T) {
		newNewcomer(t, "tofu").followsQuickStart(download + commands(t, "installing", "Archives", "Lock files"))
	})
	t.Run("from the Debian package", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			testenv.Missing(t, "Linux")
		}
		n := newNewcomer(t, "terraform")
		n.followsQuickStart(download + commands(t, "installing", "Debian package", "Archives"))
		root := filepath.Join(n.home, "agecask-package")
		for _, name := range []string{"usr/bin/agecask", "usr/share/terraform/plugins/terraform.local/agecask/agecask/" + version.Number + "/provider"} {
			binary, err := elf.Open(filepath.Join(root, name))
			must(t, err)
			defer binary.Close()
			if binary.Section(".interp") != nil {
				t.Errorf("%s is not static", name)
			}
		}
		n.checksUnit(root)
	})
}

// checksUnit has systemd judge the package's unit, alone and with the drop-in for restores.
func (n newcomer) checksUnit(root string) {
	testenv.Tool(n, "systemd-analyze")
	// systemd-analyze only warns of a setting that it does not know.
	check := `
		sed -i "s#=/usr/bin/agecask#=$PWD/usr/bin/agecask#" $(find lib/systemd -type f)
		systemd-analyze verify --man=no lib/systemd/system/agecask.service 2> complaints || { cat complaints; exit 1; }
		grep agecask complaints && exit 1
		systemd-analyze security --offline=true --threshold=30 lib/systemd/system/agecask.service
	`
	n.types("cd "+root+check, "Overall exposure level")
	n.types("cd "+root+"\ninstall -D -m 644 -t lib/systemd/system/agecask.service.d usr/share/doc/agecask/examples/systemd/restore.conf"+check, "Overall exposure level")
}
