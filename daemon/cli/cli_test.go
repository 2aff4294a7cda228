package cli

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = testenv.Must

// run returns both outputs together.
func run(t *testing.T, code int, args ...string) string {
	t.Helper()
	var output strings.Builder
	if got := Main(args, strings.NewReader(""), &output, &output); got != code {
		t.Fatalf("%q exits with %d, want %d\n%s", args, got, code, &output)
	}
	return output.String()
}

func declare[T spec.Declaration](t *testing.T, w store.Workspace, declaration T) {
	_, err := declared.Create(context.Background(), w, declaration, "test")
	must(t, err)
}

// withBackup works in a new store with one backup by "app-nightly", and returns its id.
func withBackup(t *testing.T) string {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("AGECASK_STORE", filepath.Join(dir, "store"))
	s, err := store.OpenDirectory(filepath.Join(dir, "store"))
	must(t, err)
	w, err := store.Establish(context.Background(), s, spec.DefaultWorkspace)
	must(t, err)
	must(t, os.Mkdir("app", 0o700))
	must(t, os.WriteFile("app/data", []byte("data"), 0o600))
	recipient := run(t, 0, "keygen", "identity", "ops.identity")
	declare(t, w, spec.Runner{Name: "one", PublicKey: run(t, 0, "keygen", "runner", "runner.key")})
	declare(t, w, spec.Recipient{Name: "ops", PublicKey: recipient})
	declare(t, w, spec.Destination{Name: "disk", Directory: &spec.Directory{Path: filepath.Join(dir, "disk")}})
	declare(t, w, spec.Source{Name: "app", Runner: "one", Files: &spec.Files{Path: filepath.Join(dir, "app")}})
	declare(t, w, spec.Schedule{Name: "app-nightly", Source: "app", Destinations: []string{"disk"}, Recipients: []string{recipient}, Every: "1d"})
	run(t, 0, "daemon", "--key", "runner.key", "--once")
	stored, err := filepath.Glob("disk/default/app-nightly/*.json")
	must(t, err)
	return strings.TrimSuffix(filepath.Base(stored[0]), ".json")
}

// commandLine is the arguments of agecask in a line of shell, with a quoted phrase as its first word.
func commandLine(example string) (args []string) {
	_, rest, _ := strings.Cut(example, "agecask ")
	for i, part := range strings.Split(rest[:strings.IndexAny(rest+">", ">)|")], "'") {
		words := strings.Fields(part)
		if i%2 == 1 {
			words = words[:1]
		}
		args = append(args, words...)
	}
	return args
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	newApp := func() *app { return &app{stdout: io.Discard, stderr: io.Discard} }
	for _, command := range allCommands(newApp().root()) {
		if command.Example == "" {
			t.Errorf("%s has no example", command.CommandPath())
		}
		for example := range strings.Lines(strings.ReplaceAll(command.Example, "\\\n", "")) {
			found, args, err := newApp().root().Find(commandLine(example))
			must(t, err)
			for _, err := range []error{found.ParseFlags(args), found.ValidateArgs(found.Flags().Args()), found.ValidateRequiredFlags(), found.ValidateFlagGroups()} {
				if err != nil || !strings.HasPrefix(found.CommandPath(), command.CommandPath()) {
					t.Errorf("%s, under %s: %v", example, command.CommandPath(), err)
				}
			}
		}
	}
}

func TestExitCodesAndMessages(t *testing.T) {
	withBackup(t)
	const absent = "20270102T023000Z-9f2c41d07be3a856"
	for line, want := range map[string]struct {
		code   int
		phrase string
	}{
		"":                       {0, "Exit codes"},
		"--version":              {0, version.Number},
		"help audit log":         {0, "--since"},
		"completion zsh":         {0, "#compdef agecask"},
		"status":                 {0, "app-nightly"},
		"statsu":                 {2, "did you mean status?"},
		"audit lgo":              {2, "did you mean log?"},
		"help nothing":           {2, "no command"},
		"completion csh":         {2, "did you mean"},
		"backup":                 {2, "an argument is missing: agecask backup SCHEDULE"},
		"list app":               {2, "too many arguments"},
		"list --nothing":         {2, "See: agecask list --help"},
		"backup app":             {1, `that its workspace is "default"`},
		"verify " + absent:       {1, "agecask list --all"},
		"runs " + absent:         {1, "agecask runs shows"},
		"status --store nowhere": {1, "terraform apply"},
	} {
		if output := run(t, want.code, strings.Fields(line)...); !strings.Contains(output, want.phrase) {
			t.Errorf("%q does not say %q:\n%s", line, want.phrase, output)
		}
	}
}

func TestOnlyTheStoresFilesHintAtItsGroup(t *testing.T) {
	a := &app{storeAddress: "/var/lib/agecask"}
	for path, want := range map[string]bool{"/var/lib/agecask/default/client": true, "/etc/agecask/runner.key": false} {
		if hint := a.hint(&fs.PathError{Op: "open", Path: path, Err: fs.ErrPermission}); strings.Contains(hint, "group") != want {
			t.Errorf("%s: %q", path, hint)
		}
	}
}

func TestCompletion(t *testing.T) {
	id := withBackup(t)
	for line, want := range map[string]string{
		"backup ":                  "app-nightly",
		"backup x":                 "",
		"backup app-nightly ":      "",
		"backup --store nowhere a": "",
		"prune app":                "app-nightly",
		"restore ":                 id,
		"restore " + id[:12]:       id,
		"restore 1999":             "",
		"accept ":                  id + " app-nightly",
		"runs " + id[:20]:          id,
		"adopt ":                   "disk",
		"list --source ":           "app",
		"audit log --artifact ":    id,
		"token create --role ":     "reader operator admin",
		"audit l":                  "log",
	} {
		offers, _, _ := strings.Cut(run(t, 0, strings.Split("__completeNoDesc "+line, " ")...), ":")
		if got := strings.Join(strings.Fields(offers), " "); got != want {
			t.Errorf("%q offers %q, want %q", line, got, want)
		}
	}
}
