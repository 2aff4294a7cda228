package clickhouse

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// token is a word, a quoted text or one other character of a CREATE statement, as the server formats those.
type token struct {
	text       string
	start, end int
	// depth counts the parentheses around it. A parenthesis is outside itself.
	depth int
}

var tokenPattern = regexp.MustCompile("(?s)'(?:[^'\\\\]|\\\\.)*'|`(?:[^`\\\\]|\\\\.)*`|\\w+|\\S")

func tokenize(statement string) (tokens []token) {
	depth := 0
	for _, at := range tokenPattern.FindAllStringIndex(statement, -1) {
		text := statement[at[0]:at[1]]
		if text == ")" {
			depth--
		}
		tokens = append(tokens, token{text, at[0], at[1], depth})
		if text == "(" {
			depth++
		}
	}
	return tokens
}

func (t token) isString() bool { return len(t.text) >= 2 && t.text[0] == '\'' }

// value is a name or a string without its quotes.
func (t token) value() string {
	if t.isString() || len(t.text) >= 2 && t.text[0] == '`' {
		return unescape.Replace(t.text[1 : len(t.text)-1])
	}
	return t.text
}

// follows reports whether tokens start with these texts, outside any parentheses. An empty text matches any.
func follows(tokens []token, texts ...string) bool {
	return len(tokens) >= len(texts) && tokens[0].depth == 0 &&
		slices.EqualFunc(tokens[:len(texts)], texts, func(t token, text string) bool { return text == "" || t.text == text })
}

// separation makes the tables of a copy independent of the original's. The server
// renames the database in views and dictionaries, but not in what is changed here.
type separation struct {
	from, to string
	// unique is in no path yet.
	unique string
}

// apply returns a table's definition for the copy, or nothing if it must be left out, and says what it changed.
func (s separation) apply(statement string) (_, change string) {
	statement, change = s.separateView(statement)
	tokens := tokenize(statement)
	var result strings.Builder
	copied := 0
	for i := range tokens {
		rest := tokens[i:]
		if follows(rest, "AS") { // a view's query
			break
		}
		if !follows(rest, "ENGINE", "=", "") || rest[2].start < copied {
			continue
		}
		if e, changed := s.editEngine(rest[2:]); changed {
			result.WriteString(statement[copied:e.start] + e.text)
			if copied = e.end; change != "" && e.what != "" {
				change += "; it "
			}
			change += e.what
		}
	}
	return result.String() + statement[copied:], change
}

// edit replaces a range of a statement.
type edit struct {
	start, end int
	text, what string
}

var (
	replicatedEngine = regexp.MustCompile(`^(?:Replicated|Shared)(\w*MergeTree)$`)
	// A copy of one of these would take messages from the original.
	consumingEngines = []string{"Kafka", "RabbitMQ", "NATS", "S3Queue", "AzureQueue", "FileLog", "MaterializedPostgreSQL"}
	// databaseArgument is where an engine that passes reads and writes on names the database.
	databaseArgument = map[string]int{"Buffer": 0, "Alias": 0, "Distributed": 1, "Remote": 1}
)

// editEngine takes the tokens from an engine's name on.
func (s separation) editEngine(tokens []token) (_ edit, changed bool) {
	name, arguments := tokens[0], firstTokensOfArguments(tokens[1:])
	if plain := replicatedEngine.FindStringSubmatch(name.text); plain != nil {
		e := edit{name.start, name.end, plain[1], "was replicated, and is a plain " + plain[1] + " now"}
		// Two strings are the path in Keeper and the replica's name, and the parenthesis follows their arguments.
		if len(arguments) > 2 && arguments[0].isString() && arguments[1].isString() {
			e.end, e.text = arguments[2].start, plain[1]+"("
		}
		return e, true
	}
	if slices.Contains(consumingEngines, name.text) {
		last := len(tokens) - 1
		if last >= 2 && follows(tokens[last-1:], "COMMENT", "") {
			last -= 2
		}
		return edit{name.start, tokens[last].end, "Null", "read from " + name.text + ", and is a Null table now"}, true
	}
	if name.text == "KeeperMap" && len(arguments) > 1 {
		path := strings.TrimRight(arguments[0].value(), "/") + "-" + s.unique
		return edit{arguments[0].start, arguments[0].end, literal(path), fmt.Sprintf("keeps its rows at %q in Keeper now", path)}, true
	}
	// A directory that is named would be the original's. A third argument may say that it is only read.
	if name.text == "EmbeddedRocksDB" && len(arguments) > 2 && arguments[1].value() != "" && !slices.Contains([]string{"1", "true"}, arguments[2].text) {
		path := strings.TrimRight(arguments[1].value(), "/") + "-" + s.unique
		return edit{arguments[1].start, arguments[1].end, literal(path), fmt.Sprintf("uses the directory %q now", path)}, true
	}
	if name.text == "Alias" && len(arguments) == 2 {
		table, qualified := strings.CutPrefix(arguments[0].value(), s.from+".")
		return edit{arguments[0].start, arguments[0].end, literal(s.to) + ", " + literal(table), ""}, qualified
	}
	if i, passesOn := databaseArgument[name.text]; passesOn && i < len(arguments)-1 && arguments[i].value() == s.from {
		quote := identifier
		if arguments[i].isString() {
			quote = literal
		}
		return edit{arguments[i].start, arguments[i].end, quote(s.to), ""}, true
	}
	return edit{}, false
}

// firstTokensOfArguments reads a parenthesis, and also returns the token that closes it.
func firstTokensOfArguments(tokens []token) (first []token) {
	if !follows(tokens, "(") {
		return nil
	}
	for i := 1; i < len(tokens); i++ {
		if tokens[i].depth == 0 {
			return append(first, tokens[i])
		}
		if i == 1 || tokens[i-1].text == "," && tokens[i-1].depth == 1 {
			first = append(first, tokens[i])
		}
	}
	return nil
}
