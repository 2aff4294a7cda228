package mysql

import (
	"bufio"
	"bytes"
	"io"
	"slices"
	"strings"
)

type tokenKind int

const (
	// blank is white space or a comment, and bracket one end of a comment that the server executes.
	blank tokenKind = iota
	bracket
	word
	quotedName
	text
	variable
	symbol
)

// token keeps its exact bytes, so that what is not changed stays as it was.
type token struct {
	kind tokenKind
	raw  string
}

// is reports whether the token is one of the keywords or symbols.
func (t *token) is(choices ...string) bool {
	return (t.kind == word || t.kind == symbol) && slices.ContainsFunc(choices, func(choice string) bool { return strings.EqualFold(t.raw, choice) })
}

func (t *token) isName() bool {
	return t.kind == quotedName || t.kind == word && strings.Trim(t.raw, "0123456789") != ""
}

func (t *token) name() string {
	if t.kind == word {
		return t.raw
	}
	return unquote(t.raw)
}

func unquote(raw string) string {
	if len(raw) < 2 {
		return raw
	}
	return strings.ReplaceAll(raw[1:len(raw)-1], raw[:1]+raw[:1], raw[:1])
}

// dialect is the session's settings on which the reading of a statement depends.
type dialect struct {
	ansiQuotes, plainBackslash bool
	// charset is empty for the dump's own, utf8mb4.
	charset string
}

// leads reports whether b starts a character whose second byte may look like a backslash or a backtick.
func (d dialect) leads(b byte) bool {
	switch d.charset {
	case "sjis", "cp932":
		return b >= 0x81 && b <= 0x9f || b >= 0xe0
	case "big5", "gbk", "gb18030":
		return b >= 0x81
	}
	return false
}

type lexer struct {
	*bufio.Reader
	dialect
	bracketed, afterAS bool
	// err is the first failure to read, which may be io.EOF.
	err error
	raw []byte
}

func (l *lexer) peek(n int) []byte {
	ahead, err := l.Peek(n)
	if l.err == nil && (len(ahead) == 0 || err != io.EOF) { //nolint:errorlint // a wrapped EOF is a failure, not the end
		l.err = err
	}
	return ahead
}

func (l *lexer) sees(prefix string) bool { return string(l.peek(len(prefix))) == prefix }

func (l *lexer) take(n int) {
	ahead := l.peek(n)
	l.raw = append(l.raw, ahead...)
	_, _ = l.Discard(len(ahead)) // cannot fail on what was peeked
}

func (l *lexer) takeCharacter() {
	if ahead := l.peek(1); len(ahead) > 0 && l.leads(ahead[0]) {
		l.take(1)
	}
	l.take(1)
}

func (l *lexer) takeWhile(wanted func(byte) bool) {
	for ahead := l.peek(1); len(ahead) > 0 && wanted(ahead[0]); ahead = l.peek(1) {
		l.takeCharacter()
	}
}

func (l *lexer) takeThrough(end string) {
	for l.err == nil && !l.sees(end) {
		l.take(1)
	}
	l.take(len(end))
}

func (l *lexer) takeQuoted(mark string, escapes bool) {
	for l.take(1); l.err == nil; {
		switch {
		case l.sees(mark+mark) || escapes && l.sees(`\`):
			l.take(2)
		case l.sees(mark):
			l.take(1)
			return
		default:
			l.takeCharacter()
		}
	}
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }
func isSpace(b byte) bool { return b <= ' ' }
func inWord(b byte) bool {
	return isDigit(b) || b|0x20 >= 'a' && b|0x20 <= 'z' || b == '_' || b == '$' || b >= 0x80
}

// next returns an empty token at the end.
func (l *lexer) next() token {
	l.raw = l.raw[:0]
	t := token{kind: l.scan()}
	if t.raw = string(l.raw); t.kind > bracket {
		l.afterAS = t.is("AS")
	}
	return t
}

func (l *lexer) scan() tokenKind {
	ahead := l.peek(3)
	if len(ahead) == 0 {
		return blank
	}
	switch first := ahead[0]; {
	case isSpace(first):
		l.takeWhile(isSpace)
		return blank
	case first == '#' || len(ahead) == 3 && string(ahead[:2]) == "--" && isSpace(ahead[2]):
		l.takeThrough("\n")
		return blank
	case l.sees("/*!") || l.sees("/*M!"):
		l.takeThrough("!")
		l.takeWhile(isDigit)
		l.bracketed = true
		return bracket
	case l.bracketed && l.sees("*/"):
		l.take(2)
		l.bracketed = false
		return bracket
	case l.sees("/*"):
		l.take(2)
		l.takeThrough("*/")
		return blank
	case first == '`' || first == '"' && l.ansiQuotes:
		l.takeQuoted(string(first), false)
		return quotedName
	case first == '\'' || first == '"':
		l.takeQuoted(string(first), !l.plainBackslash)
		return text
	case first == '@':
		l.take(1)
		l.takeWhile(func(b byte) bool { return inWord(b) || b == '.' || b == '@' })
		return variable
	case inWord(first):
		l.takeWhile(inWord)
		if l.afterAS && first == '$' && bytes.Count(l.raw, []byte("$")) >= 2 { // the body of a routine in another language
			tag := string(l.raw[:2+bytes.IndexByte(l.raw[1:], '$')])
			if len(tag) < 100 && !bytes.HasSuffix(l.raw[len(tag):], []byte(tag)) {
				l.takeThrough(tag)
			}
			return text
		}
		return word
	}
	l.take(1)
	return symbol
}
