package clickhouse

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// The embedded engine has no port for replication, so its replicated tables are read-only: one gets its rows before it is converted.
func TestReplicatedTableNeverJoinsTheOriginalsReplicas(t *testing.T) {
	f := newFixture(t)
	path := "/tables/" + f.settings.Database
	f.run("CREATE TABLE converted (x Int32, v UInt8) ENGINE = ReplacingMergeTree(v) ORDER BY x", "INSERT INTO converted SELECT 7, 1",
		"DETACH TABLE converted", "ATTACH TABLE converted AS REPLICATED",
		"CREATE TABLE fixed (x Int32, v UInt8) ENGINE = ReplicatedReplacingMergeTree('"+path+"/fixed', '{replica}', v) ORDER BY x",
		"CREATE MATERIALIZED VIEW inner ENGINE = ReplicatedMergeTree('"+path+"/inner', '{replica}') ORDER BY x AS SELECT x FROM t")
	replicas := func(database string) string {
		return f.run("SELECT count() FROM system.replicas WHERE database = " + literal(database))
	}

	into := f.copy()
	enginetest.Equal(t, "replicas in the original", replicas(f.settings.Database), "3")
	enginetest.Equal(t, "replicas in the copy", replicas(into), "0")
	enginetest.Equal(t, "engines", engines(t, into), "converted:ReplacingMergeTree fixed:ReplacingMergeTree inner:MaterializedView t:MergeTree")
	enginetest.Equal(t, "rows", f.server.Run(t, into, "INSERT INTO converted SELECT 8, 1", "SELECT sum(x) FROM converted"), "15")
	enginetest.Equal(t, "the original's rows", f.run("SELECT sum(x) FROM converted"), "7")
	f.WantNote(`"fixed" was replicated`)
}

func TestCopyNeverWritesToTheOriginalOrTakesItsMessages(t *testing.T) {
	f, other := newFixture(t), newFixture(t)
	name := f.settings.Database
	f.run("CREATE TABLE buffered (x String) ENGINE = Buffer("+literal(name)+", t, 1, 0, 0, 0, 0, 0, 0)",
		"CREATE MATERIALIZED VIEW elsewhere TO "+identifier(other.settings.Database)+".t AS SELECT x FROM t",
		"CREATE TABLE kept (k String, v String) ENGINE = KeeperMap('/"+name+"') PRIMARY KEY k", "INSERT INTO kept SELECT 'a', 'b'",
		// No view reads it, so it never connects.
		"CREATE TABLE queue (x String) ENGINE = Kafka SETTINGS kafka_broker_list = '"+strings.TrimPrefix(f.server.URL, "http://")+"', kafka_topic_list = 'a', kafka_group_name = 'g', kafka_format = 'CSV' COMMENT 'c'")

	into := f.copy()
	enginetest.Equal(t, "engines", engines(t, into), "buffered:Buffer kept:KeeperMap queue:Null t:MergeTree")
	got := f.server.Run(t, into, "INSERT INTO buffered SELECT 'new'", "OPTIMIZE TABLE buffered", "INSERT INTO kept SELECT 'c', 'd'", "SELECT (SELECT count() FROM t), (SELECT count() FROM kept)")
	enginetest.Equal(t, "the copy's rows", got, "2\t2")
	enginetest.Equal(t, "the original's rows", f.run("SELECT (SELECT count() FROM t), (SELECT count() FROM kept)"), "1\t1")
	enginetest.Equal(t, "the other database's rows", other.run("SELECT count() FROM t"), "1")
	f.WantNote(`"elsewhere" was left out`, other.settings.Database)
	f.WantNote(`"queue" read from Kafka`)
}

