package postgres

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const shop = `
	CREATE SCHEMA sales; CREATE EXTENSION citext;
	CREATE TYPE state AS ENUM ('new', 'paid');
	CREATE DOMAIN price AS numeric CHECK (VALUE >= 0);
	CREATE SEQUENCE tickets;
	CREATE TABLE users (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, email citext UNIQUE, photo bytea);
	INSERT INTO users (email, photo) VALUES ('a@example.com', '\x00ff'), (E'b\n\\.', NULL);
	CREATE TABLE sales.orders (id serial PRIMARY KEY, buyer int REFERENCES users, state state, total price, ticket int DEFAULT nextval('tickets'));
	CREATE INDEX by_state ON sales.orders (state); COMMENT ON TABLE sales.orders IS 'it''s all here';
	INSERT INTO sales.orders (buyer, state, total) VALUES (1, 'paid', 9.5), (2, 'new', 0);
	CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.state = ''new''; RETURN NEW; END';
	CREATE TRIGGER stamp BEFORE INSERT ON sales.orders FOR EACH ROW EXECUTE FUNCTION stamp();
	CREATE VIEW buyers AS SELECT email FROM users JOIN sales.orders ON buyer = users.id;
	CREATE MATERIALIZED VIEW totals AS SELECT sum(total) FROM sales.orders;
	CREATE TABLE events (id serial, year int, buyer int REFERENCES users, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
	CREATE TABLE events_1 PARTITION OF events FOR VALUES IN (1);
	CREATE TABLE events_rest PARTITION OF events DEFAULT PARTITION BY HASH (id);
	CREATE TABLE sales.events_all PARTITION OF events_rest FOR VALUES WITH (MODULUS 1, REMAINDER 0);
	CREATE INDEX ON events (buyer); INSERT INTO events (year) VALUES (1), (2), (3);
	CREATE TABLE "My Notes" AS SELECT 'public' x; CREATE TABLE sales."My Notes" AS SELECT 'sales' x;
	CREATE TABLE "a.b" AS SELECT 'dotted' x;
	GRANT SELECT ON users TO pg_monitor;
	SELECT lo_from_bytea(4242, 'large object')`

// plainDump is what the stock tool sees in a database.
func (f *fixture) plainDump(t *testing.T, database string, options ...string) string {
	t.Helper()
	cmd := exec.Command(filepath.Join(f.pg.Bin, "pg_dump"), append(options, "-h", "127.0.0.1", "-p", strconv.Itoa(f.pg.Port), "-U", "admin", databaseArgument(database))...)
	cmd.Env = append(os.Environ(), "PGPASSWORD="+testenv.Password)
	dump, err := cmd.Output()
	must(t, err)
	return regexp.MustCompile(`(?m)^\\(un)?restrict .*`).ReplaceAllString(string(dump), "") // a random key
}

func TestDatabaseComesBackEqual(t *testing.T) {
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, shop+"; CREATE TABLE several_pieces AS SELECT repeat(n::text, 1000) FROM generate_series(1, 3000) n")
		if f.plainDump(t, f.copy(t, spec.RestoreOptions{KeepOwners: true})) != f.plainDump(t, f.Database) {
			t.Errorf("on %d, the copy differs", major)
		}
	}
}

func TestBackupLoadsIntoANewerServerOnly(t *testing.T) {
	older, newer := newFixture(t, 15, shop), newFixture(t, 18, oneRow)
	o := spec.RestoreOptions{Into: testenv.UniqueName("copy")}
	must(t, older.Restore(newer.source(t), older.BackUp(older.source(t)), o))
	equal(t, "rows", newer.pg.Query(t, o.Into, "TABLE totals"), "9.5")
	enginetest.WantError(t, newer.Restore(older.source(t), newer.BackUp(newer.source(t)), o), "older 15")
}

func TestOwnerThatTheTargetLacks(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	owner := f.newRole(t, "")
	f.pg.Query(t, f.Database, "ALTER TABLE t OWNER TO "+owner)
	backup := f.BackUp(f.source(t))
	f.pg.Query(t, f.Database, "DROP TABLE t; DROP ROLE "+owner)

	o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), KeepOwners: true}
	enginetest.WantError(t, f.Restore(f.source(t), backup, o), fmt.Sprintf("role %q does not exist", owner))
	if f.Touched || f.pg.Has(t, o.Into) {
		t.Fatal("the failed restore left its database")
	}
	o.KeepOwners = false
	must(t, f.Restore(f.source(t), backup, o))
	equal(t, "rows", f.pg.Query(t, o.Into, "TABLE t"), "backed up")
}

