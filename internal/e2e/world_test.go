package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = testenv.Must

var binaries = sync.OnceValues(func() (string, error) {
	dir, err := testenv.SharedDir()
	if err != nil {
		return "", err
	}
	build := exec.Command("go", "build", "-o", dir, ".", "./daemon/cmd/agecask")
	build.Dir = testenv.Root()
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, output)
	}
	return dir, nil
})

// transcript is output that a process writes while a test reads it.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// world is one host: a directory with a store, keys and data, and the programs that run in it.
type world struct {
	testing.TB
	dir, bin string
	// cli is terraform or tofu.
	cli string
	env []string
	// launcher, if set, is the command that starts each program.
	launcher []string
	// printed is all that any program has printed.
	printed transcript
	// The public keys of runner.key, ops.identity and offline.identity.
	runnerKey, ops, offline string
}

func newWorld(t testing.TB, cli string) *world {
	t.Helper()
	bin, err := binaries()
	must(t, err)
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	w := &world{TB: t, dir: dir, bin: bin, cli: cli}
	w.write("terraformrc", fmt.Sprintf("provider_installation {\n dev_overrides {\n \"terraform.local/agecask/agecask\" = %q\n }\n}\n", bin))
	must(t, os.Mkdir(w.path("tmp"), 0o700))
	w.env = []string{"AGECASK_STORE=" + w.path("store"), "TF_CLI_CONFIG_FILE=" + w.path("terraformrc"), "TF_IN_AUTOMATION=1", "HOME=" + dir, "PATH=" + os.Getenv("PATH")}
	w.env = append(w.env, "GOGC="+os.Getenv("GOGC")) // as make sets it, for Terraform
	w.prependPath(bin)
	w.runnerKey = w.agecask("keygen", "runner", "runner.key").line()
	w.ops = w.agecask("keygen", "identity", "ops.identity").line()
	w.offline = w.agecask("keygen", "identity", "offline.identity").line()
	return w
}

// inTerraform is the world of a test whose subject is not the Terraform CLI.
func inTerraform(t *testing.T) *world {
	t.Parallel()
	return newWorld(t, "terraform")
}

// inBoth runs a test under Terraform and under OpenTofu.
func inBoth(t *testing.T, test func(*world)) {
	t.Parallel()
	for _, cli := range []string{"terraform", "tofu"} {
		t.Run(cli, func(t *testing.T) {
			t.Parallel()
			test(newWorld(t, cli))
		})
	}
}

func (w *world) prependPath(dir string) {
	for i, variable := range w.env {
		if rest, ok := strings.CutPrefix(variable, "PATH="); ok {
			w.env[i] = "PATH=" + dir + ":" + rest
		}
	}
}

func (w *world) path(elements ...string) string {
	return filepath.Join(append([]string{w.dir}, elements...)...)
}

func (w *world) write(name, content string) {
	w.Helper()
	must(w, os.MkdirAll(filepath.Dir(w.path(name)), 0o755))
	must(w, os.WriteFile(w.path(name), []byte(content), 0o644))
}

func (w *world) read(name string) string {
	w.Helper()
	content, err := os.ReadFile(w.path(name))
	must(w, err)
	return string(content)
}

func (w *world) exists(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

func (w *world) glob(pattern string) []string {
	w.Helper()
	matches, err := filepath.Glob(w.path(pattern))
	must(w, err)
	return matches
}

func (w *world) remove(names ...string) {
	w.Helper()
	for _, name := range names {
		must(w, os.RemoveAll(w.path(name)))
	}
}

// process is a program that has been started.
type process struct {
	*world
	cmd            *exec.Cmd
	stdout, stderr transcript
	wait           func() error
}

func (w *world) start(stdin, program string, args ...string) *process {
	w.Helper()
	command := slices.Concat(w.launcher, []string{program}, args)
	p := &process{world: w, cmd: exec.Command(command[0], command[1:]...)}
	environment.RLock()
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdin = w.dir, append(os.Environ(), w.env...), strings.NewReader(stdin)
	environment.RUnlock()
	if !strings.HasSuffix(program, w.cli) { // a plugin's socket needs a short path
		p.cmd.Env = append(p.cmd.Env, "TMPDIR="+w.path("tmp"))
	}
	p.cmd.Stdout, p.cmd.Stderr = io.MultiWriter(&p.stdout, &w.printed), io.MultiWriter(&p.stderr, &w.printed)
	must(w, p.cmd.Start())
	p.wait = sync.OnceValue(p.cmd.Wait)
	w.Cleanup(func() { p.signal(syscall.SIGKILL) })
	return p
}

// signal returns when the process has ended.
func (p *process) signal(s syscall.Signal) {
	_ = p.cmd.Process.Signal(s) // it may have ended already
	_ = p.wait()
}

// output undoes Terraform's wrapping of lines.
func (p *process) output() string {
	return strings.Join(strings.Fields(p.stdout.String()+" "+p.stderr.String()), " ")
}

func (p *process) exits(code int, phrases ...string) *process {
	p.Helper()
	err := p.wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || p.cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%s: %v, want exit code %d\n%s%s", p.cmd, err, code, &p.stdout, &p.stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.output(), phrase) {
			p.Fatalf("%s did not print %q\n%s%s", p.cmd, phrase, &p.stdout, &p.stderr)
		}
	}
	return p
}

func (p *process) ok(phrases ...string) *process {
	p.Helper()
	return p.exits(0, phrases...)
}

func (p *process) fails(phrases ...string) *process {
	p.Helper()
	return p.exits(1, phrases...)
}

func (p *process) without(phrase string) *process {
	p.Helper()
	if strings.Contains(p.output(), phrase) {
		p.Fatalf("%s printed %q\n%s%s", p.cmd, phrase, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) line() string {
	p.Helper()
	return strings.TrimSpace(p.ok().stdout.String())
}

func decode[T any](p *process) (value T) {
	p.Helper()
	must(p, json.Unmarshal([]byte(p.line()), &value))
	return value
}

func (w *world) run(program string, args ...string) *process {
	w.Helper()
	return w.start("", program, args...)
}

func (w *world) agecask(args ...string) *process {
	w.Helper()
	return w.run(filepath.Join(w.bin, "agecask"), args...)
}

// once runs the daemon's single pass, without an identity unless args give one.
func (w *world) once(args ...string) *process {
	w.Helper()
	return w.agecask(append([]string{"daemon", "--key", "runner.key", "--once"}, args...)...)
}

// daemon starts one that holds the identity of ops.
func (w *world) daemon() *process {
	w.Helper()
	p := w.agecask("daemon", "--key", "runner.key", "--identity", "ops.identity")
	w.await(p, "daemon started")
	return p
}

func (w *world) await(p *process, phrase string) {
	w.Helper()
	w.sees("the output", p.output, phrase)
}

func (w *world) artifacts(args ...string) []catalog.Summary {
	w.Helper()
	return decode[[]catalog.Summary](w.agecask(append([]string{"list", "--json"}, args...)...))
}

func (w *world) latest(args ...string) catalog.Summary {
	w.Helper()
	list := w.artifacts(args...)
	if len(list) == 0 {
		w.Fatal("no backup is listed")
	}
	return list[0]
}

// backUp makes a manual backup.
func (w *world) backUp(schedule string) catalog.Summary {
	w.Helper()
	w.agecask("backup", schedule).ok()
	w.once().ok()
	return w.latest("--schedule", schedule)
}

func (w *world) records(args ...string) []audit.Record {
	w.Helper()
	return decode[[]audit.Record](w.agecask(append([]string{"audit", "log", "--json"}, args...)...))
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}
