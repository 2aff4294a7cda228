package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func load(t *testing.T, text string) (Config, error) {
	name := filepath.Join(t.TempDir(), "host.hcl")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(name)
}

func TestFileOverridesOnlyWhatItSets(t *testing.T) {
	want, err := Load("")
	if err != nil || want.Grace() != 20*time.Second || want.Concurrency != 4 {
		t.Fatalf("the defaults are %+v, %v", want, err)
	}
	want.StagingDir, want.ToolDirs, want.Concurrency = "/var/tmp", []string{"/opt/pg"}, 8
	for _, end := range []string{"\n", "\r\n"} {
		got, err := load(t, strings.Join([]string{"# this host", `staging_dir = "/var/tmp"`, `tool_dirs = ["/opt/pg"]`, "concurrency = 8", ""}, end))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %+v, %v", end, got, err)
		}
	}
}

func TestErrorsNameTheFileAndTheFault(t *testing.T) {
	for text, want := range map[string]string{
		`concurency = 2`:             `Did you mean "concurrency"`,
		`concurrency = "many"`:       "a number is required",
		`concurrency = 0`:            "at least 1",
		`concurrency_per_server = 0`: "at least 1",
		`shutdown_grace = "soon"`:    "shutdown_grace",
		`restore_timeout = "0s"`:     "restore_timeout",
		`staging_dir = "tmp"`:        "staging_dir",
		`tool_dirs = ["bin"]`:        "tool_dirs",
		`tool_dirs = [""]`:           "tool_dirs",
		`tool_dirs = [`:              "host.hcl:1",
		"AGE-SECRET-KEY-1MARKER\n":   "host.hcl:1",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "host.hcl") || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := Load(filepath.Join(t.TempDir(), "none.hcl")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
}
