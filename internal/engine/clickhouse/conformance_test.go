package clickhouse

import (
	"fmt"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func enrich(t *testing.T, name string) {
	testenv.ClickHouse(t).Run(t, name,
		"CREATE TABLE `odd é.'\\`t` (id UInt64, `ENGINE = Kafka` String, blob String, n Nullable(Decimal(9, 2)), tags Map(String, Array(UInt8)), INDEX i blob TYPE minmax) ENGINE = MergeTree PARTITION BY id % 2 ORDER BY id",
		"CREATE MATERIALIZED VIEW sums ENGINE = SummingMergeTree ORDER BY k AS SELECT id % 3 AS k, count() AS n FROM `odd é.'\\`t` GROUP BY k",
		"CREATE TABLE log (id UInt64) ENGINE = Log",
		"CREATE MATERIALIZED VIEW to_log TO log AS SELECT id FROM `odd é.'\\`t`",
		"INSERT INTO `odd é.'\\`t` SELECT number, '😀', randomString(3000), if(number % 2, NULL, 1.25), map('a', [1]) FROM numbers(1000)",
		"CREATE TABLE memory (x String) ENGINE = Memory", "INSERT INTO memory SELECT 'in memory'",
		"CREATE TABLE empty (x String) ENGINE = MergeTree ORDER BY x",
		"CREATE VIEW shown AS SELECT upper(x) AS x FROM t",
		"CREATE DICTIONARY words (x String) PRIMARY KEY x SOURCE(CLICKHOUSE(DB "+literal(name)+" TABLE 't')) LAYOUT(COMPLEX_KEY_HASHED()) LIFETIME(0)",
	)
}

// ClickHouse has no transaction over two tables, so TestBackupUnderWritesHoldsWholeInserts stands in for the suite's writes.
func TestConformance(t *testing.T) {
	settings := testenv.ClickHouse(t).Source(t, "")
	enginetest.Conform(t, enginetest.Subject{
		Create: create, Exists: exists, Contents: contents, Enrich: enrich, WrongPassword: "the user or password is wrong",
		Open: func(name string, env engine.Env) (engine.Engine, error) {
			own := *settings
			own.Database = name
			return New(own, env)
		},
	})
	if keys := testenv.MinIO(t).Keys(t, settings.Staging.Bucket); len(keys) > 0 {
		t.Errorf("staging still holds %q", keys)
	}
}

// These are the grants that the guide lists, and those that the test needs to fill two databases.
func TestDocumentedGrantsSufficeAndAMissingOneIsNamed(t *testing.T) {
	const making = "CREATE DATABASE, CREATE TABLE, CREATE VIEW, CREATE DICTIONARY, INSERT"
	limited := testenv.LimitedClickHouse(t, "BACKUP ON shop.*", "S3 ON *.*", "SELECT ON system.backups", "SELECT ON system.processes",
		making+", SELECT, DROP ON copy.*", making+" ON shop.*", "SELECT ON shop.t", making+", SELECT ON other.*")
	for _, name := range []string{"shop", "other"} {
		limited.Run(t, "", "CREATE DATABASE "+name)
		limited.Run(t, name, "CREATE TABLE t (x String) ENGINE = MergeTree ORDER BY x", "CREATE TABLE unread (x String) ENGINE = MergeTree ORDER BY x",
			"CREATE MATERIALIZED VIEW v ENGINE = MergeTree ORDER BY x AS SELECT x FROM t", "INSERT INTO t SELECT 'a'", "INSERT INTO unread SELECT 'b'")
	}
	f := &fixture{enginetest.NewHost(t), t, limited, limited.Source(t, "shop")}
	testenv.Must(t, f.Restore(f.open(), f.BackUp(f.open()), spec.RestoreOptions{Into: "copy"}))
	counts, err := f.open().(engine.Querier).CountRows(t.Context(), "copy")
	enginetest.Equal(t, "counts", fmt.Sprint(counts, err), "map[t:1 unread:1 v:1] <nil>")
	testenv.Must(t, f.open().(engine.Remover).Remove(t.Context(), "copy"))

	f.settings.Database = "other"
	enginetest.WantError(t, f.tryBackUp(), "error 497 (ACCESS_DENIED): the user lacks the grant BACKUP")
	f.wantEmptyStaging()
}
