package mysql

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const rich = `
CREATE TABLE a_ledger (n INT); CREATE TABLE z_ledger (n INT);
CREATE TABLE ~odd ~~name; é~ (
	id INT AUTO_INCREMENT PRIMARY KEY, ~se lect~ TEXT, old VARCHAR(9) CHARACTER SET latin1, data LONGBLOB, bits BIT(16), place POINT, doc JSON,
	at TIMESTAMP(6) NULL, ratio DOUBLE, twice INT AS (LENGTH(old) * 2), unseen INT INVISIBLE, ~) VALUES (~ ENUM('a', 'b;'));
SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO';
INSERT INTO ~odd ~~name; é~ (id, ~se lect~, old, data, bits, place, doc, at, ratio, unseen) VALUES
	(0, '😀'';\nDELIMITER ;;\r\n', 'é', X'$bytes', b'0010011101011100', POINT(1.5, -2), '{"a": "😀\\n"}', '2027-03-28 02:30:00.123456', PI(), 7),
	(1, NULL, '', REPEAT(X'e0275cf0', 1200000), b'0', NULL, NULL, NULL, -1e-300, NULL),
	(2, '', NULL, X'f0', NULL, NULL, NULL, NULL, NULL, NULL), (9, '', '', '', NULL, NULL, NULL, NULL, NULL, NULL);
DELETE FROM ~odd ~~name; é~ WHERE id = 9;
SET sql_mode = DEFAULT;
CREATE FUNCTION shout(x TEXT) RETURNS TEXT DETERMINISTIC RETURN CONCAT(x, '!😀');
CREATE VIEW v AS SELECT shout(~se lect~) loud FROM ~odd ~~name; é~;
CREATE VIEW a_view_of_a_view AS SELECT * FROM v;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DISABLE DO DELETE FROM t;
CREATE TRIGGER second BEFORE INSERT ON t FOR EACH ROW SET NEW.x = 'second';
DELIMITER //
CREATE TRIGGER first BEFORE INSERT ON t FOR EACH ROW PRECEDES second BEGIN /* it's first */ SET NEW.x = ';;'; END//
SET NAMES latin1, sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'//
CREATE PROCEDURE "p é"() BEGIN -- it's a comment;;
INSERT INTO "t" VALUES ('\');
INSERT INTO t VALUES (';;
DELIMITER ;
-- Dump completed');
END//
CREATE EVENT "e é" ON SCHEDULE EVERY 1 DAY DISABLE DO SET @a = 'é'//
CREATE TABLE "t é" (x INT)//
CREATE TRIGGER "g é" BEFORE INSERT ON "t é" FOR EACH ROW SET @a = 'é'//
DELIMITER ;
SET NAMES utf8mb4, sql_mode = DEFAULT;
ALTER DATABASE COLLATE utf8mb4_bin;
/*M! CREATE SEQUENCE tickets NOCACHE */;
/*M! CREATE TABLE queue (ticket INT DEFAULT NEXTVAL(tickets)) */;
/*M! INSERT INTO queue VALUES (), () */;`

func TestConformance(t *testing.T) {
	var everyPair []byte
	for i := range 1 << 16 {
		everyPair = append(everyPair, byte(i>>8), byte(i))
	}
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		enginetest.Conform(t, enginetest.Subject{
			Create:   func(t *testing.T, name string) { db.NewDatabase(t, name, oneRow) },
			Open:     func(name string, env engine.Env) (engine.Engine, error) { return New(db.Settings(name), env) },
			Exists:   func(t *testing.T, name string) bool { return db.Has(t, name) },
			Contents: func(t *testing.T, name string) string { return describe(t, db, name) },
			Enrich: func(t *testing.T, name string) {
				db.Query(t, name, strings.Replace(sqlFor(name, rich), "$bytes", hex.EncodeToString(everyPair), 1))
			},
			Write: func(name string) error {
				_, err := db.TryQuery(name, "BEGIN; INSERT INTO a_ledger VALUES (1); INSERT INTO z_ledger VALUES (1); COMMIT")
				return err
			},
			Written: func(t *testing.T, name string) (first, last int) {
				_, err := fmt.Sscan(db.Query(t, name, "SELECT COUNT(*) FROM a_ledger; SELECT COUNT(*) FROM z_ledger"), &first, &last)
				must(t, err)
				return first, last
			},
			Tools:         []string{db.DumperProgram, db.ClientProgram},
			WrongPassword: "Access denied",
			OpenWithoutGrant: func(t *testing.T, name string, env engine.Env) (engine.Engine, error) {
				settings := db.Settings(name)
				settings.User = db.NewUser(t, "SELECT ON "+name+".t")
				return New(settings, env)
			},
			MissingGrant: "GRANT SELECT, SHOW VIEW, TRIGGER, EVENT ON",
		})
	})
}
