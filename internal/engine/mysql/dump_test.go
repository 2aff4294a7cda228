package mysql

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const triggerAndProcedure = oneRow + `
	CREATE TRIGGER stamp BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 'stamped';
	CREATE PROCEDURE wipe() DELETE FROM t;`

// The dumper would succeed for each of these users, and leave things out.
func TestMissingGrantsAreNamedAndThoseAreEnough(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, triggerAndProcedure)
		for _, granted := range []string{"SELECT ON $db.*", "ALL ON $db.*"} {
			f.User = db.NewUser(t, sqlFor(f.Database, granted))
			err := f.tryBackUp()
			enginetest.WantError(t, err, "routines", "lacks a grant")
			enginetest.Equal(t, "TRIGGER is named", strings.Contains(err.Error(), "TRIGGER"), granted == "SELECT ON $db.*")
			for line := range strings.Lines(err.Error()) {
				_, statement, _ := strings.Cut(line, "grant: ")
				f.query("", statement)
			}
			backup, o := f.BackUp(f.source()), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
			f.User = "admin"
			must(t, f.Restore(f.source(), backup, o))
			equal(t, "copy", describe(t, db, o.Into), describe(t, db, f.Database))
		}
	})
}

func TestGrantsThroughARoleOrAWildcardCount(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f, role := newFixture(t, db, oneRow), testenv.UniqueName("role")
		f.User = db.NewUser(t, "SELECT, SHOW VIEW, EVENT, EXECUTE ON `prod\\_%`.*")
		f.query("", fmt.Sprintf("CREATE ROLE %s; GRANT SELECT, SHOW VIEW, EVENT, EXECUTE, TRIGGER ON $db.* TO %[1]s; GRANT %[1]s TO %s", role, f.User))
		enginetest.WantError(t, f.tryBackUp(), "GRANT TRIGGER ON")
		f.query("", fmt.Sprintf("SET DEFAULT ROLE %s /*!80000 TO */ /*M! FOR */ %s", role, f.User))
		must(t, f.tryBackUp())
	})
}

func TestWhichGrantsHoldForADatabase(t *testing.T) {
	for lines, want := range map[string]bool{
		"GRANT ALL PRIVILEGES ON *.* TO ~u~@~%~":                                        true,
		"GRANT SELECT, TRIGGER ON ~a\\_b~.* TO ~u~@~%~":                                 true,
		"GRANT TRIGGER ON ~_\\_%~.* TO PUBLIC":                                          true,
		"GRANT TRIGGER ON ~A_B~.* TO ~u~@~%~":                                           false,
		"GRANT TRIGGER ON ~a_b~.~t~ TO ~u~@~%~":                                         false,
		"GRANT TRIGGER ON ~a_b~.~*~ TO ~u~@~%~":                                         false,
		"GRANT TRIGGER ON ~a%~.* TO ~u~@~%~|GRANT SELECT ON ~a_b~.* TO ~u~@~%~":         false,
		"GRANT TRIGGER ON ~%~.* TO ~u~@~%~|GRANT SELECT ON ~a%~.* TO ~u~@~%~":           false,
		"GRANT TRIGGER ON *.* TO ~u~@~%~|REVOKE TRIGGER ON ~a_b~.* FROM ~u~@~%~":        false,
		"GRANT TRIGGER ON *.* TO ~u~@~%~|REVOKE TRIGGER ON ~mysql~.* FROM ~u~@~%~":      true,
		"GRANT ~TRIGGER ON *.* TO x~@~%~ TO ~u~@~%~|GRANT PROXY ON ~~@~~ TO ~u~@~%~|GR": false,
	} {
		enginetest.Equal(t, lines, rights{grants: parseGrants(strings.Split(sqlFor("", lines), "|"))}.has("TRIGGER", "a_b"), want)
	}
}

func FuzzGrants(f *testing.F) {
	f.Add("GRANT SELECT, TRIGGER ON `a\\_%`.* TO `u`@`%`", "a_b")
	f.Fuzz(func(t *testing.T, line, database string) {
		if (rights{grants: parseGrants([]string{line})}).has("TRIGGER", database) && !strings.Contains(line, "TRIGGER") && !strings.Contains(line, "ALL") {
			t.Error("a privilege came from nowhere")
		}
	})
}