func TestRestoringRoleNeedsOnlyCreateDB(t *testing.T) {
	f := newFixture(t, 18, shop)
	backup, o := f.BackUp(f.source(t)), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
	f.User = f.newRole(t, "")
	enginetest.WantError(t, f.Restore(f.source(t), backup, o), "CREATEDB")
	f.User = f.newRole(t, "CREATEDB")
	must(t, f.Restore(f.source(t), backup, o))
	equal(t, "owner", f.pg.Query(t, o.Into, "SELECT tableowner FROM pg_tables WHERE tablename = 'users'"), f.User)
}

func TestExistingDatabaseIsRefusedEvenIfEmpty(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	backup, o := f.BackUp(f.source(t)), spec.RestoreOptions{Into: newFixture(t, 18, "SELECT").Database}
	for _, err := range []error{f.source(t).CheckTarget(t.Context(), o, backup.Sidecar), f.Load(f.source(t), backup, o)} {
		if !errors.Is(err, engine.ErrExists) || f.Touched {
			t.Errorf("got %v, touched %v", err, f.Touched)
		}
	}
	equal(t, "tables", f.pg.Query(t, o.Into, "SELECT to_regclass('t')"), "")
}

func TestDroppedDatabaseIsRestoredUnderItsOwnName(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	fingerprint := func(f *fixture) string {
		text, err := f.source(t).Fingerprint(t.Context())
		must(t, err)
		return text
	}
	backup, before := f.BackUp(f.source(t)), fingerprint(f)
	f.pg.Query(t, "postgres", "DROP DATABASE "+f.Database)
	equal(t, "fingerprint", fingerprint(f), before)
	if fingerprint(newFixture(t, 15, "SELECT")) == before {
		t.Error("two servers have one fingerprint")
	}
	_, err := f.TryBackUp(t.Context(), f.source(t))
	enginetest.WantError(t, err, f.Database, "does not exist")
	must(t, f.Restore(f.source(t), backup, spec.RestoreOptions{Into: f.Database}))
	equal(t, "rows", f.pg.Query(t, f.Database, "TABLE t"), "backed up")
}

func TestArchiveThatBreaksOffLoadsNothing(t *testing.T) {
	f := newFixture(t, 18, "CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 200000) n")
	backup, o := f.BackUp(f.source(t)), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
	backup.Object = backup.Object[:len(backup.Object)*3/4]
	if err := f.Restore(f.source(t), backup, o); err == nil || f.Touched || f.pg.Has(t, o.Into) {
		t.Errorf("got %v, touched %v", err, f.Touched)
	}
}

func TestFailedLoadQuotesNoRow(t *testing.T) {
	const original = "current_database() LIKE 'db%'"
	const raises = `CREATE FUNCTION f(x text) RETURNS bool IMMUTABLE LANGUAGE plpgsql AS $$BEGIN IF NOT ` + original + ` THEN RAISE '%', x; END IF; RETURN true; END$$;`
	for sql, want := range map[string]string{
		"ALTER TABLE t ADD CHECK (" + original + ")":                    "violates check constraint",
		"ALTER TABLE t ADD CHECK (" + original + " OR x::int > 0)":      `COPY failed for table "t": ERROR:  ` + withheld,
		raises + "CREATE INDEX i ON t (f(x))":                           withheld + ", in CREATE INDEX i",
		raises + "CREATE MATERIALIZED VIEW m AS SELECT f(x) FROM t":     withheld + ", in REFRESH",
		raises + "ALTER TABLE t ADD CONSTRAINT c EXCLUDE (f(x) WITH =)": withheld + ", in ALTER TABLE",
	} {
		f := newFixture(t, 18, `CREATE TABLE t AS SELECT E'marker\nmarker' x;`+sql)
		err := f.Restore(f.source(t), f.BackUp(f.source(t)), spec.RestoreOptions{Into: testenv.UniqueName("copy")})
		enginetest.WantError(t, err, want)
		if strings.Contains(err.Error(), "marker") {
			t.Errorf("the row is in: %v", err)
		}
	}
}

