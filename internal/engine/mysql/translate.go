package mysql

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"
)

// translation turns a dump into the script that loads it under another name. Rows pass unchanged.
type translation struct {
	renaming
	flavor       *flavor
	only         []string
	keepDefiners bool
	// passesSQL is set once a routine is known to run texts, which its callers may hand it.
	passesSQL bool
}

// contents is what a translation met.
type contents struct {
	tables, definers, enabledEvents, dynamic []string
	// kinds are those of the objects that the script creates.
	kinds map[string]bool
}

// The script prints these as it goes: the first before an object's kind and name.
const (
	markReached = "reached"
	markDone    = "done"
)

// object is what a statement is about. Its kind is in capitals, and empty for a setting.
type object struct {
	kind, name string
	// at is the index of the word that gives the kind.
	at int
}

func (o object) String() string { return strings.ToLower(o.kind) + " " + o.name }

func objectOf(st statement) object {
	if st.hasRows {
		return object{kind: "TABLE", name: st.at(2).name()}
	}
	at := st.find("TABLE", "SEQUENCE", "VIEW", "TRIGGER", "EVENT", "PROCEDURE", "FUNCTION", "PACKAGE", "LIBRARY", "DATABASE")
	if at < 0 || !st.at(0).is("CREATE", "DROP", "ALTER") {
		return object{}
	}
	i := at + 1
	for st.at(i).is("IF", "NOT", "EXISTS") || st.at(i).is("BODY") && st.at(at).is("PACKAGE") {
		i++
	}
	if st.at(i + 1).is(".") {
		i += 2
	}
	return object{strings.ToUpper(st.at(at).raw), st.at(i).name(), at}
}

func (t translation) chooses(table string) bool {
	return len(t.only) == 0 || slices.ContainsFunc(t.only, func(name string) bool { return sameName(t.fold, name, table) })
}

// keeps leaves the sequences in a part, as a column's default may need one.
func (t translation) keeps(o object) bool {
	return len(t.only) == 0 || o.kind == "" || o.kind == "SEQUENCE" || o.kind == "TABLE" && t.chooses(o.name)
}

func (t translation) run(dump io.Reader, out io.Writer) (contents, error) {
	s, w, found := newScript(dump), bufio.NewWriterSize(out, 256<<10), contents{kinds: map[string]bool{}}
	var reached object
	for delimiter := ";"; ; {
		st, err := s.read()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			fmt.Fprintf(w, "COMMIT%s\nSELECT '%s'%[1]s\n", delimiter, markDone) // the server may have autocommit off
			return found, w.Flush()
		}
		if err != nil {
			return found, err
		}
		o := objectOf(st)
		if st.hasRows && len(st.words) == 0 {
			o = reached
		}
		isNew := o.kind != "" && o.String() != reached.String()
		if isNew {
			reached = o
		}
		if !t.keeps(o) {
			if st.hasRows {
				err = s.copyRows(io.Discard)
			}
			if err != nil {
				return found, err
			}
			continue
		}
		if s.delimiter != delimiter {
			delimiter = s.delimiter
			fmt.Fprintf(w, "DELIMITER %s\n", delimiter)
		}
		if isNew {
			fmt.Fprintf(w, "SELECT '%s', %s%s\n", markReached, literal(strings.ToValidUTF8(o.String(), "?")), delimiter)
		}
		if st.hasRows {
			fmt.Fprint(w, join(st.tokens))
			err = s.copyRows(w)
		} else if err = t.change(st, o, &found); err == nil {
			_, err = fmt.Fprintf(w, "%s\n%s\n", join(st.tokens), delimiter)
		}
		if err != nil {
			return found, fmt.Errorf("%s: %w", o, err)
		}
	}
}

func (t translation) change(st statement, o object, found *contents) error {
	if o.kind == "DATABASE" { // the dump switches the collation around older routines
		*st.at(o.at + 1) = token{quotedName, quote(t.to)}
		return nil
	}
	if !st.at(0).is("CREATE") {
		return nil
	}
	found.kinds[o.kind] = true
	if slices.Contains(t.flavor.namesInUTF8, o.kind) {
		respellNames(st, o)
	}
	mayRunTexts := slices.Contains([]string{"PROCEDURE", "EVENT", "PACKAGE"}, o.kind)
	dynamic := mayRunTexts && st.find("PREPARE", "IMMEDIATE") >= 0
	err := t.apply(st, dynamic || mayRunTexts && t.passesSQL && st.find("CALL") >= 0)
	if dynamic && t.from != t.to {
		found.dynamic = append(found.dynamic, o.String())
	}
	if definer := t.takeDefiner(st, o); definer != "" && !slices.Contains(found.definers, definer) {
		found.definers = append(found.definers, definer)
	}
	switch o.kind {
	case "TABLE":
		if len(t.only) > 0 {
			found.tables = append(found.tables, o.name)
			t.dropOuterKeys(st)
		}
	case "EVENT":
		if status := st.at(st.find("PRESERVE") + 1); status.is("ENABLE") {
			status.raw, found.enabledEvents = "DISABLE", append(found.enabledEvents, o.name)
		}
		fallthrough
	case "TRIGGER": // a comment or a last semicolon in the body would break the comment around it
		for _, part := range st.tokens {
			if part.kind == bracket {
				part.raw = " "
			}
		}
	}
	return err
}

// respellNames puts an object's name, and a trigger's table, in the character set that they will be read in.
func respellNames(st statement, o object) {
	names := []*token{st.at(o.at + 1)}
	if o.kind == "TRIGGER" {
		names = append(names, st.at(st.find("ON")+1))
	}
	for _, name := range names {
		if spelled, ok := spell(name.raw, st.dialect.charset); ok {
			name.raw = spelled
		}
	}
}

// takeDefiner returns the account of a definer that is kept, and else removes it.
func (t translation) takeDefiner(st statement, o object) string {
	start := st.find("DEFINER")
	if start < 0 || start > o.at || !st.at(start+1).is("=") {
		return ""
	}
	end, account := start+3, quote(st.at(start+2).name()) // a role has no host
	if st.at(end).raw == "@" {
		end, account = end+2, account+"@"+quote(st.at(end+1).name())
	}
	if t.keepDefiners {
		return account
	}
	st.erase(start, min(end, len(st.words)))
	return ""
}

// dropOuterKeys removes from a CREATE TABLE the foreign keys to tables that are not restored.
func (t translation) dropOuterKeys(st statement) {
	depth, start, outer := 0, 0, false
	for i, w := range st.words {
		switch {
		case w.is("("):
			depth++
		case depth == 1 && w.is("REFERENCES"):
			outer = st.at(i+2).is(".") || !t.chooses(st.at(i+1).name())
		case depth == 1 && w.is(",", ")"):
			if outer {
				st.erase(start, i)
			}
			start, outer = i, false
		}
		if w.is(")") {
			depth--
		}
	}
}
