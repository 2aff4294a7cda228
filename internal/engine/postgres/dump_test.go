package postgres

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestClientMatchesTheServer(t *testing.T) {
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, oneRow)
		versions := f.BackUp(f.source(t)).Sidecar.Versions
		for _, program := range []string{"server", "pg_dump"} {
			if !strings.HasPrefix(versions[program], strconv.Itoa(major)+".") {
				t.Errorf("on %d: %v", major, versions)
			}
		}
	}
}

func TestMissingClientSaysWhatToInstall(t *testing.T) {
	s := server{env: enginetest.NewHost(t).Env}
	s.env.ToolDirs = []string{testenv.PostgresBin(t, 18)}
	_, err := s.findTool(t.Context(), "pg_dump", 99, 99)
	enginetest.WantError(t, err, "postgresql-client-99", `"18.`, "tool_dirs")
}

func TestOddNamesReachExactlyThatDatabase(t *testing.T) {
	for _, stem := range []string{"q3 report", "dbname=postgres port=1", `it's "a\'b\\`, "postgres:///postgres?", "-Ünï\n"} {
		f := newNamedFixture(t, 18, testenv.UniqueName(stem), oneRow)
		into := testenv.UniqueName(stem)
		must(t, f.Restore(f.source(t), f.BackUp(f.source(t)), spec.RestoreOptions{Into: into}))
		equal(t, into, f.pg.Query(t, into, "TABLE t"), "backed up")
	}
}

func TestRunnersOwnVariablesDoNotReachTheServer(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	f.Password = nil
	t.Setenv("PGPASSWORD", testenv.Password)
	_, err := f.source(t).Fingerprint(t.Context())
	enginetest.WantError(t, err, "password")
}

func TestToolThatSucceedsWithoutADumpFails(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	f.standIn("pg_dump", "exit 0")
	_, err := f.TryBackUp(t.Context(), f.source(t))
	enginetest.WantError(t, err, "wrote no dump")
}

func TestTableThatStaysLockedFailsTheDump(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	_, err := f.pg.Connect(t, f.Database).Exec(t.Context(), "BEGIN; LOCK t")
	must(t, err)
	f.LockTimeout = "1s"
	_, err = f.TryBackUp(t.Context(), f.source(t))
	enginetest.WantError(t, err, "lock_timeout, which is 1s", "public.t")
}

func TestViewThatStaysLockedFailsTheDumpAndLeavesNoSession(t *testing.T) {
	f := newFixture(t, 18, oneRow+"; CREATE MATERIALIZED VIEW m AS TABLE t")
	_, err := f.pg.Connect(t, f.Database).Exec(t.Context(), "BEGIN; REFRESH MATERIALIZED VIEW m")
	must(t, err)
	f.LockTimeout = "1s"
	_, err = f.TryBackUp(t.Context(), f.source(t))
	enginetest.WantError(t, err, "public.m stayed locked for longer than lock_timeout, which is 1s")
	testenv.Eventually(t, "the dump's session to end", func() bool {
		return f.pg.Query(t, f.Database, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'm'::regclass") == "0"
	})
}

func TestRowsThatTheRoleCannotSeeFailTheDump(t *testing.T) {
	for sql, want := range map[string]string{
		"": "permission denied for table t",
		"GRANT SELECT ON t TO PUBLIC; ALTER TABLE t ENABLE ROW LEVEL SECURITY": "row-level security",
	} {
		f := newFixture(t, 18, oneRow+";"+sql)
		f.User = f.newRole(t, "")
		_, err := f.TryBackUp(t.Context(), f.source(t))
		enginetest.WantError(t, err, want)
	}
}

func TestCancellationEndsADumpThatWaitsForALock(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	dir := f.standIn("pg_dump", `echo $$ > pid; exec "$real" "$@"`)
	_, err := f.pg.Connect(t, f.Database).Exec(t.Context(), "BEGIN; LOCK t")
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	source, ended := f.source(t), make(chan error, 1)
	go func() { _, err := f.TryBackUp(ctx, source); ended <- err }()
	testenv.Eventually(t, "pg_dump to wait", func() bool {
		return f.pg.Query(t, f.Database, "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 't'::regclass") != "0"
	})
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	equal(t, "pg_dump", enginetest.Shell(t, dir, "kill -0 $(cat pid) 2>/dev/null && echo alive || echo gone"), "gone")
}

func TestTLSSettingsHoldForTheToolsToo(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	authority, stranger := newCertificate(t, f.pg.Data), newCertificate(t, t.TempDir())
	f.SSLMode = "require"
	_, err := f.TryBackUp(t.Context(), f.source(t))
	enginetest.WantError(t, err, "TLS")

	f.pg.Query(t, "postgres", "ALTER SYSTEM SET ssl = on")
	f.pg.Query(t, "postgres", "SELECT pg_reload_conf()")
	testenv.Eventually(t, "TLS", func() bool { return f.pg.Query(t, "postgres", "SHOW ssl") == "on" })
	f.SSLMode, f.SSLRootCert = "verify-full", authority
	equal(t, "rows", f.pg.Query(t, f.copy(t, spec.RestoreOptions{}), "TABLE t"), "backed up")

	dump, err := f.source(t).Prepare(t.Context())
	must(t, err)
	must(t, os.Rename(stranger, authority))
	_, err = f.Pack(t.Context(), dump)
	enginetest.WantError(t, err, "pg_dump", "certificate verify failed")
	_, err = f.source(t).Prepare(t.Context())
	enginetest.WantError(t, err, "unknown authority")
}

// newCertificate writes a self-signed server.crt and server.key in dir, and returns a copy of the first.
func newCertificate(t *testing.T, dir string) string {
	t.Helper()
	certificate, _, err := testenv.WriteCertificate(dir)
	must(t, err)
	text, err := os.ReadFile(certificate)
	must(t, err)
	root := filepath.Join(t.TempDir(), "root.crt")
	must(t, os.WriteFile(root, text, 0o600))
	return root
}

func TestParseURL(t *testing.T) {
	t.Setenv("PGPASSWORD", "from the environment")
	p, err := ParseURL("postgresql://a%40b@[::1]:6432/q3%20report?sslmode=verify-ca&sslrootcert=/ca.pem")
	must(t, err)
	equal(t, "settings", strings.Join([]string{p.User, p.Host, p.PortNumber(), p.Database, p.SSLMode, p.SSLRootCert, p.Password.Env}, "|"),
		"a@b|::1|6432|q3 report|verify-ca|/ca.pem|PGPASSWORD")
	p, err = ParseURL("postgres:///shop?host=/run/postgresql&user=me")
	must(t, err)
	equal(t, "socket", p.User+p.Host, "me/run/postgresql")

	for url, want := range map[string]string{
		"postgres://me:marker@db/shop":                   "PGPASSWORD",
		"postgres://me@db/shop?password=marker":          "PGPASSWORD",
		"postgres://me:marker%zz@db/shop":                "postgres://USER",
		"postgres://me@db/shop?sslmode=require;a=marker": "malformed",
		"/srv/shop":                            "postgres://USER",
		"postgres://me@db":                     "database",
		"postgres://me@db/shop?port=x":         "port",
		"postgres://me@db/shop?sslmod=require": `"sslmod"`,
	} {
		_, err := ParseURL(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