func FuzzCensor(f *testing.F) {
	f.Add(`invalid input syntax for type integer: "`, "\"\nCONTEXT:  COPY t, line 1")
	f.Add("x\nCommand was: CREATE TABLE ", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		if message := before + "marker" + after; !strings.Contains(message, "\npg_restore: ") && !rowlessReason.MatchString(message) {
			if shown := withoutLoadedRows(`pg_restore: error: COPY failed for table "t": ERROR:  ` + message); strings.Contains(shown, "marker") {
				t.Errorf("the row is in: %s", shown)
			}
		}
	})
}

func TestJobsLoadAnEqualCopyFromStaging(t *testing.T) {
	f := newFixture(t, 18, shop)
	dir := f.standIn("pg_restore", `echo "$@" >> arguments; case "$*" in *--jobs=*) exec "$real" --verbose "$@" 2>parallel;; esac; exec "$real" "$@"`)
	if f.plainDump(t, f.copy(t, spec.RestoreOptions{KeepOwners: true, Jobs: new(3)})) != f.plainDump(t, f.Database) {
		t.Error("the copy differs")
	}
	if args := enginetest.Shell(t, dir, "cat arguments"); !strings.Contains(args, "--jobs=3 "+string(f.Env.Scratch)) {
		t.Errorf("pg_restore got: %s", args)
	}
	// Attaching the indexes of nested partitions in parallel deadlocks now and then.
	if log := enginetest.Shell(t, dir, "cat parallel"); !strings.Contains(log, "creating INDEX ") || strings.Contains(log, "creating INDEX ATTACH") {
		t.Errorf("the jobs did:\n%s", log)
	}
	equal(t, "a part", f.pg.Query(t, f.copy(t, spec.RestoreOptions{Only: []string{"users"}, Jobs: new(2)}), "SELECT count(*), to_regclass('events') FROM users"), "2|")
}

func TestFailedJobsLeaveAPartAndSaySo(t *testing.T) {
	f := newFixture(t, 18, oneRow+"; ALTER TABLE t ADD CHECK (current_database() LIKE 'db%')")
	o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), Jobs: new(2)}
	enginetest.WantError(t, f.Restore(f.source(t), f.BackUp(f.source(t)), o), "violates check constraint")
	enginetest.Equal(t, "touched, and there", f.Touched && f.pg.Has(t, o.Into), true)
}

func TestPolicyForARoleThatTheTargetLacks(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	gone, stays := f.newRole(t, ""), f.newRole(t, "")
	f.pg.Query(t, f.Database, fmt.Sprintf(`ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY everyone ON t USING (false);
		CREATE POLICY lost ON t TO %s USING (true); COMMENT ON POLICY lost ON t IS 'c'; CREATE POLICY kept ON t TO %s USING (true)`, gone, stays))
	backup := f.BackUp(f.source(t))
	f.pg.Query(t, f.Database, "DROP TABLE t; DROP ROLE "+gone)

	o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), KeepOwners: true}
	enginetest.WantError(t, f.Restore(f.source(t), backup, o), gone, "does not exist")
	o.KeepOwners = false
	must(t, f.Restore(f.source(t), backup, o))
	equal(t, "the copy", f.pg.Query(t, o.Into, "SELECT x, relrowsecurity, ARRAY(SELECT polname FROM pg_policy ORDER BY 1) FROM t, pg_class WHERE relname = 't'"), "backed up|t|{everyone,kept}")
	f.WantNote("not restored", "POLICY public t lost")
}

func TestEncodingAndSortOrderAreKept(t *testing.T) {
	const state = "SELECT getdatabaseencoding(), string_agg(x, '' ORDER BY x) FROM t"
	for _, c := range []struct {
		major         int
		options, want string
	}{
		{15, "ENCODING LATIN1", "LATIN1|Baé"},
		{18, "LOCALE_PROVIDER icu ICU_LOCALE 'en'", "UTF8|aBé"},
		{18, "LOCALE_PROVIDER icu ICU_LOCALE 'en' ICU_RULES '&z < a'", "UTF8|Béa"},
		{18, "LOCALE_PROVIDER builtin BUILTIN_LOCALE 'C.UTF-8'", "UTF8|Baé"},
	} {
		f := newFixture(t, c.major, "SELECT")
		f.Database += "_local"
		f.pg.Query(t, "postgres", "CREATE DATABASE "+f.Database+" TEMPLATE template0 "+c.options)
		f.pg.Query(t, f.Database, "CREATE TABLE t AS SELECT unnest(ARRAY['a', 'B', chr(233)]) x")
		equal(t, c.options, f.pg.Query(t, f.copy(t, spec.RestoreOptions{}), "SET client_encoding = UTF8; "+state), c.want)
		equal(t, "notes", f.Notes, "")
	}
}

