package host

import (
	"slices"
	"strings"
	"testing"
)

func TestTheExampleGrantsOneWorkspace(t *testing.T) {
	c, err := Load("../../examples/host/workspaces.hcl")
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(c.Workspaces(), []string{"default", "shop"}) || c.GrantTo("default") != nil || *c.GrantTo("shop").MaxSchedules != 20 || len(c.Blocked()) != 1 {
		t.Errorf("got %+v", c)
	}
	if other := c.GrantTo("other"); other == nil || len(other.Paths) > 0 {
		t.Errorf("a workspace without a block has %+v", other)
	}
}

func TestMistakesInAGrantAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`workspace "default" {}`:                                    "takes no block",
		"workspace \"a\" {}\nworkspace \"a\" {}":                    "two blocks",
		`workspace "A" {}`:                                          "not a name",
		`workspace "a" { paths = ["srv"] }`:                         "absolute",
		`workspace "a" { database_hosts = ["db"] }`:                 "host:port",
		`workspace "a" { identities = ["AGE-SECRET-KEY-1MARKER"] }`: "public recipients",
		`workspace "a" { max_schedules = -1 }`:                      "negative",
		`blocked_ranges = ["10.0.0.1"]`:                             "not a range",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
