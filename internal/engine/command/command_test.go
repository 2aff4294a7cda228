package command

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = testenv.Must

func sh(script string, args ...string) host.Program {
	return append(host.Program{"sh", "-euc", script}, args...)
}

// folders is a service whose databases are the folders in root. It wants the tests' password.
func folders(t *testing.T, root string, directory bool) host.Command {
	password := filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(password, []byte(testenv.Password), 0o600))
	run := func(script string) host.Program {
		return sh(`[ "$KEY" = "$(cat "$1")" ] || { printf "denied: %s" "$KEY" >&2; exit 1; }; cd "$0"; `+script, root, password)
	}
	c := host.Command{
		Name: "folders", PasswordEnv: "KEY", Directory: directory, List: run("ls"), Remove: run(`rm -rf "./$AGECASK_INTO"`),
		Dump: run(`cd "./$AGECASK_DATABASE"; tar -cf - .`), Restore: run(`mkdir "./$AGECASK_INTO"; cd "./$AGECASK_INTO"; tar -xf -`),
	}
	if directory {
		c.Dump, c.Restore = run(`cp -R "./$AGECASK_DATABASE/." "$AGECASK_DIRECTORY"`), run(`cp -R "$AGECASK_DIRECTORY" "./$AGECASK_INTO"`)
	}
	return c
}

func conform(t *testing.T, directory bool, in *spec.Kubernetes) {
	root := t.TempDir()
	command := folders(t, root, directory)
	enginetest.Conform(t, enginetest.Subject{
		Create: func(t *testing.T, name string) {
			must(t, os.Mkdir(filepath.Join(root, name), 0o700))
			enginetest.Shell(t, filepath.Join(root, name), `echo '{"x": "backed up"}' > records.jsonl`)
		},
		Enrich: func(t *testing.T, name string) {
			enginetest.Shell(t, filepath.Join(root, name), `mkdir blobs; head -c 5000000 /dev/urandom > 'blobs/a 😀'`)
		},
		Open: func(name string, env engine.Env) (engine.Engine, error) {
			env.Commands, env.Own = host.Commands{command}, []engine.OwnPath{{Path: string(env.Scratch), What: "staging"}}
			return New(spec.Command{Name: command.Name, Database: name, Password: &spec.Secret{Env: testenv.PasswordVariable}, Kubernetes: in}, env)
		},
		Exists: func(t *testing.T, name string) bool { return enginetest.PathExists(t, filepath.Join(root, name)) },
		Contents: func(t *testing.T, name string) string {
			return enginetest.Shell(t, filepath.Join(root, name), "find . -type f -exec cksum {} + | sort")
		},
		WrongPassword: "denied: [redacted]",
	})
}

func TestConformance(t *testing.T) {
	t.Run("stream", func(t *testing.T) { conform(t, false, nil) })
	t.Run("directory", func(t *testing.T) { conform(t, true, nil) })
	t.Run("pod", func(t *testing.T) { conform(t, false, testenv.Kubernetes(t).NewPod(t).Settings) })
}

func open(t *testing.T, h *enginetest.Host, c host.Command) engine.Engine {
	t.Helper()
	h.Env.Commands = host.Commands{c}
	source, err := New(spec.Command{Name: c.Name}, h.Env)
	must(t, err)
	return source
}

func TestDumpThatIsNotWholeFails(t *testing.T) {
	h := enginetest.NewHost(t)
	for _, c := range []struct {
		host.Command
		want string
	}{
		{host.Command{Dump: sh("head -c 100 /dev/zero; echo disk on fire >&2; exit 1")}, "disk on fire"},
		{host.Command{Dump: sh("echo all; kill -KILL $$")}, "killed"},
		{host.Command{Dump: sh("true")}, "wrote nothing"},
		{host.Command{Dump: host.Program{"no-such-program"}}, "needs no-such-program"},
		{host.Command{Directory: true, Dump: sh(`touch "$AGECASK_DIRECTORY/half"; exit 2`)}, "exit status 2"},
		{host.Command{Directory: true, Dump: sh("echo elsewhere")}, "wrote nothing"},
	} {
		_, err := h.TryBackUp(t.Context(), open(t, h, c.Command))
		enginetest.WantError(t, err, c.want)
	}
}

