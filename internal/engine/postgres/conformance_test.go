package postgres

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var writtenRows = regexp.MustCompile(`(?m)^written\n`)

func (f *fixture) subject() enginetest.Subject {
	writers := map[string]*pgx.Conn{}
	as := func(user, name string, env engine.Env) (engine.Engine, error) {
		settings := *f.Postgres
		settings.User, settings.Database = user, name
		return New(settings, env)
	}
	return enginetest.Subject{
		Create: func(t *testing.T, name string) { f.pg.NewDatabase(t, name, oneRow) },
		Open:   func(name string, env engine.Env) (engine.Engine, error) { return as(f.User, name, env) },
		Exists: func(t *testing.T, name string) bool { return f.pg.Has(t, name) },
		Contents: func(t *testing.T, name string) string {
			return writtenRows.ReplaceAllString(f.plainDump(t, name, "--no-acl"), "")
		},
		Enrich: func(t *testing.T, name string) {
			writers[name] = f.pg.Connect(t, name)
			f.pg.Query(t, name, shop+`; CREATE TABLE "0 first" (x text); CREATE TABLE sales.zz_last (x text); CREATE TABLE "a""b; 😀" AS SELECT '😀' AS "a'b"`)
		},
		Write: func(name string) error {
			_, err := writers[name].Exec(context.Background(), `INSERT INTO "0 first" VALUES ('written'); INSERT INTO sales.zz_last VALUES ('written'); SELECT pg_sleep(0.002)`)
			return err
		},
		Written: func(t *testing.T, name string) (first, last int) {
			_, err := fmt.Sscanf(f.pg.Query(t, name, `SELECT (SELECT count(*) FROM "0 first"), count(*) FROM sales.zz_last`), "%d|%d", &first, &last)
			must(t, err)
			return first, last
		},
		WrongPassword: "password authentication failed",
		OpenWithoutGrant: func(t *testing.T, name string, env engine.Env) (engine.Engine, error) {
			return as(f.newRole(t, ""), name, env)
		},
		MissingGrant: "permission denied for table t",
	}
}

func TestConformance(t *testing.T) {
	f := newFixture(t, 18, "SELECT")
	subject := f.subject()
	subject.Tools = []string{filepath.Join(f.pg.Bin, "pg_dump"), filepath.Join(f.pg.Bin, "pg_restore")}
	enginetest.Conform(t, subject)
}

func TestConformanceInAPod(t *testing.T) {
	f := newFixture(t, 15, "SELECT")
	p := f.inPod(t)
	enginetest.Conform(t, f.subject())
	if logged := p.Logged(); !strings.Contains(logged, "pg_restore") || strings.Contains(logged, "marker-pw") || strings.Contains(logged, "no_such_table") {
		t.Errorf("the execs' URLs held: %s", logged)
	}
}

func TestPodIsInTheFingerprintAndStaysTheSame(t *testing.T) {
	f := newFixture(t, 18, shop)
	p := f.inPod(t)
	equal(t, "a part", f.pg.Query(t, f.copy(t, spec.RestoreOptions{Only: []string{"users"}}), "SELECT count(*), to_regclass('events') FROM users"), "2|")

	target, backup, o := f.source(t), f.BackUp(f.source(t)), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
	reviewed, err := target.Fingerprint(t.Context())
	must(t, err)
	p.Replace(t)
	enginetest.WantError(t, f.Restore(target, backup, o), "was replaced")
	now, err := f.source(t).Fingerprint(t.Context())
	if err != nil || now == reviewed || f.pg.Has(t, o.Into) {
		t.Errorf("%q became %q: %v", reviewed, now, err)
	}
}

func TestQueryIsOnlySQLAndQuotesNoRow(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	for range 2 {
		querier := f.source(t).(engine.Querier)
		_, err := querier.Query(t.Context(), f.Database, "SELECT 1\n\\echo hello")
		enginetest.WantError(t, err, "syntax error")
		_, err = querier.Query(t.Context(), f.Database, "SELECT x::int FROM t")
		equal(t, "error", fmt.Sprint(err), "SQLSTATE 22P02 "+withheld)
		counts, err := querier.CountRows(t.Context(), f.Database)
		equal(t, "counts", fmt.Sprint(counts, err), "map[public.t:1] <nil>")
		enginetest.WantError(t, querier.(engine.Remover).Remove(t.Context(), f.Database), "source itself")
		f.inPod(t)
	}
}
