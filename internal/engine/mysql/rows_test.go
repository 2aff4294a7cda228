package mysql

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// sample is a column's type and values that are hard to keep.
type sample struct{ dataType, values string }

var samples = []sample{
	{"FLOAT", "1234567|16777215|0.1|'-0'|1e-45|3.4028234663852886e38|-3.4028234663852886e38"},
	{"FLOAT(9, 2)", "1234567.89|0.01|9999999.99|-0.001"},
	{"FLOAT ZEROFILL", "1234567|1e-10"},
	{"DOUBLE", "PI()|'-0'|5e-324|1.7976931348623157e308|-2.2250738585072014e-308|0.1e0 + 0.2e0"},
	{"DOUBLE(30, 10)", "PI()|1e19 / 3|-1 / 3e0"},
	{"DECIMAL(65, 30)", "-99999999999999999999999999999999999.999999999999999999999999999999|1e-30"},
	{"BIGINT", "-9223372036854775808|9223372036854775807"},
	{"BIGINT ZEROFILL", "18446744073709551615|8"},
	{"BIT(64)", "18446744073709551615|0|X'4e554c4c'"},
	{"BIT(1)", "0|1"},
	{"YEAR", "0|1901|2000"},
	{"ENUM('2', '1', '', 'NULL', 'it''s')", "1|2|3|4|5|'no member'"},
	{"SET('2', '1', " + "'m" + strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz01234", ""), "', 'm") + "', 'n" + strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz01234", ""), "', 'n") + "')", "0|1|18446744073709551615|9223372036854775809"},
	{"JSON", `'null'|'"NULL"'|'{"a": [1.0, -0.0, 1e300, 18446744073709551615, "😀\\n\\u0000''"]}'`},
	{"DATE", "'0000-00-00'|'2027-00-00'|'2027-02-31'|'9999-12-31'"},
	{"DATETIME(6)", "'0000-00-00 00:00:00'|'2027-04-31 23:59:59.999999'"},
	{"TIME(6)", "'-838:59:59'|'-00:00:00.000001'"},
	{"TIMESTAMP(6) NULL", "0|'2027-10-31 02:30:00.123456'|FROM_UNIXTIME(1)|FROM_UNIXTIME(2147483647)"},
	{"CHAR(5)", "'NULL'|''|' a'|'😀'"},
	{"VARCHAR(20)", `'NULL'|'a  '|'\\N'|'\0\t\r\n\Z\\''";'|X'efbbbf'|X'eda080'`},
	{"TEXT CHARACTER SET latin1", "'NULL'|X'818d8f909de9ff'|X'c3a9'|X'e027'"},
	{"TEXT CHARACTER SET ascii", "'a'|X'e9'"},
	{"TEXT CHARACTER SET cp1250", "X'8183'"},
	{"TEXT CHARACTER SET cp932", "X'8790'|X'81e0'|X'955c'|X'ed40'"},
	{"TEXT CHARACTER SET gbk", "X'bf5c27'|X'a140'"},
	{"CHAR(4) CHARACTER SET utf16", "'😀'|X'00270a5c'|''"},
	{"BINARY(4)", "'NULL'|X'00'|X'20'"},
	{"BLOB", "'NULL'|''|X'f0'|X'5c'|X'0d0a'"},
	{"GEOMETRY", "ST_GeomFromText('POINT(0.1 52.123456789012345)', 4326)|ST_GeomFromText('POLYGON((0 0, 1 0, 1 1, 0 0))', 3857)"},
	{"GEOMETRYCOLLECTION", "ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1e-300 2))')"},
}

var (
	mySQLSamples   = []sample{{"VECTOR(3)", "STRING_TO_VECTOR('[1234567, 0.1, -1e-30]')|_binary'NULL'"}, {"POINT SRID 4326", "ST_GeomFromText('POINT(1 2)', 4326)"}}
	mariaDBSamples = []sample{{"UUID", "'123e4567-e89b-12d3-a456-426655440000'"}, {"INET6", "'1234:567:89a::bcd'|'::ffff:1.2.3.4'"}, {"INET4", "'1.2.3.4'"}, {"TEXT COMPRESSED", "REPEAT('é', 999)"}}
)

// randomFloats are of every magnitude.
func randomFloats() []sample {
	random := rand.New(rand.NewPCG(1, 2))
	var singles, doubles, money []string
	for range 2000 {
		singles = append(singles, fmt.Sprintf("%.17e", math.Float32frombits(random.Uint32()&^(1<<23))))
		doubles = append(doubles, fmt.Sprintf("%.17e", math.Float64frombits(random.Uint64()&^(1<<52))))
		money = append(money, fmt.Sprintf("%.17e", random.NormFloat64()*math.Pow10(random.IntN(12))))
	}
	all := func(values []string) string { return strings.Join(values, "|") }
	return []sample{{"FLOAT", all(singles)}, {"DOUBLE", all(doubles)}, {"FLOAT(20, 4)", all(money)}, {"DOUBLE(25, 6)", all(money)}}
}

