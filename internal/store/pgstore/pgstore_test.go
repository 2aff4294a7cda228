package pgstore

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/store/storetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const key store.Key = "default/client/thing/a"

// site is a schema that is not made yet, whose name needs quoting.
type site struct {
	testenv.PostgresServer
	t            *testing.T
	host, schema string
}

func newSite(t *testing.T, major int) site {
	server := testenv.Postgres(t, major)
	return site{server, t, fmt.Sprintf("127.0.0.1:%d", server.Port), testenv.UniqueName(`odd "Store"`)}
}

func (s site) address(user string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(user, testenv.Password), Host: s.host, Path: "postgres", RawQuery: "sslmode=disable&schema=" + url.PathEscape(s.schema)}
	return u.String()
}

func (s site) open(user string) *database {
	opened, err := Open(s.address(user))
	testenv.Must(s.t, err)
	s.t.Cleanup(func() { store.Close(opened) })
	return opened.(*database)
}

func (s site) established(user string) *database {
	d := s.open(user)
	_, err := store.Establish(s.t.Context(), d, "default")
	testenv.Must(s.t, err)
	return d
}

func (s site) run(sql string) string {
	return s.Query(s.t, "postgres", (&database{schema: s.schema}).sql(sql))
}

func (s site) newRole(sql string) string {
	role := testenv.UniqueName("role")
	s.run(strings.ReplaceAll(`CREATE ROLE {role} LOGIN PASSWORD $p$`+testenv.Password+`$p$;`+sql, "{role}", role))
	return role
}

func TestPostgresConforms(t *testing.T) {
	place := func(t *testing.T) storetest.Place {
		s := newSite(t, 18)
		relay := testenv.NewRelay(t, s.host)
		s.host = relay.Address
		return storetest.Place{
			Open: func() (store.Store, error) { return Open(s.address("admin")) }, Relay: relay,
			Wipe: func() { s.run(`TRUNCATE {schema}.records`) },
		}
	}
	storetest.Run(t, place)
	storetest.RunRemote(t, place)
}

func TestLeastRightsSuffice(t *testing.T) {
	ctx, s := t.Context(), newSite(t, 15)
	owner := s.established(s.newRole(`CREATE SCHEMA {schema} AUTHORIZATION {role}; ALTER ROLE {role} SET default_transaction_isolation = serializable`))
	testenv.Must(t, store.Save(ctx, owner, key, 1, store.Absent))

	const use = `GRANT USAGE ON SCHEMA {schema} TO {role}; GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {role};`
	writer := s.open(s.newRole(use + `GRANT INSERT, UPDATE, DELETE ON {schema}.records TO {role}`))
	testenv.Must(t, store.Save(ctx, writer, key, 2, store.Any))

	planner := s.established(s.newRole(use + `ALTER ROLE {role} SET default_transaction_read_only = on`))
	if got, err := store.LoadAll[int](ctx, planner, "default/client/thing"); err != nil || !slices.Equal(got, []int{2}) {
		t.Errorf("a reader got %v, %v", got, err)
	}
	_, err := store.LoadAll[int](ctx, s.open(s.newRole("")), "default/client/thing")
	if err == nil || errors.Is(err, store.ErrNoStore) || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("a stranger got %v", err)
	}
}