func TestOnlyRestoresTheChosenTables(t *testing.T) {
	f := newFixture(t)
	// Equal files are stored once, under the name of a table that is not chosen.
	f.run("CREATE TABLE `z.é` (x String) ENGINE = MergeTree ORDER BY x", "INSERT INTO `z.é` SELECT x FROM t", "CREATE VIEW shown AS SELECT x FROM `z.é`")
	into := f.copy("z.é", "shown")
	f.run("TRUNCATE TABLE `z.é`")
	enginetest.Equal(t, "engines", engines(t, into), "shown:View z.é:MergeTree")
	enginetest.Equal(t, "rows", f.server.Run(t, into, "SELECT x FROM shown"), "backed up")

	o := spec.RestoreOptions{Into: testenv.UniqueName("copy"), Only: []string{"tt"}}
	enginetest.WantError(t, f.Restore(f.open(), f.BackUp(f.open()), o), `no table "tt"`)
	enginetest.Equal(t, "exists", exists(t, o.Into), false)
}

func TestEmptyDatabaseComesBack(t *testing.T) {
	f := newFixture(t)
	f.run("DROP TABLE t")
	enginetest.Equal(t, "exists", exists(t, f.copy()), true)
}

// onServerRequests has the server, and not the runner, reach the bucket through a handler.
func (f *fixture) onServerRequests(handle func(w http.ResponseWriter, r *http.Request, server http.Handler)) {
	f.settings.Staging.ServerEndpoint = testenv.MinIO(f.t).Proxy(f.t, handle)
}

func TestFailedRestoreIsUndone(t *testing.T) {
	f := newFixture(t)
	backup, o := f.BackUp(f.open()), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
	f.onServerRequests(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if strings.HasSuffix(r.URL.Path, "data.bin") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server.ServeHTTP(w, r)
	})
	enginetest.WantError(t, f.Restore(f.open(), backup, o), "the server's restore failed", "S3_ERROR")
	enginetest.Equal(t, "exists", exists(t, o.Into), false)
	enginetest.Equal(t, "touched", f.Touched, false)
	f.wantEmptyStaging()
}

func TestViewsOnAQueueAndOnATimerComeBack(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE queue (x String) ENGINE = Kafka SETTINGS kafka_broker_list = '"+strings.TrimPrefix(f.server.URL, "http://")+"', kafka_topic_list = 'a', kafka_group_name = 'g', kafka_format = 'CSV'",
		"CREATE MATERIALIZED VIEW topics ENGINE = MergeTree ORDER BY x AS SELECT concat(_topic, toString(_offset), x) AS x FROM queue", "INSERT INTO topics SELECT 'consumed'",
		"CREATE MATERIALIZED VIEW timed REFRESH EVERY 1 YEAR ENGINE = MergeTree ORDER BY x AS SELECT x FROM t", "SYSTEM WAIT VIEW timed")
	defer f.run("DROP TABLE queue SYNC")
	into := f.copy()
	enginetest.Equal(t, "rows", f.server.Run(t, into, "SYSTEM WAIT VIEW timed", "SELECT (SELECT x FROM topics), (SELECT x FROM timed)"), "consumed\tbacked up")
}

