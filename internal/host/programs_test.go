package host

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestExamplesOfCommandsAndHooksLoad(t *testing.T) {
	for _, name := range []string{"etcd", "mongodb", "redis"} {
		c, err := Load(filepath.Join("../../examples/commands", name+".hcl"))
		if _, missing := c.Commands.Named(name); err != nil || missing != nil {
			t.Errorf("%s: %v, %v", name, err, missing)
		}
	}
	c, err := Load("../../examples/host/hooks.hcl")
	if hook, _ := c.Hook("stop-wiki"); err != nil || hook.TimeLimit() != 2*time.Minute {
		t.Errorf("got %+v, %v", hook, err)
	}
}

func TestScriptsOfAFileWithCRLFHaveNoCarriageReturns(t *testing.T) {
	c, err := load(t, "hook \"a\" {\r\n run = [\"sh\", \"-c\", <<-SH\r\n  one\r\n  two\r\n SH\r\n ]\r\n}\r\n")
	if err != nil || c.Hooks[0].Run[2] != "one\ntwo\n" {
		t.Errorf("got %q, %v", c.Hooks, err)
	}
}

func TestFaultsOfCommandsAndHooks(t *testing.T) {
	const hook, command = "hook \"a\" {\n run = [\"true\"]\n", "command \"a\" {\n dump = [\"true\"]\n restore = [\"true\"]\n"
	for text, want := range map[string]string{
		`hook "a" { run = [] }`:              "run takes a program",
		`hook "a" { run = ["sync -f /"] }`:   "then each argument",
		`hook "a" { run = ["./sync"] }`:      "absolute path",
		`hook "a" { run = "sync" }`:          "list of string",
		`hook "A b" { run = ["sync"] }`:      "not a name",
		`command "a" { dump = ["true"] }`:    `"restore" is required`,
		hook + "timeout = \"soon\"\n}":       "not a duration",
		hook + "timeout = \"0s\"\n}":         "a second or more",
		hook + "}\n" + hook + "}":            "two blocks",
		command + "}\n" + command + "}":      "two blocks",
		command + "remove = [\"true\"]\n}":   "remove needs list",
		command + "list = []\n}":             "list takes a program",
		command + "password_env = \"a=\"\n}": "name of a variable",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
