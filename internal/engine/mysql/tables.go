package mysql

import (
	"context"
	"fmt"
	"slices"
	"strings"
)

// table is one whose rows are in this database.
type table struct {
	name string
	// created is when it and its triggers were, which tells them from others that have taken their names.
	created                                string
	transactional, versioned, keepsHistory bool
	columns                                []column
}

// column says how to have the server print a value exactly, and how to write that as a literal.
type column struct {
	name, expression string
	form             form
	// The client prints NULL as it prints 'NULL'. With printsNull the word can only be the
	// former; a flagged column could hold either, so ISNULL() is printed before it.
	printsNull, flagged bool
	// defaults is set where NULL stands for DEFAULT.
	defaults bool
	// lostLabels is "enum" or "set" where the definition may misprint labels, and lostDefault is set if the default too.
	lostLabels  string
	lostDefault bool
}

type form int

const (
	asNumber form = iota
	asText
	// asBytes is for all that is not UTF-8, since a conversion to it and back may change a text.
	asBytes
)

// The first query gives the order of reading. Like the dumpers, it leaves out the engines
// whose rows are kept elsewhere, and the server's own logs, statistics and state of replication.
const listTables = `SET SESSION sql_mode = 0;
	SELECT table_name, create_time, table_type, engine IN (SELECT engine FROM information_schema.ENGINES WHERE transactions = 'YES') AS transactional
		FROM information_schema.TABLES WHERE table_schema = DATABASE() AND table_type NOT IN ('VIEW', 'SEQUENCE')
		AND UPPER(COALESCE(engine, '')) NOT IN ('MRG_MYISAM', 'FEDERATED', 'CONNECT', 'OQGRAPH', 'S3', 'SPHINX', 'SPIDER', 'VP')
		AND NOT (table_schema = 'mysql' AND table_name REGEXP '_log$|_info$|^innodb_|^gtid_|^transaction_registry$')
		ORDER BY transactional, data_length, table_name;
	SELECT table_name, column_name, data_type, COALESCE(character_set_name, ''), is_nullable, COALESCE(generation_expression, ''),
		column_type LIKE '%?%' AND character_set_name = 'utf8mb4', column_default LIKE '%?%'
		FROM information_schema.COLUMNS WHERE table_schema = DATABASE() ORDER BY ordinal_position;
	SELECT event_object_table, trigger_name, created FROM information_schema.TRIGGERS WHERE event_object_schema = DATABASE() ORDER BY 1, 2, 3`

// tables returns those that are not transactional first, and the small before the large.
func (c connection) tables(ctx context.Context) ([]*table, error) {
	rows, err := c.ask(ctx, c.Database, listTables)
	if err != nil {
		return nil, err
	}
	var tables []*table
	byName, periods := map[string]*table{}, map[string]map[string]string{}
	takesHistory := c.variables["system_versioning_insert_history"] != "" && c.variables["secure_timestamp"] == "NO"
	for _, row := range rows {
		switch t := byName[row[0]]; {
		case len(row) == 4:
			t = &table{name: row[0], created: row[1], versioned: row[2] == "SYSTEM VERSIONED", transactional: row[3] == "1"}
			t.keepsHistory = t.versioned && takesHistory
			tables, byName[t.name], periods[t.name] = append(tables, t), t, map[string]string{"ROW START": "row_start", "ROW END": "row_end"}
		case t == nil: // a view
		case len(row) != 8:
			t.created += fmt.Sprint(row)
		case row[5] == "":
			column := columnOf(row[1], row[2], row[3], row[4] == "YES")
			if row[6] == "1" {
				column.lostLabels, column.lostDefault = row[2], row[7] == "1"
			}
			t.columns = append(t.columns, column)
		case periods[t.name][row[5]] != "":
			periods[t.name][row[5]] = row[1]
			t.keepsHistory = t.keepsHistory && row[2] == "timestamp" // transaction ids mean nothing in a copy
		}
	}
	for _, t := range tables {
		if t.keepsHistory {
			t.columns = append(t.columns, periodColumns(periods[t.name]["ROW START"], periods[t.name]["ROW END"])...)
		}
	}
	return tables, nil
}

func columnOf(name, dataType, charset string, nullable bool) column {
	c := column{name: quote(name), expression: quote(name), form: asText}
	switch dataType {
	case "tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "year":
		c.form = asNumber
	case "bit", "enum", "set": // by its label, an ENUM's '' could be a member or the mark of an invalid value
		c.form, c.expression = asNumber, "CAST("+c.name+" AS UNSIGNED)"
	case "float", "double": // the server prints six digits of a FLOAT; in quotes, -0 keeps its sign
		c.expression = "CAST(" + c.name + " AS DOUBLE)"
	case "date", "time", "datetime", "timestamp":
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector", "geometry", "point", "linestring", "polygon",
		"multipoint", "multilinestring", "multipolygon", "geometrycollection", "geomcollection":
		c.form, c.flagged = asBytes, nullable
	default:
		if c.flagged = nullable; charset != "" && !strings.HasPrefix(charset, "utf8") {
			c.form = asBytes
		}
	}
	c.printsNull = nullable && !c.flagged
	return c
}

// periodColumns leave the end of a current row to the target, as MariaDB 11.5 moved it from 2038 to 2106.
func periodColumns(start, end string) []column {
	start, end = quote(start), quote(end)
	return []column{
		{name: start, expression: start, form: asText},
		{name: end, expression: fmt.Sprintf("IF(%s < '2038-01-19 03:14:07.999999', %[1]s, NULL)", end), form: asText, printsNull: true, defaults: true},
	}
}

// query reads all rows.
func (t *table) query() string {
	var fields []string
	for _, c := range t.columns {
		if c.flagged {
			fields = append(fields, "ISNULL("+c.name+")")
		}
		fields = append(fields, c.expression)
	}
	if len(fields) == 0 { // every column is generated
		fields = append(fields, "''")
	}
	return "SELECT /*M! SQL_NO_CACHE */ " + strings.Join(fields, ", ") + " FROM " + t.source()
}

func (t *table) source() string {
	if t.keepsHistory {
		return quote(t.name) + " FOR SYSTEM_TIME ALL"
	}
	return quote(t.name)
}

// sameTables ignores the order, which changes with their sizes.
func sameTables(a, b []*table) bool {
	byName := func(a, b *table) int { return strings.Compare(a.name, b.name) }
	return slices.EqualFunc(slices.SortedFunc(slices.Values(a), byName), slices.SortedFunc(slices.Values(b), byName), func(a, b *table) bool {
		return a.name == b.name && a.created == b.created && slices.Equal(a.columns, b.columns)
	})
}