func TestCopyNeitherAppendsOnATimerNorSharesTheOriginalsStorage(t *testing.T) {
	f := newFixture(t)
	name := f.settings.Database
	f.run("CREATE TABLE outside (x String) ENGINE = File(CSV, '"+name+".csv')", "CREATE TABLE history (x String) ENGINE = MergeTree ORDER BY x",
		"CREATE MATERIALIZED VIEW exports REFRESH AFTER 1 YEAR APPEND TO outside AS SELECT x FROM t", "SYSTEM WAIT VIEW exports",
		"CREATE MATERIALIZED VIEW records REFRESH EVERY 1 YEAR OFFSET 2 MONTH RANDOMIZE FOR 1 SECOND APPEND TO history AS SELECT x FROM t", "SYSTEM WAIT VIEW records",
		"CREATE TABLE rocks (k String, v String) ENGINE = EmbeddedRocksDB(0, '"+name+"') PRIMARY KEY k", "INSERT INTO rocks SELECT 'a', 'b'",
		"CREATE TABLE alias ENGINE = Alias("+name+".t)")
	const counts = "SELECT (SELECT count() FROM outside), (SELECT count() FROM history), (SELECT count() FROM rocks), (SELECT count() FROM t)"

	into := f.copy()
	testenv.Eventually(t, "the timers", func() bool {
		return f.server.Run(t, into, "SELECT countIf(status = 'Scheduled' AND next_refresh_time > now()) FROM system.view_refreshes WHERE database = currentDatabase()") == "2"
	})
	enginetest.Equal(t, "the copy's rows", f.server.Run(t, into, "INSERT INTO rocks SELECT 'c', 'd' UNION ALL SELECT 'e', 'f'", "INSERT INTO alias SELECT 'new'", counts), "1\t1\t2\t2")
	enginetest.Equal(t, "the original's rows", f.run(counts), "1\t1\t1\t1")
	f.WantNote("none of their rows: outside, rocks")
	f.WantNote(`"records" was refreshed EVERY 1 YEAR OFFSET 2 MONTH, and is stopped`)
	f.server.Run(t, into, "ALTER TABLE records MODIFY REFRESH EVERY 1 YEAR OFFSET 2 MONTH APPEND")
	testenv.Eventually(t, "the refresh", func() bool { return f.server.Run(t, into, "SELECT count() FROM history") == "3" })
}

func TestCopyTakesNoPartInAnotherDatabasesInserts(t *testing.T) {
	f, raw := newFixture(t), newFixture(t)
	from := " AS SELECT x FROM " + raw.settings.Database + ".t"
	f.run("CREATE MATERIALIZED VIEW feeds TO t"+from, "CREATE MATERIALIZED VIEW holds ENGINE = MergeTree ORDER BY x"+from)
	raw.run("INSERT INTO t SELECT 'before'")

	into := f.copy()
	raw.run("INSERT INTO t SELECT 'after'")
	enginetest.Equal(t, "engines", engines(t, into), "holds:MergeTree t:MergeTree")
	enginetest.Equal(t, "rows", f.server.Run(t, into, "SELECT (SELECT count() FROM t), (SELECT x FROM holds)"), "2\tbefore")
	f.WantNote(`"feeds" was left out`, raw.settings.Database)
	f.WantNote(`"holds" was a view`)
}

func TestRowsOfARefreshedTableAreInTheBackup(t *testing.T) {
	f := newFixture(t)
	f.run("CREATE TABLE filled (x String) ENGINE = MergeTree ORDER BY x", "CREATE MATERIALIZED VIEW fills REFRESH EVERY 1 YEAR TO filled AS SELECT x FROM t",
		"CREATE MATERIALIZED VIEW holds REFRESH EVERY 1 YEAR APPEND ENGINE = MergeTree ORDER BY x AS SELECT x FROM t",
		"SYSTEM WAIT VIEW fills", "SYSTEM WAIT VIEW holds", "TRUNCATE TABLE t")
	enginetest.Equal(t, "the table alone", f.server.Run(t, f.copy("filled"), "SELECT x FROM filled"), "backed up")
	rows := f.server.Run(t, f.copy(), "SYSTEM WAIT VIEW fills", "SYSTEM WAIT VIEW holds", "SELECT (SELECT x FROM filled), (SELECT x FROM holds)")
	enginetest.Equal(t, "with the views", rows, "backed up\tbacked up")
}

func TestServerThatPredatesASettingIsAskedWithoutIt(t *testing.T) {
	f := newFixture(t)
	server := f.server
	f.settings.URL = server.Proxy(t, func(w http.ResponseWriter, statement string, passOn func()) {
		if !strings.Contains(statement, withRefreshedRows) {
			passOn()
			return
		}
		_, refusal := server.Try("", strings.Replace(statement, withRefreshedRows, "setting_of_a_later_release = 1", 1))
		w.Header().Set("X-ClickHouse-Exception-Code", "115")
		http.Error(w, fmt.Sprint(refusal), http.StatusNotFound)
	})
	enginetest.Equal(t, "rows", server.Run(t, f.copy(), "SELECT x FROM t"), "backed up")
}