func TestFirstWriteMigratesAndOlderReleasesStop(t *testing.T) {
	ctx, s := t.Context(), newSite(t, 18)
	older, newer, broken := s.established("admin"), s.open("admin"), s.open("admin")
	testenv.Must(t, store.Save(ctx, older, key, 1, store.Absent))
	newer.migrations = append(slices.Clone(migrations), `ALTER TABLE {schema}.records ADD note text`)
	broken.migrations = append(slices.Clone(newer.migrations), `SELECT 1/0`)
	layouts := func() string { return s.run(`SELECT count(*) FROM {schema}.migrations`) }

	got, version, err := store.Load[int](ctx, newer, key)
	if err != nil || got != 1 || store.Save(ctx, broken, key, 3, version) == nil || layouts() != fmt.Sprint(len(migrations)) {
		t.Fatalf("after a read and a failed migration: %v, %v, %s layouts", got, err, layouts())
	}
	if testenv.Must(t, store.Save(ctx, newer, key, 2, version)); layouts() != fmt.Sprint(len(newer.migrations)) {
		t.Fatalf("after a write: %s layouts", layouts())
	}
	_, _, readErr := older.Get(ctx, key)
	for _, err := range []error{readErr, store.Save(ctx, older, key, 4, store.Any), older.Create(ctx)} {
		if err == nil || !strings.Contains(err.Error(), "upgrade agecask") {
			t.Errorf("the older release got %v", err)
		}
	}
	if got, _, err := store.Load[int](ctx, newer, key); err != nil || got != 2 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnnouncementArrivesByNotification(t *testing.T) {
	ctx, s := t.Context(), newSite(t, 18)
	daemon, client := s.established("admin"), s.open("admin")
	const changed = store.InstallationClient + "/changed"
	_, err := daemon.Peek(ctx, changed)
	testenv.Must(t, err)
	testenv.Eventually(t, "LISTEN", daemon.watch.listening.Load)
	// With this age, only a notification makes it look again.
	peek := func() store.Version {
		version, err := daemon.watch.glances.Peek(ctx, daemon, changed, time.Hour)
		testenv.Must(t, err)
		return version
	}
	for range 2 {
		before := peek()
		testenv.Must(t, store.Save(ctx, client, changed, struct{}{}, store.Any))
		testenv.Eventually(t, "the notification", func() bool { return peek() != before })
	}
}

func TestUnchangedRecordsAreNotFetchedAgain(t *testing.T) {
	ctx, s := t.Context(), newSite(t, 18)
	d := s.established("admin")
	s.run(`INSERT INTO {schema}.records SELECT 'p/', n, 'first', 'old' FROM generate_series(1, 10000) n`)
	_, err := d.GetAll(ctx, "p")
	testenv.Must(t, err)
	s.run(`UPDATE {schema}.records SET data = 'new', version = CASE name WHEN '1' THEN 'second' ELSE version END WHERE parent = 'p/'`)
	records, err := d.GetAll(ctx, "p")
	fetched := slices.DeleteFunc(slices.Clone(records), func(r store.Record) bool { return string(r.Data) == "old" })
	if err != nil || len(records) != 10000 || len(fetched) != 1 {
		t.Errorf("%d of %d records were fetched: %v", len(fetched), len(records), err)
	}
}

func TestNoPasswordIsShown(t *testing.T) {
	host := newSite(t, 18).host
	for _, address := range []string{
		"postgres://admin:hunter2@" + host + "/postgres", "postgres://admin@" + host + "/postgres?password=hunter2&sslpassword=hunter2",
		"postgres://admin:hunter2@" + host + "/postgres?sslmode=bogus", "postgres://admin@" + host + "/postgres?sslmode=bogus&password=hunter2",
		"postgres://admin:1/hunter2@" + host, "postgres://admin:1?hunter2@" + host, "postgres://admin:1#hunter2@" + host, "postgres://admin:%hunter2@" + host,
	} {
		shown := ""
		s, err := Open(address)
		if err == nil {
			shown = s.String()
			_, _, err = s.Get(t.Context(), key)
			store.Close(s)
		}
		if err == nil || errors.Is(err, store.ErrNoStore) || strings.Contains(shown+err.Error(), "hunter2") {
			t.Errorf("%s: %s: %v", address, shown, err)
		}
	}
}

func FuzzPasswordStaysHidden(f *testing.F) {
	for _, seed := range []string{"", "/", "@", "?a=", "1/", "%zz", "@h/", " ", "@%00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, start string) {
		a, err := ParseAddress("postgres://user:" + start + "hunter2@one:1,two:2/db")
		shown := fmt.Sprint(a.Public, err)
		if err == nil { // a failure to connect names these
			shown += a.Config.ConnConfig.Host + a.Config.ConnConfig.User + a.Config.ConnConfig.Database
		}
		if strings.Contains(shown, "hunter2") || start == "" && !a.HasPassword {
			t.Errorf("got %q, %v", a.Public, err)
		}
	})
}
