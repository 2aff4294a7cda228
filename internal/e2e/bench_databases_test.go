package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// closeRace is the rounds of a ratio that lies near its target.
const closeRace = 11

func BenchmarkPostgres(b *testing.B) {
	w, server := newWorld(b, "terraform"), testenv.Postgres(b, 18)
	shop := server.NewDatabase(b, "shop", `CREATE TABLE orders AS SELECT n AS id, md5(n::text) AS token, 'customer ' || n % 50000 AS customer,
		timestamp '2027-01-01' + n * interval '1 second' AS placed, (random() * 1e4)::numeric(9, 2) AS total,
		repeat('deliver to door ' || n % 97 || '; ', 1 + n % 5) AS note FROM generate_series(1, 3000000) n;
		ALTER TABLE orders ADD PRIMARY KEY (id)`)
	server.Query(b, "shop", "VACUUM ANALYZE") // or the server would do it during some contestant's turn
	w.prependPath(server.Bin)
	w.env = append(w.env, "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", server.Port), "PGUSER=admin", "PGPASSWORD="+testenv.Password)
	w.declare(w.directoryHCL("disk"), postgresHCL("shop", shop), scheduleHCL("shop", "shop", "disk", "paused = true"))
	b.Run("Backup", func(b *testing.B) {
		race(b, w, closeRace, w.backupContestant("shop"), w.script("bare-dump", "pg_dump -Fc -Z0 shop >/dev/null"),
			w.script("dump-to-age", fmt.Sprintf("pg_dump -Fc shop | %s -r %s >shop.age", testenv.Tool(b, "age"), w.ops)))
		b.Logf("the dump has %d MB", w.latest().DataSize/1e6)
	})
	b.Run("Restore", func(b *testing.B) {
		w.TB = b
		w.run(filepath.Join(server.Bin, "pg_dump"), "-Fc", "-Z0", "--file=shop.dump", "shop").ok()
		clean := w.script("clean", "dropdb --if-exists copy; psql -qc CHECKPOINT postgres")
		ours := w.restoreContestant("disk", fmt.Sprintf("postgres://admin@127.0.0.1:%d/copy", server.Port))
		theirs := w.script("pg_restore", "createdb --template=template0 copy; pg_restore --single-transaction --no-owner --no-acl -d copy shop.dump")
		race(b, w, closeRace, ours.reading(w, "disk/"+w.latest().Copies[0].Key).after(clean), theirs.reading(w, "shop.dump").after(clean))
	})
}

func BenchmarkMySQL(b *testing.B) {
	w, server := newWorld(b, "terraform"), testenv.MySQL(b)
	server.NewDatabase(b, "shop", `SET cte_max_recursion_depth = 2000;
		CREATE TABLE orders (PRIMARY KEY (id)) AS WITH RECURSIVE s (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 1499),
		ids AS (SELECT a.n * 1500 + b.n AS n FROM s a, s b ORDER BY 1)
		SELECT n AS id, sha2(n, 256) AS token, concat('customer ', n % 50000) AS customer, timestamp '2027-01-01 00:00:00' + interval n second AS placed,
		cast(rand(1) * 1e4 AS decimal(9, 2)) AS total, repeat(concat('deliver to door ', n % 97, '; '), 1 + n % 5) AS note FROM ids`)
	w.withMySQL(server)
	w.declare(w.directoryHCL("disk"), mysqlHCL("shop", server.Settings("shop")), scheduleHCL("shop", "shop", "disk", "paused = true"))
	race(b, w, 5, w.backupContestant("shop"),
		w.script("bare-dump", fmt.Sprintf("mysqldump --no-defaults -h 127.0.0.1 -P %d -u admin --single-transaction --set-gtid-purged=OFF shop >/dev/null", server.Port)))
	b.Logf("the dump has %d MB", w.latest().DataSize/1e6)
}