func TestRestoreThatIsNotWholeFails(t *testing.T) {
	h, o := enginetest.NewHost(t), spec.RestoreOptions{Into: "copy"}
	backup := h.BackUp(open(t, h, host.Command{Dump: sh("head -c 9000000 /dev/urandom")}))
	for _, c := range []struct {
		host.Command
		want    string
		touched bool
	}{
		{host.Command{Restore: sh("echo no room >&2; exit 1")}, "no room", true},
		{host.Command{Restore: sh("head -c 10")}, "before it had read the whole dump", true},
		{host.Command{Restore: sh("cat"), List: sh("echo other")}, `list does not show "copy"`, true},
		{host.Command{Restore: sh("cat"), List: sh("exit 1")}, "listing the names", false},
		{host.Command{Restore: sh("cat"), List: sh(`printf 'a\r\ncopy\r\n'`)}, "exists already", false},
		{host.Command{Restore: sh("true"), Directory: true}, "the backup is a stream", false},
	} {
		enginetest.WantError(t, h.Load(open(t, h, c.Command), backup, o), c.want)
		enginetest.Equal(t, c.want+": touched", h.Touched, c.touched)
	}

	small := h.BackUp(open(t, h, host.Command{Dump: sh("echo fits; echo in a pipe")}))
	enginetest.WantError(t, h.Load(open(t, h, host.Command{Restore: sh("read -r first")}), small, o), "before it had read the whole dump")

	committed := filepath.Join(t.TempDir(), "committed")
	backup.Object = backup.Object[:len(backup.Object)*3/4]
	err := h.Load(open(t, h, host.Command{Restore: sh(`cat; touch "$0"`, committed)}), backup, o)
	if err == nil || enginetest.PathExists(t, committed) {
		t.Errorf("a cut archive gave %v, or was committed", err)
	}
}

func TestOnlyACommandWithRemoveIsARemover(t *testing.T) {
	_, removes := open(t, enginetest.NewHost(t), host.Command{}).(engine.Remover)
	enginetest.Equal(t, "a remover", removes, false)
}

func TestEtcdExampleRestoresAServer(t *testing.T) {
	config, err := host.Load(filepath.Join(testenv.Root(), "examples", "commands", "etcd.hcl"))
	must(t, err)
	h, etcdctl, restores := enginetest.NewHost(t), testenv.Tool(t, "etcdctl"), t.TempDir()
	h.Env.ToolDirs = []string{filepath.Dir(etcdctl)}
	t.Setenv("ETCDCTL_ENDPOINTS", testenv.Etcd(t, ""))
	t.Setenv("RESTORE_DIR", restores)
	ask := func(words string) string {
		return enginetest.Shell(t, restores, fmt.Sprintf("'%s' %s", etcdctl, words))
	}
	source := open(t, h, config.Commands[0])

	ask("put 'q3 report' '😀 backed up'")
	backup := h.BackUp(source)
	ask("put 'q3 report' later")
	for _, name := range []string{"q3 copy", "drill"} {
		must(t, h.Restore(source, backup, spec.RestoreOptions{Into: name}))
	}
	enginetest.WantError(t, h.Restore(source, backup, spec.RestoreOptions{Into: "drill"}), "exists already")
	must(t, source.(engine.Remover).Remove(t.Context(), "drill"))
	enginetest.Equal(t, "what is left", enginetest.Shell(t, restores, "ls"), "q3 copy")

	// The server outlives the test, and so must its data.
	dir, err := testenv.SharedDir()
	must(t, err)
	must(t, os.Rename(filepath.Join(restores, "q3 copy"), filepath.Join(dir, "data")))
	t.Setenv("ETCDCTL_ENDPOINTS", testenv.Etcd(t, filepath.Join(dir, "data")))
	enginetest.Equal(t, "the value", strings.TrimSpace(ask("get --print-value-only 'q3 report'")), "😀 backed up")
}

func TestRedisExampleRestoresAServer(t *testing.T) {
	config, err := host.Load(filepath.Join(testenv.Root(), "examples", "commands", "redis.hcl"))
	must(t, err)
	h, live, restores := enginetest.NewHost(t), testenv.Redis(t, t.TempDir()), t.TempDir()
	h.Env.ToolDirs, h.Env.Commands = []string{filepath.Dir(testenv.Tool(t, "redis-cli"))}, config.Commands
	t.Setenv("REDIS_URL", live.URL)
	t.Setenv("RESTORE_DIR", restores)
	t.Setenv("WRONG_PASSWORD", "wrong")
	withPassword := func(variable string) engine.Engine {
		source, err := New(spec.Command{Name: "redis", Password: &spec.Secret{Env: variable}}, h.Env)
		must(t, err)
		return source
	}
	source := withPassword(testenv.PasswordVariable)

	live.Ask(t, "SET", "q3 report", "😀 backed up")
	backup := h.BackUp(source)
	live.Ask(t, "SET", "q3 report", "later")
	_, err = h.TryBackUp(t.Context(), withPassword("WRONG_PASSWORD"))
	enginetest.WantError(t, err, "WRONGPASS")

	for _, name := range []string{"q3 copy", "drill"} {
		must(t, h.Restore(source, backup, spec.RestoreOptions{Into: name}))
	}
	enginetest.WantError(t, h.Restore(source, backup, spec.RestoreOptions{Into: "drill"}), "exists already")
	must(t, source.(engine.Remover).Remove(t.Context(), "drill"))
	enginetest.Equal(t, "what is left", enginetest.Shell(t, restores, "ls"), "q3 copy")
	enginetest.Equal(t, "the value", testenv.Redis(t, filepath.Join(restores, "q3 copy")).Ask(t, "GET", "q3 report"), "😀 backed up")
}
