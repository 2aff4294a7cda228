package mysql

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"iter"
	"math/bits"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// labels are those of an ENUM or SET whose definition shows a question mark, which is how the server
// prints a four-byte character there. Only the values tell what it stands for. All are in hexadecimal.
type labels struct {
	byPosition   map[int]string
	defaultValue string
}

// labelQueries print a number and its text for each value in use, with a third field for the default.
func labelQueries(t *table, c column) string {
	queries := fmt.Sprintf("SELECT DISTINCT %s, HEX(%s) FROM %s WHERE %[2]s IS NOT NULL;\n", c.expression, c.name, t.source())
	if c.lostDefault {
		queries += fmt.Sprintf("SELECT CAST(DEFAULT(%s) AS UNSIGNED), HEX(DEFAULT(%[1]s)), COUNT(*) FROM %s;\n", c.name, t.source())
	}
	return queries
}

func (l *labels) learn(c column, line string) error {
	fields := strings.Split(line, "\t")
	if fields[0] == "NULL" { // MariaDB's answer for the default of an empty table
		return nil
	}
	number, err := strconv.ParseUint(fields[0], 10, 64)
	if err != nil || len(fields) < 2 {
		return errNoRow
	}
	if len(fields) > 2 {
		l.defaultValue = fields[1]
	}
	if c.lostLabels == "enum" {
		l.byPosition[int(number)] = fields[1]
		return nil
	}
	text, err := hex.DecodeString(fields[1])
	for member := range bytes.SplitSeq(text, []byte(",")) {
		l.byPosition[bits.TrailingZeros64(number)+1] = hex.EncodeToString(member)
		number &= number - 1
	}
	return err
}

const quotedLabel = `'(?:[^']|'')*'`

var (
	labelPattern      = regexp.MustCompile(quotedLabel)
	definitionPattern = regexp.MustCompile(`^((?:` + quotedLabel + `,?)+)\)(?:[^'\n]* DEFAULT (` + quotedLabel + `))?`)
)

// restore spells the labels out in the table's definition.
func (l *labels) restore(sql []byte, t *table, c column) ([]byte, error) {
	at := 0
	for _, before := range []string{"\nCREATE TABLE " + quote(t.name) + " (", "\n  " + c.name + " " + c.lostLabels + "("} {
		i := bytes.Index(sql[at:], []byte(before))
		if i < 0 {
			return nil, fmt.Errorf("the definition of table %s lacks its column %s", t.name, c.name)
		}
		at += i + len(before)
	}
	match := definitionPattern.FindSubmatchIndex(sql[at:])
	if match == nil {
		return nil, fmt.Errorf("the definition of table %s lacks the labels of %s", t.name, c.name)
	}
	if match[4] >= 0 && l.defaultValue != "" {
		sql = slices.Replace(sql, at+match[4], at+match[5], []byte("X'"+l.defaultValue+"'")...)
	}
	position := 0
	spelled := labelPattern.ReplaceAllFunc(sql[at:at+match[3]], func(label []byte) []byte {
		if position++; l.byPosition[position] == "" || !bytes.Contains(label, []byte("?")) {
			return label
		}
		return []byte("X'" + l.byPosition[position] + "'")
	})
	return slices.Replace(sql, at, at+match[3], spelled...), nil
}

// restoreLabels reads the answers to the labelQueries of all tables.
func (w *rowWriter) restoreLabels(sql []byte, tables []*table) ([]byte, error) {
	for t, c := range withLostLabels(tables) {
		l := labels{byPosition: map[int]string{}}
		for {
			line, err := w.in.ReadString('\n')
			if err != nil {
				return nil, err
			}
			if line = strings.TrimSuffix(line, "\n"); line == string(w.end) {
				break
			}
			if err := l.learn(c, line); err != nil {
				return nil, err
			}
		}
		var err error
		if sql, err = l.restore(sql, t, c); err != nil {
			return nil, err
		}
	}
	return sql, nil
}

func withLostLabels(tables []*table) iter.Seq2[*table, column] {
	return func(yield func(*table, column) bool) {
		for _, t := range tables {
			for _, c := range t.columns {
				if c.lostLabels != "" && !yield(t, c) {
					return
				}
			}
		}
	}
}
