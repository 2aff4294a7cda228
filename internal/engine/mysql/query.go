package mysql

import (
	"context"
	"fmt"
	"html"
	"io"
	"regexp"
	"strconv"
	"strings"
)

func (s server) CountRows(ctx context.Context, name string) (map[string]int64, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	tables, err := c.column(ctx, name, "SHOW FULL TABLES WHERE Table_type NOT IN ('VIEW', 'SEQUENCE')")
	if err != nil {
		return nil, err
	}
	var statements strings.Builder
	for _, table := range tables {
		statements.WriteString("SELECT COUNT(*) FROM " + quote(table) + ";\n")
	}
	numbers, err := c.column(ctx, name, statements.String())
	if err != nil {
		return nil, err
	}
	if len(numbers) != len(tables) {
		return nil, fmt.Errorf("%s printed %d counts for %d tables", c.flavor.client, len(numbers), len(tables))
	}
	counts := map[string]int64{}
	for i, table := range tables {
		if counts[table], err = strconv.ParseInt(numbers[i], 10, 64); err != nil {
			return nil, err
		}
	}
	return counts, nil
}

const (
	maxValue = 1 << 20
	// maxAnswer holds such a value in XML, where an escape has up to six bytes, and what comes before it.
	maxAnswer = 7 * maxValue
)

// firstField reads the client's XML, the one form in which NULL differs from 'NULL'.
var firstField = regexp.MustCompile(`<field(?: name="[^"]*")?(?: xsi:nil="true" />|>([^<]*)(<?))`)

// Query has the server prepare the statement, which holds it to one and keeps it from the client's commands.
func (s server) Query(ctx context.Context, name, statement string) (string, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	cmd := c.session(ctx, name, "--xml", "--quick", "--column-names")
	cmd.Stdin = strings.NewReader("SET SESSION TRANSACTION READ ONLY; SET @statement = " + literal(statement) + "; PREPARE asked FROM @statement; EXECUTE asked")
	var head []byte
	err = cmd.Stream(func(stdout io.Reader) (err error) {
		if head, err = io.ReadAll(io.LimitReader(stdout, maxAnswer)); err == nil {
			_, err = io.Copy(io.Discard, stdout)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return firstValue(head)
}

// firstValue takes the start of an answer. NULL and no row are both empty.
func firstValue(head []byte) (string, error) {
	field := firstField.FindSubmatch(head)
	if field == nil {
		return "", nil
	}
	value := html.UnescapeString(string(field[1]))
	if isCut := value != "" && len(field[2]) == 0; isCut || len(value) > maxValue {
		return "", fmt.Errorf("the first value is over %d KiB", maxValue>>10)
	}
	return value, nil
}