func TestLocaleThatTheTargetLacksIsNoted(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	dump, err := f.source(t).Prepare(t.Context())
	must(t, err)
	dump.Settings["lc_collate"] = "xx_XX.UTF-8"
	backup, err := f.Pack(t.Context(), dump)
	must(t, err)
	must(t, f.Restore(f.source(t), backup, spec.RestoreOptions{Into: testenv.UniqueName("copy")}))
	f.WantNote("xx_XX", "default")
}

func TestOnlyBringsWhatTheChosenTablesNeed(t *testing.T) {
	const (
		tables = "SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE schemaname IN ('public', 'sales')"
		keys   = "SELECT count(*) FROM pg_constraint WHERE contype = 'f'"
	)
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, shop)
		backup := f.BackUp(f.source(t))
		for only, wants := range map[string]map[string]string{
			"orders": {
				tables: "orders", keys: "0",
				"SELECT count(*) FROM sales.orders WHERE id < 3":                                 "2",
				"INSERT INTO sales.orders DEFAULT VALUES RETURNING id, state, ticket":            "3|new|3",
				"SELECT indexname FROM pg_indexes WHERE tablename = 'orders' ORDER BY indexname": "by_state\norders_pkey",
			},
			"sales.orders,users": {
				tables: "orders users", keys: "1", "SELECT count(*) FROM buyers": "2", "TABLE totals": "9.5",
				"INSERT INTO users DEFAULT VALUES RETURNING id": "3",
			},
			"events": {
				tables: "events events_1 events_all events_rest", keys: "0",
				"SELECT count(*) FROM events WHERE id < 4":                                                    "3",
				"INSERT INTO events (year) VALUES (9) RETURNING id":                                           "4",
				"SELECT count(*) FROM pg_index WHERE indisvalid AND indrelid::regclass::text LIKE '%events%'": "8",
			},
			"events_1":           {"SELECT id FROM events_1": "1", "SELECT to_regclass('sales.events_all'), to_regclass('users')": "|"},
			"sales.My Notes,a.b": {tables: "My Notes a.b", `TABLE sales."My Notes" UNION ALL TABLE "a.b"`: "sales\ndotted"},
		} {
			t.Run(fmt.Sprint(major, " ", only), func(t *testing.T) {
				o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), Only: strings.Split(only, ",")}
				must(t, f.Restore(f.source(t), backup, o))
				for sql, want := range wants {
					equal(t, sql, f.pg.Query(t, o.Into, sql), want)
				}
			})
		}
		for only, want := range map[string]string{"My Notes": "several schemas", "order": "no table", "buyers": "no table"} {
			o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), Only: []string{only}}
			enginetest.WantError(t, f.Restore(f.source(t), backup, o), only, want)
			enginetest.Equal(t, "created", f.pg.Has(t, o.Into), false)
		}
	}
}

func TestCopyOfASubscriberHasNoHoldOnTheOriginalsSlot(t *testing.T) {
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, oneRow+`; CREATE SUBSCRIPTION feed CONNECTION 'dbname=publisher' PUBLICATION all_of_it WITH (connect = false);
			COMMENT ON SUBSCRIPTION feed IS 'from the publisher'`)
		name := f.copy(t, spec.RestoreOptions{})
		equal(t, "the rows and subscriptions", f.pg.Query(t, name, `SELECT x, (SELECT count(*) FROM pg_subscription JOIN pg_database d ON d.oid = subdbid
			WHERE datname = current_database()) FROM t`), "backed up|0")
		f.WantNote("SUBSCRIPTION - feed", "replication slots")
		must(t, f.source(t).(engine.Remover).Remove(t.Context(), name))

		f.User = f.newRole(t, "CREATEDB IN ROLE pg_read_all_data")
		f.copy(t, spec.RestoreOptions{})
	}
}
