package postgres

import (
	"fmt"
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

func (f *fixture) standIn(tool, script string) (dir string) {
	return f.StandIn(filepath.Join(f.pg.Bin, tool), script)
}

// inPod has the source reach the server through a pod alone: its port is known only to the pod's programs.
func (f *fixture) inPod(t *testing.T) *testenv.Pod {
	t.Helper()
	dir := t.TempDir()
	for _, tool := range []string{"psql", "pg_dump", "pg_restore"} {
		script := fmt.Sprintf("#!/bin/sh\nPGHOST=127.0.0.1 PGPORT=%d exec '%s' \"$@\"\n", f.pg.Port, filepath.Join(f.pg.Bin, tool))
		must(t, os.WriteFile(filepath.Join(dir, tool), []byte(script), 0o700))
	}
	p := testenv.Kubernetes(t).NewPod(t, dir)
	f.Env.ToolDirs, f.Postgres.Host, f.Port, f.Kubernetes = nil, t.TempDir(), nil, p.Settings
	return p
}

// newRole makes a role that logs in with the tests' password.
func (f *fixture) newRole(t *testing.T, rights string) string {
	t.Helper()
	role := testenv.UniqueName("role")
	f.pg.Query(t, "postgres", "CREATE ROLE "+role+" LOGIN "+rights+" PASSWORD $pw$"+testenv.Password+"$pw$")
	return role
}
