package mysql

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// relayedDump is ready to run, and soon looks for its server.
func (f *fixture) relayedDump() (*testenv.Relay, func(out io.Writer) error) {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	f.t.Cleanup(cancel)
	relay := testenv.NewRelay(f.t, fmt.Sprint("127.0.0.1:", f.db.Port))
	f.Port = new(int(netip.MustParseAddrPort(relay.Address).Port()))
	c := f.connect()
	c.lookInterval = 400 * time.Millisecond // three of them outlast the gap between a pause's statements
	tables, err := c.tables(ctx)
	must(f.t, err)
	return relay, func(out io.Writer) error { return c.dump(ctx, tool{path: f.db.DumperProgram}, tables, out) }
}

func TestDumpEndsWhenItsServerVanishesAmidTheRows(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		relay, dump := newFixture(t, db, longTable).relayedDump()
		relay.MuteAfter(8 << 20)
		enginetest.WantError(t, dump(&interruption{at: "INSERT INTO `z`", then: relay.Refuse}), "has fallen silent", "ERROR 200")
	})
}

func TestDumpEndsWhenItsServerVanishesAsItWaitsForALock(t *testing.T) {
	f := newFixture(t, testenv.MariaDB(t), oneRow)
	relay, dump := f.relayedDump()
	f.holdLock(f.Database)
	ended := make(chan error, 1)
	go func() { ended <- dump(io.Discard) }()
	testenv.Eventually(t, "the snapshot to wait", func() bool {
		return f.query("", "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = '$db' AND info LIKE 'SELECT 1 FROM ~t~%'") == "1"
	})
	relay.Refuse()
	enginetest.WantError(t, <-ended, "has fallen silent")
}

func TestLongStatementIsWaitedFor(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		c := newFixture(t, db, oneRow).connect()
		c.lookInterval = 20 * time.Millisecond
		answer, err := c.column(t.Context(), "", "SELECT SLEEP(1)")
		must(t, err)
		equal(t, "answer", answer[0], "0")
	})
}

func TestOnlyTheSameServerCanHaveRestarted(t *testing.T) {
	const olderThanTheServer = 1000 * time.Hour
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		c := newFixture(t, db, oneRow).connect()
		enginetest.WantError(t, c.look(t.Context(), olderThanTheServer), "has restarted")
		c.variables["server_uuid"] = "another node's"
		must(t, c.look(t.Context(), olderThanTheServer))
	})
}

func TestWhichFailuresOfALookAreAnAnswer(t *testing.T) {
	f := newFixture(t, testenv.MySQL(t), oneRow)
	for complaint, missing := range map[string]bool{
		"ERROR 2005 (HY000): Unknown MySQL server host":                true,
		"ERROR 2013 (HY000): Lost connection at the initial handshake": true,
		"ERROR 1040 (HY000): Too many connections":                     false,
	} {
		f.StandIn(f.db.ClientProgram, `case "$*" in *Uptime*) echo '`+complaint+`' >&2; exit 1;; esac; exec "$real" "$@"`)
		enginetest.Equal(t, complaint, f.connect().look(t.Context(), 0) != nil, missing)
	}
}
