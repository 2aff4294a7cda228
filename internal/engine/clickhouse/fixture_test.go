package clickhouse

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// fixture is a database with the table t, on a host of its own.
type fixture struct {
	*enginetest.Host
	t        *testing.T
	server   testenv.ClickHouseServer
	settings *spec.ClickHouse
}

func create(t *testing.T, name string) {
	t.Helper()
	server := testenv.ClickHouse(t)
	server.Run(t, "", "CREATE DATABASE "+identifier(name)+" COMMENT 'it''s ours'")
	server.Run(t, name, "CREATE TABLE t (x String) ENGINE = MergeTree ORDER BY x", "INSERT INTO t SELECT 'backed up'")
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	server, name := testenv.ClickHouse(t), testenv.UniqueName("db")
	create(t, name)
	return &fixture{enginetest.NewHost(t), t, server, server.Source(t, name)}
}

func (f *fixture) run(statements ...string) string {
	f.t.Helper()
	return f.server.Run(f.t, f.settings.Database, statements...)
}

func (f *fixture) open() engine.Engine {
	f.t.Helper()
	f.Env.Errand = engine.UnrecordedErrand(rand.Text())
	source, err := New(*f.settings, f.Env)
	testenv.Must(f.t, err)
	return source
}

func (f *fixture) tryBackUp() error {
	_, err := f.TryBackUp(f.t.Context(), f.open())
	return err
}

func (f *fixture) copy(only ...string) (name string) {
	f.t.Helper()
	name = testenv.UniqueName("copy")
	testenv.Must(f.t, f.Restore(f.open(), f.BackUp(f.open()), spec.RestoreOptions{Into: name, Only: only}))
	f.wantEmptyStaging()
	return name
}

func (f *fixture) wantEmptyStaging() {
	f.t.Helper()
	if keys := testenv.MinIO(f.t).Keys(f.t, f.settings.Staging.Bucket); len(keys) > 0 {
		f.t.Errorf("staging still holds %q", keys)
	}
}

func exists(t *testing.T, name string) bool {
	t.Helper()
	return testenv.ClickHouse(t).Run(t, "", "EXISTS DATABASE "+identifier(name)) == "1"
}

func engines(t *testing.T, name string) string {
	t.Helper()
	return testenv.ClickHouse(t).Run(t, name, "SELECT arrayStringConcat(arraySort(groupArray(name || ':' || engine)), ' ') FROM system.tables WHERE database = currentDatabase() AND NOT startsWith(name, '.')")
}

func contents(t *testing.T, name string) string {
	t.Helper()
	server := testenv.ClickHouse(t)
	text := server.Run(t, name, "SELECT comment FROM system.databases WHERE name = currentDatabase()")
	tables := server.Run(t, name, `SELECT name, replaceRegexpAll(create_table_query, '(`+"`(\\\\\\\\.|[^`])*`"+`|\\w+)\\.|DB ''[^'']*''', '')
		FROM system.tables WHERE database = currentDatabase() AND NOT startsWith(name, '.') ORDER BY name`)
	for _, table := range parseRows(tables) {
		text += "\n" + table[1]
		if !strings.HasPrefix(table[0], "written") {
			text += "\n" + server.Run(t, name, fmt.Sprintf("SELECT count(), sum(cityHash64(formatRow('TSV', *))) FROM %s", identifier(table[0])))
		}
	}
	return text
}
