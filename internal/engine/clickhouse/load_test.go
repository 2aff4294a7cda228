package clickhouse

import (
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
