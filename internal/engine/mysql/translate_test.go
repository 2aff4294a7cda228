package mysql

import (
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
)

const closing = closingComment + " on 2027-01-02\n"

func translated(r renaming, dump string) (string, error) {
	var script strings.Builder
	_, err := translation{renaming: r, flavor: mySQL}.run(strings.NewReader(dump+closing), &script)
	return script.String(), err
}

func procedure(body string) string {
	return "DELIMITER ;;\nCREATE PROCEDURE p() " + body + " ;;\nDELIMITER ;\n"
}

// In each body, DB is the database and must be renamed, and shop is something else and must stay.
func TestWhichNamesAreTheDatabase(t *testing.T) {
	for _, body := range []string{
		"SELECT DB.t.x, DB.f(1) FROM DB /* shop.t */ . t # shop.t\n",
		`SELECT other.shop.x, @shop.x, 'shop.t\' shop.t', "shop.t", workshop.t, SHOP.t, 1--1, DB.f()`,
		"SELECT shop.id, shop.*, DB.shop.id FROM DB.shop, DB.t WHERE shop.id IN (SELECT shop.id FROM DB.u) ORDER BY shop.id, shop.x",
		"SELECT STRAIGHT_JOIN shop.id FROM (DB.a AS shop JOIN DB.b ON shop.id = f(1, shop.x), DB.c) LEFT JOIN (DB.d, DB.e) USING (id)",
		"SELECT EXTRACT(YEAR FROM shop.at), REPLACE(shop.a, 1, 2), event, shop.b FROM shop FORCE INDEX FOR ORDER BY (i), DB.t FOR UPDATE",
		"INSERT IGNORE DB.shop SET x = 1 ON DUPLICATE KEY UPDATE shop.x = shop.x + 1, shop.y = 2",
		"BEGIN UPDATE LOW_PRIORITY DB.shop, DB.t SET shop.x = 1, shop.y = 2; DELETE DB.t FROM shop, DB.t; DELETE FROM DB.t USING shop JOIN DB.t; END",
		"BEGIN DECLARE shop INT; CALL DB.p; TRUNCATE DB.t; DROP TABLE IF EXISTS DB.a, DB.b; RENAME TABLE DB.a TO DB.b; CREATE TABLE x LIKE DB.t; END",
		"SELECT NEXTVAL(DB.s), NEXT VALUE FOR DB.s, shop.id FROM shop",
		"BEGIN ALTER DATABASE DB CHARACTER SET ascii; DROP SCHEMA IF EXISTS DB; SHOW TABLES FROM DB; END",
		`BEGIN SET @a = 'DB.t', @b = 'shop.example.com', @c = 'update for me@shop.com'; EXECUTE IMMEDIATE 'DELETE FROM\nDB.t'; END`,
	} {
		script, err := translated(renaming{from: "shop", to: "copy"}, procedure(strings.ReplaceAll(body, "DB", "shop")))
		must(t, err)
		if want := strings.ReplaceAll(body, "DB", "`copy`"); !strings.Contains(script, want) {
			t.Errorf("\n got: %s\nwant: %s", script, want)
		}
	}
}

func TestNamesInOtherSpellings(t *testing.T) {
	in := func(charset, body string) string {
		return "/*!50003 SET character_set_client  = " + charset + " */ ;\n" + procedure(body)
	}
	for _, c := range []struct {
		renaming
		dump, want string
	}{
		{renaming{"shop", "copy", true}, procedure("DELETE FROM SHOP.t"), "FROM `copy`.t"},
		{renaming{"old", "copy", false}, procedure("DELETE FROM old.t WHERE x = old.x"), "FROM `copy`.t WHERE x = old.x"},
		{renaming{"2026", "copy", false}, procedure("SELECT 2026.5 FROM `2026`.t"), "2026.5 FROM `copy`.t"},
		{renaming{"a`b", "c`d", false}, procedure("DELETE FROM `a``b`.t"), "FROM `c``d`.t"},
		{renaming{"café", "thé", false}, in("latin1", "DELETE FROM caf\xe9.t"), "FROM `th\xe9`.t"},
		{renaming{"shop", "店", false}, in("latin1", "DELETE FROM shop.t"), "choose one in ASCII"},
		{renaming{"店", "copy", false}, in("sjis", "DELETE FROM \x93\x58.t"), "cannot be recognized"},
		{renaming{"shop", "copy", false}, in("sjis", "SELECT '\x95\x5c' FROM shop.t"), "FROM `copy`.t"},
		{renaming{"shop", "copy", false}, procedure("LANGUAGE JAVASCRIPT AS $$ shop.t // it's ;; $$"), "$$ shop.t // it's ;; $$"},
	} {
		got, err := translated(c.renaming, c.dump)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("\n got: %q\nwant: %q", got, c.want)
		}
	}
}

func TestDumpCutAnywhereIsRefused(t *testing.T) {
	dump := "CREATE TABLE `t` (x TEXT);\nINSERT INTO `t` VALUES\n('a'),\n('b');\n" + procedure("SELECT 1") + closingComment
	for length := range len(dump) {
		if _, err := (translation{flavor: mySQL}).run(strings.NewReader(dump[:length]), io.Discard); !errors.Is(err, errCutShort) {
			t.Errorf("%q: got %v", dump[:length], err)
		}
		_, err := translation{flavor: mySQL}.run(io.MultiReader(strings.NewReader(dump[:length]), iotest.ErrReader(io.ErrClosedPipe)), io.Discard)
		enginetest.WantError(t, err, "closed pipe")
	}
}

func TestRowsPassInFlatMemory(t *testing.T) {
	parts := []io.Reader{strings.NewReader("INSERT INTO `t` VALUES ('")}
	piece := strings.Repeat("shop.t; ", 1<<17)
	for range 200 {
		parts = append(parts, strings.NewReader(piece))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := translation{flavor: mySQL}.run(io.MultiReader(append(parts, strings.NewReader("');\n"+closing))...), io.Discard)
	must(t, err)
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 8<<20 {
		t.Errorf("a row of 200 MiB took %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

func FuzzTranslation(f *testing.F) {
	f.Add(procedure("BEGIN PREPARE s FROM 'DELETE FROM shop.t'; END"), "DEFINER=`a`@`b` shop.t")
	f.Add("/*!50106 CREATE*/ /*!50117 DEFINER=`a`@`b`*/ /*!50106 EVENT `e` ON COMPLETION PRESERVE ENABLE DO x */;\n", "';\\")
	f.Add("CREATE TABLE `t` (x INT, FOREIGN KEY (x) REFERENCES `u` (x));\nALTER DATABASE `shop`;\n", "")
	f.Fuzz(func(t *testing.T, dump, value string) {
		r := renaming{from: "shop", to: "copy"}
		_, _ = translated(r, dump)
		_, _ = translation{renaming: r, flavor: mariaDB, only: []string{"t"}, keepDefiners: true}.run(strings.NewReader(dump), io.Discard)

		insert := "INSERT INTO `t` VALUES ('" + strings.ReplaceAll(value, "\n", `\n`) + "');\n"
		if script, err := translated(r, insert); err != nil || !strings.Contains(script, ";\n"+insert+"COMMIT") {
			t.Errorf("got %q, %v", script, err)
		}
	})
}