func TestWhatADumpCannotKeepIsStated(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow+"CREATE VIEW v AS SELECT 1")
		must(t, f.tryBackUp())
		equal(t, "notes", f.Notes, "")
		f.query(f.Database, "CREATE TABLE legacy (x INT) ENGINE = MyISAM;"+
			"/*M! CREATE TABLE prices (x INT, s BIGINT UNSIGNED AS ROW START, e BIGINT UNSIGNED AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING */")
		dump, err := f.source().Prepare(t.Context())
		must(t, err)
		f.WantNote("not transactional", "legacy")
		if isMariaDB(db) {
			f.WantNote("history", "prices")
		}
		if public := fmt.Sprint(dump.LeavesOut); !strings.Contains(public, "non-transactional") || strings.Contains(public, "legacy") {
			t.Errorf("leaves out: %s", public)
		}
	})
}

func TestTableLockedForEverFailsTheRunAndLeavesNoSession(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow)
		f.LockTimeout = "1s"
		dump, err := f.source().Prepare(t.Context())
		must(t, err)
		f.holdLock(f.Database)
		_, err = f.Pack(t.Context(), dump)
		enginetest.WantError(t, err, "lock timeout", "lock_timeout")
		testenv.Eventually(t, "the waiting session to end", func() bool {
			return f.query("", "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = '$db' AND user = 'admin'") == "0"
		})
	})
}

func TestDumpWithoutItsLastLineFails(t *testing.T) {
	f := newFixture(t, testenv.MariaDB(t), oneRow)
	f.StandIn(f.db.DumperProgram, `"$real" "$@" | sed '$d'`)
	enginetest.WantError(t, f.tryBackUp(), "did not finish")
}

func TestEachServerGetsItsOwnPrograms(t *testing.T) {
	my, maria := newFixture(t, testenv.MySQL(t), oneRow), newFixture(t, testenv.MariaDB(t), oneRow)
	t.Setenv("PATH", filepath.Dir(testenv.Tool(t, "uname")))
	disguised := t.TempDir() // as on Debian
	for name, program := range map[string]string{"mysql": maria.db.ClientProgram, "mysqldump": maria.db.DumperProgram} {
		must(t, os.WriteFile(filepath.Join(disguised, name), []byte("#!/bin/sh\nexec '"+program+"' \"$@\""), 0o700))
	}
	all := []string{disguised, maria.Env.ToolDirs[0], my.Env.ToolDirs[0]}
	my.Env.ToolDirs, maria.Env.ToolDirs = all, all
	backup := my.BackUp(my.source())
	equal(t, "mysqldump", backup.Sidecar.Versions["mysqldump"], backup.Sidecar.Versions["server"])
	equal(t, "mysqldump for MariaDB", maria.BackUp(maria.source()).Sidecar.Versions["mysqldump"], "")
	maria.wantRefusal(backup, spec.RestoreOptions{}, "is of MySQL", "into MariaDB")

	t.Setenv("PATH", disguised)
	my.Env.ToolDirs = all[:2]
	enginetest.WantError(t, my.tryBackUp(), "MySQL server needs its own mysql", "tool_dirs")
}

func TestTLSSettingsHoldForTheDumperToo(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow)
		f.User = db.NewUser(t, "ALL ON *.*")
		f.query("", "ALTER USER "+f.User+" REQUIRE X509")
		f.SSLMode = "disable"
		enginetest.WantError(t, f.tryBackUp(), "Access denied")

		f.SSLMode, f.SSLCert, f.SSLKey = "require", db.Certificate, db.Key
		if isMariaDB(db) {
			enginetest.WantError(t, f.tryBackUp(), "cannot keep to sslmode require")
		} else {
			must(t, f.tryBackUp())
		}

		dir := t.TempDir()
		enginetest.Shell(t, dir, "cp "+db.Certificate+" server.crt")
		f.SSLMode, f.SSLRootCert = "", filepath.Join(dir, "server.crt")
		equal(t, "rows", f.query(f.copy(spec.RestoreOptions{}), "SELECT x FROM t"), "backed up")
		other, _, err := testenv.WriteCertificate(t.TempDir())
		must(t, err)
		f.StandIn(db.DumperProgram, `case "$*" in *--no-data*) cp `+other+" "+f.SSLRootCert+`;; esac; exec "$real" "$@"`)
		enginetest.WantError(t, f.tryBackUp(), filepath.Base(db.DumperProgram), "certificate")
	})
}

