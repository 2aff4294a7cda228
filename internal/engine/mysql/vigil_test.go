package mysql

import (
	"context"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// hasty looks for its server as soon as a session is silent.
func hasty(c connection) connection {
	c.lookInterval = 20 * time.Millisecond
	return c
}

// dumpIntoSilence calls then amid the rows of longTable, the last of which never arrive.
func (f *fixture) dumpIntoSilence(then func(*testenv.Relay)) error {
	f.t.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), time.Minute)
	defer cancel()
	relay := testenv.NewRelay(f.t, fmt.Sprint("127.0.0.1:", f.db.Port))
	relay.MuteAfter(8 << 20)
	f.Port = new(int(netip.MustParseAddrPort(relay.Address).Port()))
	c := f.connect()
	tables, err := c.tables(ctx)
	must(f.t, err)
	return hasty(c).dump(ctx, tool{path: f.db.DumperProgram}, tables, &interruption{at: "INSERT INTO `z`", then: func() { then(relay) }})
}

func TestDumpEndsWhenItsServerVanishes(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		err := newFixture(t, db, longTable).dumpIntoSilence((*testenv.Relay).Refuse)
		enginetest.WantError(t, err, "has fallen silent", "ERROR 200")
	})
}

func TestDumpEndsWhenItsServerHasRestartedUnnoticed(t *testing.T) {
	f := newFixture(t, testenv.MySQL(t), longTable)
	f.StandIn(f.db.ClientProgram, `case "$*" in *Uptime*) exec printf 'Uptime\t0\n';; esac; exec "$real" "$@"`)
	enginetest.WantError(t, f.dumpIntoSilence(func(*testenv.Relay) {}), "has restarted")
}

func TestLongStatementIsWaitedFor(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		c := hasty(newFixture(t, db, oneRow).connect())
		answer, err := c.column(t.Context(), "", "SELECT SLEEP(2)")
		must(t, err)
		equal(t, "answer", answer[0], "0")
		// Or the server would have been taken to be there only because it was not understood.
		if uptime, err := c.uptime(t.Context()); err != nil || uptime < 2*time.Second {
			t.Errorf("the uptime is %s, %v", uptime, err)
		}
	})
}
