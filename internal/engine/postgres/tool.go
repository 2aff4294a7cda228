package postgres

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// packagedDirs are where distributions put each major version's programs.
var packagedDirs = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*",
	"/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin",
}

var versionPattern = regexp.MustCompile(`(\d+)[\w.]*`)

func majorOf(version string) int {
	match := versionPattern.FindStringSubmatch(version)
	if match == nil {
		return 0
	}
	major, _ := strconv.Atoi(match[1])
	return major
}

type tool struct{ path, version string }

// candidates are the programs of a name. A pod has the one on its PATH.
func (s server) candidates(name string) []string {
	if s.pod != nil {
		return []string{name}
	}
	var dirs []string
	for _, pattern := range packagedDirs {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		dirs = append(dirs, matches...)
	}
	return s.env.FindTools(name, dirs...)
}

// findTool returns the newest program with a major version from low to high.
// A newer one than the server writes SQL that the server does not know.
func (s server) findTool(ctx context.Context, name string, low, high int) (tool, error) {
	var best tool
	var seen []string
	for _, path := range s.candidates(name) {
		output, err := s.command(ctx, path, "--version").Output()
		if err != nil && s.pod != nil {
			return best, err
		}
		version := versionPattern.FindString(string(output))
		if err != nil || version == "" {
			continue
		}
		major := majorOf(version)
		if major == high {
			return tool{path, version}, nil
		}
		if major >= low && major < high && major > majorOf(best.version) {
			best = tool{path, version}
		}
		seen = append(seen, version)
	}
	if best.path != "" {
		return best, nil
	}
	if s.pod != nil {
		return best, fmt.Errorf("the server is PostgreSQL %d, and the pod's %s is %s", high, name, strings.Join(seen, ""))
	}
	slices.Sort(seen)
	return best, fmt.Errorf("the server is PostgreSQL %d, and no %s of that version is installed (found: %q); install postgresql-client-%d, or name its directory in tool_dirs", high, name, slices.Compact(seen), high)
}

// noHostLogins hides the password file, client certificate and Kerberos tickets that
// libpq would find by itself. A later value of a variable replaces an earlier one.
var noHostLogins = []string{"PGPASSFILE=/nonexistent", "PGSSLCERT=/nonexistent", "KRB5CCNAME=FILE:/nonexistent", "KRB5_CLIENT_KTNAME=FILE:/nonexistent"}

// command passes the connection in the environment, which other users cannot
// read, and drops the runner's own PG variables, which could redirect it.
func (s server) command(ctx context.Context, path string, args ...string) *engine.Command {
	var env []string
	if s.pod == nil {
		env = slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "PG") && !strings.HasPrefix(v, "PGPASSFILE=")
		})
		if s.env.Confined {
			env = append(env, noHostLogins...)
		}
	}
	for _, p := range append(s.parameters(), parameter{variable: "PGPASSWORD", value: s.password.Reveal()}) {
		if p.value != "" {
			env = append(env, p.variable+"="+p.value)
		}
	}
	env = append(env, "LC_ALL=C") // withoutRows reads English
	return &engine.Command{Context: ctx, Pod: s.pod, Path: path, Args: args, Env: env, Secret: s.password, Censor: withoutRows}
}

// keepalives find a server that has vanished in two minutes, and not in the system's two hours. libpq has no variables for them.
const keepalives = " keepalives_idle=60 keepalives_interval=10 keepalives_count=6"

// databaseArgument keeps a name with "=" in it from being read as connection settings.
func databaseArgument(name string) string { return "--dbname=" + setting("dbname", name) + keepalives }
