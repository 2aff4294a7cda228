package clickhouse

import (
	"fmt"
	"regexp"
	"slices"
)

// neverDue stands in for a timer. A new view takes its last refresh to have been in 1970.
const neverDue = "EVERY 100 YEAR"

var timerWord = regexp.MustCompile(`^(\d+|OFFSET|SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|YEAR)$`)

// find returns where tokens first follow these texts, or their length.
func find(tokens []token, texts ...string) (i int) {
	for i < len(tokens) && !follows(tokens[i:], texts...) {
		i++
	}
	return i
}

// separateView is apply for what a materialized view does on its own. It leaves any other statement as it is.
func (s separation) separateView(statement string) (_, change string) {
	tokens := tokenize(statement)
	if !follows(tokens, "CREATE", "MATERIALIZED", "VIEW", "", ".", "") {
		return statement, ""
	}
	const afterName = 6
	as := afterName + find(tokens[afterName:], "AS")
	if as == len(tokens) {
		return statement, ""
	}
	head, query := tokens[afterName:as], tokens[as+1:]
	to := find(head, "TO", "", ".")
	if to < len(head) && head[to+1].value() != s.from {
		return "", fmt.Sprintf("was left out, as it writes to the database %q", head[to+1].value())
	}
	if i := find(head, "REFRESH", ""); i < len(head) {
		timer := head[i+1:]
		length := 1 + slices.IndexFunc(timer[1:], func(t token) bool { return !timerWord.MatchString(t.text) })
		// One that replaces rows of its own is backed up without them, and must fill itself again.
		if fillsItself := to == len(head) && find(head, "APPEND") == len(head); fillsItself || length < 2 {
			return statement, ""
		}
		start, end := timer[0].start, timer[length-1].end
		return statement[:start] + neverDue + statement[end:],
			fmt.Sprintf("was refreshed %s, and is stopped by a timer of %s; ALTER TABLE … MODIFY REFRESH starts it again", statement[start:end], neverDue)
	}
	feeder := feedingDatabase(query, query, 0)
	if feeder == "" || feeder == s.from {
		return statement, ""
	}
	if to < len(head) {
		return "", fmt.Sprintf("was left out, as it would take part in inserts into the database %q", feeder)
	}
	columnsAndEngine := head[:min(find(head, "DEFINER", "="), find(head, "SQL", "SECURITY"))]
	if columnsAndEngine = columnsAndEngine[find(columnsAndEngine, "("):]; len(columnsAndEngine) == 0 {
		return statement, ""
	}
	name, body := statement[tokens[2].end:tokens[afterName-1].end], statement[columnsAndEngine[0].start:columnsAndEngine[len(columnsAndEngine)-1].end]
	return "CREATE TABLE" + name + " " + body, fmt.Sprintf("was a view on inserts into the database %q, and is a table now", feeder)
}

// feedingDatabase is that of the leftmost table of a SELECT within a query, whose inserts run a view. It is empty if it cannot be told.
func feedingDatabase(query, from []token, turns int) string {
	const maxTurns = 32
	if len(from) == 0 || turns > maxTurns {
		return ""
	}
	if from[0].text == "(" {
		return feedingDatabase(query, from[1:], turns+1)
	}
	i := slices.IndexFunc(from, func(t token) bool { return t.text == "FROM" && t.depth == from[0].depth })
	if i < 0 || i+1 == len(from) {
		return ""
	}
	table := from[i+1:]
	if table[0].text == "(" {
		return feedingDatabase(query, table, turns+1)
	}
	if len(table) > 1 && table[1].text == "." {
		return table[0].value()
	}
	for i := range len(query) - 2 { // a name of a WITH clause
		if query[i].text == table[0].text && query[i+1].text == "AS" && query[i+2].text == "(" {
			return feedingDatabase(query, query[i+2:], turns+1)
		}
	}
	return ""
}
