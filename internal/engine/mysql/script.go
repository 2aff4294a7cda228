package mysql

import (
	"bufio"
	"errors"
	"io"
	"slices"
	"strings"
)

const closingComment = "-- Dump completed"

var errCutShort = errors.New("the dump is cut short")

// statement is all of one statement but its delimiter, or of an INSERT all before its rows. Of a piece of a long row it is nothing.
type statement struct {
	tokens []*token
	// words are the tokens that the server parses.
	words   []*token
	dialect dialect
	hasRows bool
}

// at returns a blank beyond either end.
func (s statement) at(i int) *token {
	if i < 0 || i >= len(s.words) {
		return &token{}
	}
	return s.words[i]
}

func (s statement) find(choices ...string) int {
	return slices.IndexFunc(s.words, func(t *token) bool { return t.is(choices...) })
}

// erase removes the words from one index up to another.
func (s statement) erase(from, to int) {
	for _, t := range s.words[from:to] {
		*t = token{}
	}
}

func join(tokens []*token) string {
	var all strings.Builder
	for _, t := range tokens {
		all.WriteString(t.raw)
	}
	return all.String()
}

// script reads a dump statement by statement. It holds one definition in memory at a time, and no rows.
type script struct {
	lexer
	delimiter string
	closed    bool
}

func newScript(dump io.Reader) *script {
	return &script{Reader: bufio.NewReaderSize(dump, 256<<10), delimiter: ";"}
}

// read returns io.EOF after the last statement of a whole dump. The caller must take a statement's rows with copyRows.
func (s *script) read() (statement, error) {
	if err := s.skipToStatement(); err != nil {
		return statement{}, err
	}
	st := statement{dialect: s.dialect}
	if st.hasRows = s.delimiter == ";" && s.sees(pieceStatement); st.hasRows {
		return st, nil
	}
	isInsert := s.delimiter == ";" && s.sees("INSERT ")
	for s.bracketed = false; !s.sees(s.delimiter); {
		t := s.next()
		if s.err != nil {
			return st, s.failure()
		}
		st.tokens = append(st.tokens, &t)
		if t.kind > bracket {
			st.words = append(st.words, &t)
		}
		if st.hasRows = isInsert && t.is("VALUES"); st.hasRows {
			return st, nil
		}
		// mysqldump puts the delimiter on a body's last line, even if that ends in a comment.
		if body, ok := strings.CutSuffix(t.raw, ";;\n"); ok && t.kind == blank && (s.sees("DELIMITER ;\n") || s.sees("/*!50003 SET time_zone ")) {
			if t.raw = body; s.bracketed {
				t.raw = strings.TrimSuffix(strings.TrimSpace(body), "*/")
			}
			return st, nil
		}
	}
	s.take(len(s.delimiter))
	s.follow(st)
	return st, nil
}

func (s *script) failure() error {
	if s.err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
		return errCutShort
	}
	return s.err
}

func (s *script) skipToStatement() error {
	for {
		s.takeWhile(isSpace)
		s.raw = s.raw[:0]
		switch {
		case s.err == io.EOF && s.closed: //nolint:errorlint // a wrapped EOF is a failure, not the end
			return io.EOF
		case s.err != nil:
			return s.failure()
		case s.sees("--") || s.sees("/*M!999999"): // the second is a command to MariaDB's client
			s.closed = s.sees(closingComment)
			s.takeThrough("\n")
		case s.sees("DELIMITER ;"):
			s.delimiter = ";"
			if s.sees("DELIMITER ;;") {
				s.delimiter = ";;"
			}
			s.takeThrough("\n")
		default:
			s.closed = false
			return nil
		}
	}
}

// follow keeps up with the settings that the dump makes for each definition, and takes back after it.
func (s *script) follow(st statement) {
	if !st.at(0).is("SET") {
		return
	}
	switch value := st.at(3); {
	case st.at(1).is("sql_mode"):
		s.ansiQuotes, s.plainBackslash = strings.Contains(value.raw, "ANSI_QUOTES"), strings.Contains(value.raw, "NO_BACKSLASH_ESCAPES")
	case st.at(1).is("character_set_client"):
		if s.charset = ""; value.kind == word && !strings.HasPrefix(value.raw, "utf8") {
			s.charset = value.raw
		}
	}
}

// copyRows passes on the rest of an INSERT unread. Values have their line breaks
// escaped, so it ends with the first line that ends in a semicolon.
func (s *script) copyRows(w io.Writer) error {
	for last := byte(0); ; {
		piece, err := s.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			s.err = err
			return s.failure()
		}
		if _, err := w.Write(piece); err != nil {
			return err
		}
		if err == nil && len(piece) > 1 {
			last = piece[len(piece)-2]
		}
		if err == nil && last == ';' {
			return nil
		}
		last = piece[len(piece)-1]
	}
}