func TestRunnersOwnSettingsDoNotReachTheServer(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f, home := newFixture(t, db, oneRow), t.TempDir()
		must(t, os.WriteFile(filepath.Join(home, ".my.cnf"), []byte("[client]\nuser=root\n[mysqldump]\nno-data\n"), 0o600))
		t.Setenv("HOME", home)
		t.Setenv("MYSQL_PWD", testenv.Password)
		f.MySQL.Host = db.Socket
		equal(t, "rows", f.query(f.copy(spec.RestoreOptions{}), "SELECT x FROM t"), "backed up")
		f.Password = nil
		enginetest.WantError(t, f.tryBackUp(), "Access denied", "using password: NO")
	})
}

func TestInAPod(t *testing.T) {
	f := newFixture(t, testenv.MySQL(t), triggerAndProcedure)
	pod := testenv.Kubernetes(t).NewPod(t, f.Env.ToolDirs...)
	f.Kubernetes, f.MySQL.Host, f.Env.ToolDirs = pod.Settings, "", nil
	t.Setenv("PATH", t.TempDir())
	equal(t, "copy", describe(t, f.db, f.copy(spec.RestoreOptions{})), describe(t, f.db, f.Database))
	if logged := fmt.Sprint(pod.Logged()); !strings.Contains(logged, "mysqldump") || strings.Contains(logged, "marker-pw") {
		t.Errorf("the cluster saw: %s", logged)
	}

	f.LockTimeout = "1s"
	f.holdLock(f.Database)
	enginetest.WantError(t, f.tryBackUp(), "lock timeout")

	before, err := f.source().Fingerprint(t.Context())
	must(t, err)
	pod.Replace(t)
	after, err := f.source().Fingerprint(t.Context())
	must(t, err)
	enginetest.Equal(t, "the new pod has the old fingerprint", after == before, false)

	f.Kubernetes = testenv.Kubernetes(t).NewPod(t).Settings
	enginetest.WantError(t, f.tryBackUp(), "no such mysql is installed in the pod")
}

func TestParseURL(t *testing.T) {
	t.Setenv("MYSQL_PWD", "from the environment")
	m, err := ParseURL("mysql://a%40b@[::1]:3307/q3%20report?sslmode=verify-ca&sslrootcert=/ca.pem")
	must(t, err)
	equal(t, "settings", fmt.Sprintln(m.User, m.Server(), m.Database, m.SSLMode, m.SSLRootCert, m.Password.Env), "a@b [::1]:3307 q3 report verify-ca /ca.pem MYSQL_PWD\n")
	m, err = ParseURL("mariadb://me@/shop?host=/run/mysqld/mysqld.sock")
	must(t, err)
	equal(t, "socket", m.Host, "/run/mysqld/mysqld.sock")

	for url, want := range map[string]string{
		"mysql://me:marker@db/shop":                   "MYSQL_PWD",
		"mysql://me@db/shop?password=marker":          "MYSQL_PWD",
		"mysql://me:marker%zz@db/shop":                "mysql://USER",
		"mysql://me@db/shop?sslmode=require;a=marker": "malformed",
		"mysql://me@db":                               "database",
		"mysql://db/shop":                             "user",
		"mysql://me@db:99999/shop":                    "port",
		"mysql://me@db/shop?ssl-mode=REQUIRED":        `"ssl-mode"`,
		"mysql://me@db/shop?sslmode=verify-full":      "sslrootcert",
		"mysql://me@db/shop%20":                       "no space at its end",
	} {
		_, err := ParseURL(url)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "marker") {
			t.Errorf("%s: got %v, want %q", url, err, want)
		}
	}
}
