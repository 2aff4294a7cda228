package postgres

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var (
	must  = testenv.Must
	equal = enginetest.Equal[string]
)

const oneRow = "CREATE TABLE t AS SELECT 'backed up' x"

// fixture is one database, on a host that finds the tools of 18 before those of 15.
type fixture struct {
	*enginetest.Host
	*spec.Postgres
	pg testenv.PostgresServer
}

func newFixture(t *testing.T, major int, sql string) *fixture {
	t.Helper()
	return newNamedFixture(t, major, testenv.UniqueName("db"), sql)
}

func newNamedFixture(t *testing.T, major int, name, sql string) *fixture {
	t.Helper()
	pg := testenv.Postgres(t, major)
	f := &fixture{enginetest.NewHost(t), pg.NewDatabase(t, name, sql), pg}
	f.Env.ToolDirs = []string{testenv.PostgresBin(t, 18), testenv.PostgresBin(t, 15)}
	return f
}

func (f *fixture) source(t *testing.T) engine.Engine {
	t.Helper()
	source, err := New(*f.Postgres, f.Env)
	must(t, err)
	return source
}

// copy backs the database up, and returns the name that it was restored to.
func (f *fixture) copy(t *testing.T, o spec.RestoreOptions) string {
	t.Helper()
	o.Into = testenv.UniqueName("copy")
	must(t, f.Restore(f.source(t), f.BackUp(f.source(t)), o))
	return o.Into
}

// standIn puts a script in the place of a tool. It finds the real one in $real, and may write in dir.
func (f *fixture) standIn(t *testing.T, tool, script string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	script = "#!/bin/sh\nreal='" + filepath.Join(f.pg.Bin, tool) + "'\ncd '" + dir + "'\n[ \"$1\" = --version ] && exec \"$real\" --version\n" + script
	must(t, os.WriteFile(filepath.Join(dir, tool), []byte(script), 0o700))
	f.Env.ToolDirs = append([]string{dir}, f.Env.ToolDirs...)
	return dir
}

// newRole makes a role that logs in with the tests' password.
func (f *fixture) newRole(t *testing.T, rights string) string {
	t.Helper()
	role := testenv.UniqueName("role")
	f.pg.Query(t, "postgres", "CREATE ROLE "+role+" LOGIN "+rights+" PASSWORD $pw$"+testenv.Password+"$pw$")
	return role
}
