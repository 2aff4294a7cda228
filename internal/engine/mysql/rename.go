package mysql

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// renaming makes a definition that names one database name another.
type renaming struct {
	from, to string
	fold     bool
}

// spell gives a name in the character set that a definition was written in.
func spell(name, charset string) (string, bool) {
	if charset == "" || utf8.RuneCountInString(name) == len(name) {
		return name, true
	}
	spelled, err := charmap.Windows1252.NewEncoder().String(name)
	return spelled, err == nil && charset == "latin1"
}

// apply changes the statement's tokens, and its texts only if it builds SQL from them as it runs.
func (r renaming) apply(st statement, dynamic bool) error {
	if r.from == r.to {
		return nil
	}
	from, canRead := spell(r.from, st.dialect.charset)
	to, canWrite := spell(r.to, st.dialect.charset)
	if !canRead {
		if all := join(st.words); st.dialect.charset != "latin1" && strings.ContainsFunc(all, func(r rune) bool { return r >= utf8.RuneSelf }) {
			return fmt.Errorf("it is written in %s, in which the name %q cannot be recognized; restore under that name on another server", st.dialect.charset, r.from)
		}
		from = r.from
	}
	before := join(st.words)
	r = renaming{from, to, r.fold}
	for _, t := range r.references(st) {
		*t = token{quotedName, quote(to)}
	}
	if dynamic {
		r.applyToTexts(st)
	}
	if !canWrite && join(st.words) != before {
		return fmt.Errorf("it is written in %s, which cannot spell the new name; choose one in ASCII", st.dialect.charset)
	}
	return nil
}

func (r renaming) references(st statement) (found []*token) {
	matches := func(i int) bool { return st.at(i).isName() && sameName(r.fold, st.at(i).name(), r.from) }
	// In shop.id, shop may be a table, an alias or a trigger's row that has the database's name.
	shadowed := sameName(true, r.from, "new") || sameName(true, r.from, "old")
	for i := range st.words {
		shadowed = shadowed || matches(i) && !st.at(i+1).is(".")
	}
	places := tablePlaces{expression}
	for i, t := range st.words {
		if matches(i) && !st.at(i-1).is(".") {
			qualifies := st.at(i+1).is(".") && !st.at(i+2).is("*") && (!shadowed || st.at(i+3).is(".", "(") || places.holdsTable(st, i))
			if qualifies || namesDatabase(st, i) {
				found = append(found, t)
			}
		}
		places.pass(st, i)
	}
	return found
}

func namesDatabase(st statement, i int) bool {
	for st.at(i-1).is("IF", "NOT", "EXISTS") {
		i--
	}
	return st.at(i-1).is("DATABASE", "SCHEMA") || st.at(i-1).is("FROM", "IN") && st.at(i-2).is("TABLES", "STATUS", "TRIGGERS", "EVENTS") && st.find("SHOW") >= 0
}

// clause says what a dotted name stands for, within one pair of parentheses.
type clause int

const (
	expression clause = iota
	tableList
	// joinCondition is an expression, after which a comma goes on with the tables.
	joinCondition
	// arguments are those of a function that takes FROM among them.
	arguments
)

// tablePlaces follows a statement far enough to tell where tables stand, and where columns.
type tablePlaces []clause

func (p tablePlaces) holdsTable(st statement, i int) bool {
	before := st.at(i - 1)
	return p[len(p)-1] == tableList ||
		before.is("CALL", "VIEW", "TRIGGER", "EVENT", "PROCEDURE", "FUNCTION", "SEQUENCE", "HANDLER", "EXISTS", "REFERENCES", "TRUNCATE", "DESCRIBE") ||
		before.is("FOR") && st.at(i-2).is("VALUE") || before.is("ON") && st.at(i+4).is("EACH") || st.at(i+4).is("TYPE", "ROWTYPE") && st.at(i+3).is("%")
}

func (p *tablePlaces) pass(st statement, i int) {
	t, before, now := st.at(i), st.at(i-1), &(*p)[len(*p)-1]
	switch {
	case t.is("("):
		inner := expression
		if *now == tableList && before.is("FROM", "JOIN", "STRAIGHT_JOIN", "UPDATE", "USING", ",", "(") || before.is("NEXTVAL", "LASTVAL", "SETVAL") {
			inner = tableList
		} else if before.is("EXTRACT", "TRIM", "SUBSTRING", "SUBSTR", "MID") {
			inner = arguments
		}
		*p = append(*p, inner)
	case t.is(")"):
		*p = (*p)[:max(1, len(*p)-1)]
	case *now == arguments || before.is(".") || before.is("FOR") && t.is("UPDATE", "ORDER", "GROUP"):
	case t.is("ON") && *now == tableList:
		*now = joinCondition
	case t.is(",", "STRAIGHT_JOIN") && *now == joinCondition:
		*now = tableList
	case t.is("UPDATE") && before.is("KEY"), t.is("ROW") && before.is("EACH"),
		t.is(";", "SELECT", "SET", "WHERE", "GROUP", "HAVING", "ORDER", "VALUES", "RETURNING"):
		*now = expression
	case t.is("FROM", "JOIN", "INTO", "UPDATE", "DELETE", "TABLE"), t.is("INSERT", "REPLACE") && !st.at(i+1).is("("), t.is("TABLES") && before.is("DROP", "RENAME"):
		*now = tableList
	}
}

var looksLikeSQL = regexp.MustCompile(`(?i)\b(select|from|join|into|update|delete|insert|replace|table|view|call|truncate|procedure|function|event)\b`)

// applyToTexts renames in the texts that look like SQL, or like the start of a qualified name.
func (r renaming) applyToTexts(st statement) {
	flags := ""
	if r.fold {
		flags = "(?i)"
	}
	name := "(?:" + regexp.QuoteMeta(strings.ToValidUTF8(r.from, "\uFFFD")) + "|" + regexp.QuoteMeta(quote(strings.ToValidUTF8(r.from, "\uFFFD"))) + ")"
	reference := regexp.MustCompile(flags + `(?:^.|[\s,(=;]|\\[nrt])(` + name + `)\.`)
	alone := regexp.MustCompile(flags + "^." + name + "\\.[\\w$`]*.$")
	for _, t := range st.words {
		if t.kind != text || !looksLikeSQL.MatchString(t.raw) && !alone.MatchString(t.raw) {
			continue
		}
		to := strings.ReplaceAll(quote(r.to), t.raw[:1], t.raw[:1]+t.raw[:1])
		if !st.dialect.plainBackslash {
			to = strings.ReplaceAll(to, `\`, `\\`)
		}
		for _, match := range slices.Backward(reference.FindAllStringSubmatchIndex(t.raw, -1)) {
			t.raw = t.raw[:match[2]] + to + t.raw[match[3]:]
		}
	}
}
