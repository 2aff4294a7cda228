package mysql

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	// statementSize bounds what is read at once, and about what an INSERT holds.
	statementSize = 512 << 10
	// In a row that is longer than that, each value over inlineSize goes ahead of the INSERT, in variables.
	inlineSize     = 256
	pieceStatement = "SET @piece"
	valueTooLong   = "a_value_is_over_max_allowed_packet"
)

var errNoRow = errors.New("the client printed something other than a row")

// rowWriter turns the client's output into INSERT statements. That output has a line for each row and
// tabs between the values, in which it escapes tab, line break, zero and backslash as SQL does.
type rowWriter struct {
	in  *bufio.Reader
	out io.Writer
	// end is the line that follows each table's rows.
	end     []byte
	pending []byte
}

func (w *rowWriter) copyTable(t *table) error {
	names := make([]string, len(t.columns))
	for i, c := range t.columns {
		names[i] = c.name
	}
	insert := "INSERT INTO " + quote(t.name) + " (" + strings.Join(names, ",") + ") VALUES\n"
	if _, err := fmt.Fprintf(w.out, "\nALTER TABLE %s DISABLE KEYS;\n", quote(t.name)); err != nil {
		return err
	}
	for {
		line, whole, err := w.peekThrough('\n')
		switch {
		case err != nil:
		case !whole:
			err = w.copyLongRow(t, insert)
		case bytes.Equal(line, w.end):
			w.skip(len(line) + 1)
			if err = w.flush(); err == nil {
				_, err = fmt.Fprintf(w.out, "ALTER TABLE %s ENABLE KEYS;\n", quote(t.name))
			}
			return err
		default:
			if len(w.pending) == 0 {
				w.pending = append(w.pending, insert...)
			} else {
				w.pending = append(w.pending, ",\n"...)
			}
			w.pending, err = appendRow(w.pending, t.columns, line)
			if w.skip(len(line) + 1); err == nil && len(w.pending) >= statementSize {
				err = w.flush()
			}
		}
		if err != nil {
			return err
		}
	}
}

// peekThrough returns what comes before the next end, or else a full buffer.
func (w *rowWriter) peekThrough(end byte) (ahead []byte, whole bool, err error) {
	for searched := 0; searched < w.in.Size(); searched = len(ahead) {
		if ahead, err = w.in.Peek(max(w.in.Buffered(), searched+1)); err != nil {
			return nil, false, err
		}
		if i := bytes.IndexByte(ahead[searched:], end); i >= 0 {
			return ahead[:searched+i], true, nil
		}
	}
	return ahead, false, nil
}

func (w *rowWriter) skip(n int) { _, _ = w.in.Discard(n) } // cannot fail on what was peeked

// flush ends the INSERT that is under way.
func (w *rowWriter) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	_, err := w.out.Write(append(w.pending, ";\n"...))
	w.pending = w.pending[:0]
	return err
}

func appendRow(sql []byte, columns []column, line []byte) ([]byte, error) {
	sql = append(sql, '(')
	more := len(columns) > 0
	for i := range columns {
		c, null, ok := &columns[i], false, true
		var value []byte
		if c.flagged {
			value, line, more = cutField(line)
			null, ok = readFlag(value)
		}
		if !more || !ok {
			return sql, errNoRow
		}
		if value, line, more = cutField(line); i > 0 {
			sql = append(sql, ',')
		}
		if sql, ok = c.appendValue(sql, value, null); !ok {
			return sql, errNoRow
		}
	}
	if more {
		return sql, errNoRow
	}
	return append(sql, ')'), nil
}

func cutField(line []byte) (field, rest []byte, more bool) {
	if i := bytes.IndexByte(line, '\t'); i >= 0 {
		return line[:i], line[i+1:], true
	}
	return line, nil, false
}

func readFlag(flag []byte) (null, ok bool) {
	null = string(flag) == "1"
	return null, null || string(flag) == "0"
}

// isOneField holds for what has not run on into the next field or row.
func isOneField(value []byte) bool {
	return bytes.IndexByte(value, '\t') < 0 && bytes.IndexByte(value, '\n') < 0
}