// setGlobal changes the server's setting until the test ends.
func (f *fixture) setGlobal(name, value string) {
	f.query("", "SET GLOBAL "+name+" = "+value)
	f.t.Cleanup(func() { f.query("", "SET GLOBAL "+name+" = DEFAULT") })
}

// CHECKSUM TABLE is of the bytes that the engine stores, and owes nothing to how they are printed.
func TestEveryTypeComesBackBitForBit(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		all := slices.Concat(samples, randomFloats(), map[bool][]sample{false: mySQLSamples, true: mariaDBSamples}[isMariaDB(db)])
		sql, checks := "SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+05:30';", ""
		for i, s := range all {
			sql += fmt.Sprintf("CREATE TABLE t%d (v %s); INSERT INTO t%[1]d VALUES (NULL), (%[3]s);\n", i, s.dataType, strings.ReplaceAll(s.values, "|", "), ("))
			checks += fmt.Sprintf("CHECKSUM TABLE t%d;", i)
		}
		f := newFixture(t, db, sql+`
			CREATE TABLE mixed (id INT AUTO_INCREMENT PRIMARY KEY, word TEXT NOT NULL, f FLOAT INVISIBLE, kept DOUBLE AS (f * 2) STORED, made INT AS (LENGTH(word)), at DATETIME DEFAULT (NOW() + INTERVAL 1 DAY));
			INSERT INTO mixed (id, word, f, at) VALUES (0, 'NULL', 1234567, '2001-01-01'), (5, '', NULL, NULL);
			CREATE TABLE made (one INT AS (1)); INSERT INTO made VALUES (), ();
			CREATE TABLE part (x INT NOT NULL) ENGINE = MyISAM; INSERT INTO part VALUES (1), (2); CREATE TABLE merged (x INT NOT NULL) ENGINE = MERGE UNION (part);
			/*M! CREATE TABLE aria1 ENGINE = Aria SELECT 1 */; /*M! CREATE TABLE aria2 ENGINE = Aria SELECT 2 */`)
		f.setGlobal("time_zone", "'-08:00'")
		f.setGlobal("sql_mode", "'ANSI,TRADITIONAL,NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH'")
		backup, o := f.BackUp(f.source()), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
		f.setGlobal("time_zone", "'+09:00'")
		must(t, f.Restore(f.source(), backup, o))

		want, got := strings.Split(f.query(f.Database, checks), "\n"), strings.Split(f.query(o.Into, checks), "\n")
		for i, s := range all {
			equal(t, s.dataType, strings.TrimPrefix(got[i], o.Into), strings.TrimPrefix(want[i], f.Database))
		}
		equal(t, "others", f.query(o.Into, "SELECT id, word IS NULL, word, f + 0e0, kept, made, at FROM mixed; SELECT * FROM made; SELECT * FROM merged"),
			"0\t0\tNULL\t1234567\t2469134\t4\t2001-01-01 00:00:00\n5\t0\t\tNULL\tNULL\t0\tNULL\n1\n1\n1\n2")
	})
}

func TestServersOwnSettingsCutNothingShort(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, "CREATE TABLE t (x CHAR(3)); INSERT INTO t VALUES (''), ('a'), (NULL), ('b')")
		if isMariaDB(db) {
			f.setGlobal("sql_mode", "'ORACLE'")
		}
		f.setGlobal("sql_select_limit", "2")
		f.setGlobal("autocommit", "0")
		equal(t, "copy", f.query(f.copy(spec.RestoreOptions{}), "SELECT QUOTE(x) FROM t LIMIT 9"), "''\n'a'\nNULL\n'b'")
		f.query(f.Database, "CREATE TABLE u (x INT); CREATE TABLE v (x INT)")
		enginetest.WantError(t, f.tryBackUp(), "2 of 3 tables", "sql_select_limit")
	})
}

func TestTheServersOwnDatabaseCanBeBackedUp(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow)
		f.Database = "mysql"
		var sql strings.Builder
		must(t, f.dumpTo(&sql))
		enginetest.Equal(t, "holds the accounts", strings.Contains(sql.String(), ",'admin',"), true)
	})
}

func TestFourByteLabelsComeBack(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, `CREATE TABLE a (e ENUM('😀') NOT NULL DEFAULT '😀') COLLATE utf8mb4_bin;
			CREATE TABLE t (e ENUM('it''s', '😀', 'why?', '🫖 tea', '😁') NOT NULL DEFAULT '😁', s SET('😀', 'x', '😁', '🫖') DEFAULT 'x,🫖' COMMENT 'a?') COLLATE utf8mb4_bin;
			INSERT INTO t VALUES (1, ''), (2, '😀,😁'), (3, NULL), (4, 'x')`)
		equal(t, "copy", f.query(f.copy(spec.RestoreOptions{}), "INSERT INTO t VALUES (); SELECT * FROM t"), "it's\t\n😀\t😀,😁\nwhy?\tNULL\n🫖 tea\tx\n😁\tx,🫖")
	})
}

