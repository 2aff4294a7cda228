package postgres

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func filter(p *spec.Postgres, settings string) {
	lists := map[string]*[]string{"+s": &p.IncludeSchemas, "-s": &p.ExcludeSchemas, "+t": &p.IncludeTables, "-t": &p.ExcludeTables}
	for _, list := range lists {
		*list = nil
	}
	for entry := range strings.SplitSeq(settings, ",") {
		*lists[entry[:2]] = append(*lists[entry[:2]], entry[3:])
	}
}

func TestFilteredBackupLoads(t *testing.T) {
	const relations = `SELECT string_agg(relname, ',' ORDER BY relname) FROM pg_class WHERE oid >= 16384 AND relkind IN ('r', 'p', 'v', 'm')`
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, shop+`; CREATE SCHEMA "Add-ons"; CREATE EXTENSION hstore SCHEMA "Add-ons"; CREATE SCHEMA logs;
			CREATE TABLE logs.lines (LIKE sales.orders INCLUDING DEFAULTS); ALTER TABLE logs.lines DROP state, DROP total, DROP ticket, ADD tags "Add-ons".hstore;
			CREATE TABLE logs."q""*" AS SELECT 'a'::citext x; COMMENT ON VIEW buyers IS 'c'; GRANT SELECT ON buyers TO PUBLIC`)
		for settings, wants := range map[string]map[string]string{
			"-t users,-t events,-t logs.q*,-s Add-ons": {relations: "My Notes,My Notes,a.b,lines,orders,totals", "TABLE totals": "9.5"},
			"+t sales.orders":                          {relations: "orders,totals", "INSERT INTO sales.orders DEFAULT VALUES RETURNING id, state": "3|new"},
			"+t events,-t events_1":                    {relations: "events,events_all,events_rest", "SELECT count(*) FROM events": "2"},
			"+t events_1,+t lines":                     {relations: "events,events_1,lines", "SELECT count(*) FROM events": "1"},
			"+s public":                                {relations: "My Notes,a.b,events,events_1,events_rest,users", "SELECT lo_get(4242) IS NULL": "f"},
			"+s log*,-t lines":                         {relations: `q"*`},
		} {
			t.Run(fmt.Sprint(major, settings), func(t *testing.T) {
				filter(f.Postgres, settings)
				into := f.copy(t, spec.RestoreOptions{KeepOwners: true})
				for sql, want := range wants {
					equal(t, sql, f.pg.Query(t, into, sql), want)
				}
			})
		}
		f.WantNote("not restored", "VIEW public buyers", "FK CONSTRAINT sales orders")
		for settings, want := range map[string]string{
			"+t users,+t user":  `include_tables: "user" matches nothing`,
			"-t Users":          `exclude_tables: "Users" matches nothing`,
			"+t log*":           `include_tables: "log*" matches nothing`,
			"+s sale":           `include_schemas: "sale" matches nothing`,
			"-s sale":           `exclude_schemas: "sale" matches nothing`,
			"+s logs,+t users":  `include_tables: "users" matches nothing`,
			"+t users,-t users": "no table",
			"+s sales":          "these tables need: sales.events_all, sales.orders",
			"-s sales":          "these tables need: logs.lines",
		} {
			filter(f.Postgres, settings)
			_, err := f.source(t).Prepare(t.Context())
			enginetest.WantError(t, err, want)
		}
	}
}

func TestExcludedSchemaNeedNotBeReadable(t *testing.T) {
	f := newFixture(t, 18, oneRow+"; GRANT SELECT ON t TO PUBLIC; CREATE SCHEMA closed; CREATE TABLE closed.t (id serial)")
	f.User, f.ExcludeSchemas = f.newRole(t, "CREATEDB"), []string{"closed"}
	equal(t, "rows", f.pg.Query(t, f.copy(t, spec.RestoreOptions{}), "TABLE t"), "backed up")
}

func TestTooMuchToLeaveOutIsRefused(t *testing.T) {
	// With its quotes doubled and a space, each argument takes 128 bytes. The last has no space.
	const schemas = 256 << 10 / 128
	name := func(i int, suffix string) string {
		return identifier(fmt.Sprintf("out%05d%s%s", i, strings.Repeat(`"`, 50), suffix))
	}
	var sql strings.Builder
	for i := 1; i < schemas; i++ {
		sql.WriteString("CREATE SCHEMA " + name(i, "") + ";")
	}
	f := newFixture(t, 18, sql.String()+"CREATE SCHEMA "+name(schemas, "x")+";"+oneRow)
	f.ExcludeSchemas = []string{"out*"}
	f.BackUp(f.source(t))

	f.pg.Query(t, f.Database, "ALTER SCHEMA "+name(schemas, "x")+" RENAME TO "+name(schemas, "xx"))
	_, err := f.source(t).Prepare(t.Context())
	enginetest.WantError(t, err, "leave out 2048 tables and schemas", "too many to name to pg_dump")
}

func TestRolesThatTheTargetLacksAreCreated(t *testing.T) {
	for _, major := range []int{15, 18} {
		f := newFixture(t, major, oneRow)
		owner, group, existing := testenv.UniqueName(`o'dd "%s\ $$`), f.newRole(t, ""), f.newRole(t, "")
		f.pg.Query(t, f.Database, fmt.Sprintf(`CREATE ROLE %s LOGIN NOINHERIT CREATEDB CONNECTION LIMIT 3 VALID UNTIL '2099-01-02' PASSWORD 'x';
			GRANT %s, pg_monitor TO %[1]s WITH ADMIN OPTION; GRANT %[2]s TO %[3]s; ALTER TABLE t OWNER TO %[1]s`, identifier(owner), group, existing))
		describe := func(role string) string {
			return f.pg.Query(t, "postgres", `SELECT to_jsonb(a) - 'oid', ARRAY(SELECT (roleid::regrole, to_jsonb(m) - '{oid,roleid,member}'::text[])::text
				FROM pg_auth_members m WHERE member = a.oid ORDER BY 1) FROM pg_authid a WHERE rolname = `+literal(role))
		}
		f.IncludeRoles = new(true)
		backup, original := f.BackUp(f.source(t)), describe(owner)
		f.pg.Query(t, f.Database, fmt.Sprintf("DROP TABLE t; DROP ROLE %s, %s; ALTER ROLE %s NOLOGIN", identifier(owner), group, existing))
		changed := describe(existing)

		must(t, f.Restore(f.source(t), backup, spec.RestoreOptions{Into: testenv.UniqueName("copy")}))
		equal(t, "without keep_owners", describe(owner), "")
		o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), KeepOwners: true}
		must(t, f.Restore(f.source(t), backup, o))
		equal(t, "the owner", describe(owner), original)
		equal(t, "the role that was there", describe(existing), changed)
		equal(t, "the table's", f.pg.Query(t, o.Into, "SELECT tableowner FROM pg_tables WHERE tablename = 't'"), owner)
		f.WantNote("roles were created", owner, group)

		f.User = f.newRole(t, "")
		dump, err := f.source(t).Prepare(t.Context())
		must(t, err)
		_, err = f.Pack(t.Context(), dump)
		if err != nil || !strings.Contains(fmt.Sprint(dump.LeavesOut), "passwords") {
			t.Errorf("as a plain role: %v, leaving out %q", err, dump.LeavesOut)
		}
	}
}