// isBare holds for what can stand in a statement without quotes.
func isBare(value []byte) bool {
	for _, c := range value {
		if (c < '0' || c > '9') && c != '-' && c != '.' && (c < 'A' || c > 'Z') {
			return false
		}
	}
	return len(value) > 0
}

func endsInEscape(text []byte) bool {
	n := len(text)
	for n > 0 && text[n-1] == '\\' {
		n--
	}
	return (len(text)-n)%2 == 1
}

// appendValue refuses a value that would not keep to its place in the statement.
func (c *column) appendValue(sql, value []byte, null bool) (_ []byte, ok bool) {
	switch null = null || c.printsNull && string(value) == "NULL"; {
	case null && c.defaults:
		return append(sql, "DEFAULT"...), true
	case null:
		return append(sql, "NULL"...), true
	case c.form == asNumber:
		return append(sql, value...), isBare(value)
	case c.form == asBytes:
		sql = append(sql, "_binary"...)
	}
	return appendQuoted(sql, value)
}

func appendQuoted(sql, value []byte) (_ []byte, ok bool) {
	sql = append(sql, '\'')
	for {
		i := bytes.IndexByte(value, '\'')
		if i < 0 {
			return append(append(sql, value...), '\''), !endsInEscape(value)
		}
		if endsInEscape(value[:i]) {
			return sql, false
		}
		sql, value = append(append(sql, value[:i]...), `\'`...), value[i+1:]
	}
}

// copyLongRow keeps each statement small: with its escapes, a row that the server took may be over max_allowed_packet.
func (w *rowWriter) copyLongRow(t *table, insert string) error {
	if err := w.flush(); err != nil {
		return err
	}
	sql, pieces := []byte(insert+"("), 0
	for i := range t.columns {
		c, null, end := &t.columns[i], false, byte('\t')
		var ok bool
		if c.flagged {
			flag, _, err := w.peekThrough(end)
			if err != nil {
				return err
			}
			if null, ok = readFlag(flag); !ok {
				return errNoRow
			}
			w.skip(len(flag) + 1)
		}
		if i == len(t.columns)-1 {
			end = '\n'
		}
		value, whole, err := w.peekThrough(end)
		if err != nil {
			return err
		}
		if i > 0 {
			sql = append(sql, ',')
		}
		if whole && len(value) <= inlineSize {
			if sql, ok = c.appendValue(sql, value, null); !ok || !isOneField(value) {
				return errNoRow
			}
			w.skip(len(value) + 1)
			continue
		}
		joined, err := w.copyPieces(c, end, &pieces)
		if err != nil {
			return err
		}
		sql = append(sql, joined...)
	}
	_, err := w.out.Write(append(sql, ");\n"...))
	return err
}

// copyPieces sets a variable to each piece of a value, and returns the expression that joins them.
func (w *rowWriter) copyPieces(c *column, end byte, count *int) (string, error) {
	var names []string
	for last := false; !last; {
		piece, whole, err := w.peekThrough(end)
		if err != nil {
			return "", err
		}
		taken := len(piece) + 1
		if last = whole; !last { // an escape stays in one piece
			if taken = len(piece); endsInEscape(piece) {
				taken--
			}
			piece = piece[:taken]
		}
		*count++
		names = append(names, fmt.Sprint("@piece", *count))
		var ok bool
		if w.pending, ok = appendQuoted(fmt.Appendf(w.pending, "%s%d = _binary", pieceStatement, *count), piece); !ok || !isOneField(piece) {
			return "", errNoRow
		}
		if err := w.flush(); err != nil {
			return "", err
		}
		w.skip(taken)
	}
	joined := "CONCAT(" + strings.Join(names, ",") + ")"
	if c.form == asText {
		joined = "CONVERT(" + joined + " USING utf8mb4)"
	}
	// Past the limit the server joins them to NULL, and only warns. A mode that does not exist stops the load.
	_, err := fmt.Fprintf(w.out, "%ss = %d, sql_mode = IF(%s IS NULL, '%s', @@sql_mode);\n", pieceStatement, len(names), joined, valueTooLong)
	return joined, err
}