func TestRowsNearMaxAllowedPacket(t *testing.T) {
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow+`CREATE TABLE big (id INT PRIMARY KEY, a LONGBLOB, none TEXT, b LONGTEXT, doc JSON, f FLOAT, c LONGTEXT CHARACTER SET utf16);
			INSERT INTO big (id, a) VALUES (1, 'short'), (3, REPEAT(X'5c', 2097152)), (4, CONCAT('x', REPEAT(X'5c', 600000))), (5, 'short');
			INSERT INTO big VALUES (2, REPEAT(X'00', 2097152), NULL, REPEAT('😀''\n', 349000), JSON_ARRAY(REPEAT('é', 500000)), 1234567, REPEAT('a\t', 400000))`)
		const contents = "SELECT id, SHA2(a, 256), none, SHA2(b, 256), SHA2(doc, 256), f + 0e0, SHA2(c, 256) FROM big"
		want := f.query(f.Database, contents)
		f.setGlobal("max_allowed_packet", "2097152")
		backup, o := f.BackUp(f.source()), spec.RestoreOptions{Into: testenv.UniqueName("copy")}
		must(t, f.Restore(f.source(), backup, o))
		equal(t, "copy", f.query(o.Into, contents), want)

		f.setGlobal("max_allowed_packet", "2096128")
		enginetest.WantError(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: testenv.UniqueName("copy")}), "table big", "longer than the server's max_allowed_packet")
		must(t, f.Restore(f.source(), backup, spec.RestoreOptions{Into: testenv.UniqueName("copy"), Only: []string{"t"}}))
	})
}

func TestHistoryComesBack(t *testing.T) {
	f := newFixture(t, testenv.MariaDB(t), `CREATE TABLE a (id INT PRIMARY KEY, x INT) WITH SYSTEM VERSIONING;
		CREATE TABLE b (x INT, s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING PARTITION BY SYSTEM_TIME;
		CREATE TABLE c (x INT, s BIGINT UNSIGNED AS ROW START, e BIGINT UNSIGNED AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING;
		INSERT INTO a VALUES (1, 1), (2, 1); INSERT INTO b (x) VALUES (1); INSERT INTO c (x) VALUES (1);
		UPDATE a SET x = 2; DELETE FROM a WHERE id = 2; UPDATE b SET x = 2; UPDATE c SET x = 2`)
	const history = "SELECT *, row_start, row_end FROM a FOR SYSTEM_TIME ALL ORDER BY 1, 2; SELECT * FROM b FOR SYSTEM_TIME ALL ORDER BY 1"
	into := f.copy(spec.RestoreOptions{})
	equal(t, "history", f.query(into, history), f.query(f.Database, history))
	equal(t, "current rows", f.query(into, "SELECT * FROM a; SELECT x FROM b; SELECT x FROM c"), "1\t2\n2\n2")
}

func FuzzLabels(f *testing.F) {
	f.Add("'?','a') DEFAULT '?',\n", "1\tF09F9880\t1")
	f.Fuzz(func(t *testing.T, definition, line string) {
		const head = "\nCREATE TABLE `t` (\n  `e` set("
		l, c := labels{byPosition: map[int]string{}}, column{name: "`e`", lostLabels: "set"}
		_ = l.learn(c, line)
		if sql, err := l.restore([]byte(head+definition), &table{name: "t"}, c); err == nil && !strings.HasPrefix(string(sql), head) {
			t.Errorf("got %q", sql)
		}
	})
}

func copyRowsOf(t *table, printed io.Reader, bufferSize int, out io.Writer) error {
	w := rowWriter{in: bufio.NewReaderSize(io.MultiReader(printed, strings.NewReader("\nend\n")), bufferSize), out: out, end: []byte("end")}
	return w.copyTable(t)
}

func TestLongRowIsWrittenInFlatMemory(t *testing.T) {
	var parts []io.Reader
	piece := strings.Repeat(`it's \\ `, 1<<17)
	for range 100 {
		parts = append(parts, strings.NewReader(piece))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	must(t, copyRowsOf(&table{name: "t", columns: []column{columnOf("x", "blob", "", false)}}, io.MultiReader(parts...), statementSize, io.Discard))
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 16<<20 {
		t.Errorf("a row of 100 MiB took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

// Whatever a value holds, and wherever it is cut into pieces, its literals spell it.
func FuzzRows(f *testing.F) {
	f.Add("it's\t\\\n\x00")
	f.Add("x" + strings.Repeat(`\`, 40) + strings.Repeat("';\n", 20))
	escape := strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\x00", `\0`)
	unescape := strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\0`, "\x00", `\'`, "'")
	f.Fuzz(func(t *testing.T, value string) {
		var sql, spelled strings.Builder
		must(t, copyRowsOf(&table{name: "t", columns: []column{columnOf("x", "blob", "", true)}}, strings.NewReader("0\t"+escape.Replace(value)), 16, &sql))
		for l := (lexer{Reader: bufio.NewReader(strings.NewReader(sql.String()))}); l.err == nil; {
			if l.next().raw == "_binary" {
				quoted := l.next().raw
				spelled.WriteString(unescape.Replace(quoted[1 : len(quoted)-1]))
			}
		}
		equal(t, "value", spelled.String(), value)
	})
}
