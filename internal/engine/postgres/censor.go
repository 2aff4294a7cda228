package postgres

import (
	"regexp"
	"strings"
)

// Errors are stored in clear, and a server's may quote a row in any of its parts.

const withheld = "(the message may quote a row, so it is only in the server's log)"

var (
	// namesOnlyObjects are the SQLSTATE classes of connections, syntax, access, transactions, resources and operators' acts.
	namesOnlyObjects = regexp.MustCompile(`^(08|0A|25|28|3D|3F|42|53|55|57)`)

	rowQuotation  = regexp.MustCompile(`(?s)\n(?:DETAIL|CONTEXT):.*?(\npg_(?:dump|restore): |$)`)
	serverMessage = regexp.MustCompile(`(?s)^(.*?\S:  )(.*)`)
	failedCommand = regexp.MustCompile(`(?s)^(.*)\nCommand was: ([^\n('$]*)(.*)`)
	readsRows     = regexp.MustCompile(`^(COPY|INSERT|REFRESH|CREATE (UNIQUE )?INDEX|ALTER TABLE (?s:.*) (ADD CONSTRAINT|ATTACH PARTITION))`)
	rowlessReason = regexp.MustCompile(`^(new row for relation ".*" violates |insert or update on table ".*" violates |null value in column |duplicate key value violates |` +
		`check constraint ".*" .*is violated|could not (create unique index|extend file|write to file) |permission denied |must be owner of |` +
		`(relation|function|type|schema|operator class) .* does not exist|out of (shared )?memory|terminating connection |canceling statement |deadlock detected|division by zero)`)
)

// withoutRows drops the details of a server's error.
func withoutRows(complaints string) string { return rowQuotation.ReplaceAllString(complaints, "$1") }

// withoutLoadedRows also drops the message of a step that evaluates rows,
// unless it is of a known form: a cast, a check or a trigger can put any value there.
func withoutLoadedRows(complaints string) string {
	const start = "\npg_restore: "
	reports := strings.Split(complaints, start)
	for i, report := range reports {
		parts := serverMessage.FindStringSubmatch(report)
		if parts == nil {
			continue
		}
		lead, message, step, rowless := parts[1], parts[2], "", false
		if command := failedCommand.FindStringSubmatch(message); command != nil && !strings.Contains(lead, "COPY failed") {
			message, step, rowless = command[1], ", in "+strings.TrimSpace(command[2]), !readsRows.MatchString(command[2]+command[3])
		}
		if message, _, _ = strings.Cut(message, "\n"); !rowless && !rowlessReason.MatchString(message) {
			message = withheld
		}
		reports[i] = lead + message + step
	}
	return withoutRows(strings.Join(reports, start))
}
