package mysql

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestWellFormedRowsAreNotRefused(t *testing.T) {
	columns := []column{columnOf("n", "decimal", "", true), columnOf("b", "blob", "", true)}
	for _, size := range []int{16, 4096} {
		printed := "-01.50\t0\t\\\\'\\\\\nNULL\t1\tNULL\n1\t0\t\n2\t0\t" + strings.Repeat(`\\'\t`, 99)
		must(t, copyRowsOf(&table{name: "t", columns: columns}, strings.NewReader(printed), size, io.Discard))
	}
}

func FuzzClientOutputIsReadOrRefused(f *testing.F) {
	long := strings.Repeat("x", 300)
	for _, seed := range []string{
		"1\t0\tit's\nNULL\t1\tNULL", "-1.5\t0\t" + long, "<&amp;\">", "1\t0", "1\t0\ta\tb", "1);\t0\ta", "\t0\ta", "1\t0\ta\\", "1\t0\t\\');",
		"1\t0\t" + long + "\tb", long + "\n1\t0\ta", "1\t" + long + "\ta", "1\t0\t" + long + "\\",
	} {
		f.Add(seed, uint(70))
	}
	f.Fuzz(func(t *testing.T, text string, cut uint) {
		wantRowsOrRefusal(t, text, 16)
		wantRowsOrRefusal(t, text, 4096)
		wantFirstValueWhole(t, text, cut)
	})
}

var (
	anyLiteral = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'`)
	// These are lines of SQL with ? for each literal.
	rowShape   = regexp.MustCompile(`^\((?:[\w.+-]+|CONCAT\([@\w,]+\)),(?:NULL|_binary\?|CONCAT\([@\w,]+\))\)[,;]$`)
	otherShape = regexp.MustCompile(`^(?:|ALTER TABLE .t. \w+ KEYS;|INSERT INTO .t. \(.n.,.b.\) VALUES|SET @piece\d+ = _binary\?;|SET @pieces = [^;?]+\?, @@sql_mode\);)$`)
)

// wantRowsOrRefusal wants one row for each line, and nothing of a value outside its place.
func wantRowsOrRefusal(t *testing.T, printed string, bufferSize int) {
	var sql strings.Builder
	columns := []column{columnOf("n", "int", "", true), columnOf("b", "blob", "", true)}
	if copyRowsOf(&table{name: "t", columns: columns}, strings.NewReader(printed), bufferSize, &sql) != nil {
		return
	}
	lines, rows := strings.Split(printed+"\nend", "\n"), 0
	lines = lines[:slices.Index(lines, "end")]
	for line := range strings.SplitSeq(anyLiteral.ReplaceAllString(sql.String(), "?"), "\n") {
		if rowShape.MatchString(line) {
			rows++
		} else if !otherShape.MatchString(line) {
			t.Errorf("%q became %q", printed, line)
		}
	}
	if rows != len(lines) || slices.ContainsFunc(lines, func(line string) bool { return strings.Count(line, "\t") != 2 }) {
		t.Errorf("%q became %d rows", printed, rows)
	}
}

var escapeXML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;")

func wantFirstValueWhole(t *testing.T, value string, cut uint) {
	const second = `<field name="b">second</field></row>`
	start := `<row><field name="` + escapeXML.Replace(value) + `"`
	for printed, want := range map[string]string{start + ">" + escapeXML.Replace(value) + "</field>" + second: value, start + ` xsi:nil="true" />` + second: ""} {
		got, err := firstValue([]byte(printed))
		must(t, err)
		equal(t, "value", got, want)
		if got, _ = firstValue([]byte(printed[:cut%uint(len(printed))])); got != "" {
			equal(t, "value of a cut answer", got, want)
		}
	}
}
