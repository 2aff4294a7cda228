package clickhouse

import (
	"encoding/xml"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func indexWith(entry string) string {
	return "<config><uuid>u</uuid><contents><file><name>metadata/d.sql</name></file><file><name>metadata/d/t.sql</name></file>" +
		"<file><name>metadata/d/a%20b.sql</name></file><file><name>data/d/a%20b/0/x</name><size>1</size></file><file>" + entry + "</file></contents></config>"
}

var strayEntries = []string{
	"<name>data/d/t/../../../../x</name>", "<name>metadata/../../x.sql</name>", "<name>/data/d/t/x</name>", "<name></name>", "<name>data/d/t/x&#10;1 y</name>",
	"<name>data/d/t/x</name><data_file>../x</data_file>", "<name>data/d/t/x</name><data_file>/x</data_file>",
}

func TestIndexNamesNothingOutsideItsTree(t *testing.T) {
	for _, entry := range strayEntries {
		_, err := parseIndex(strings.NewReader(indexWith(entry)))
		enginetest.WantError(t, err, "not a path inside the backup")
	}
	_, err := parseIndex(strings.NewReader(indexWith("<name>data/d/t/a..b/..c</name>")))
	testenv.Must(t, err)
}

func FuzzAnOverlayKeepsToItsPrefixAndItsTables(f *testing.F) {
	for _, entry := range append(strayEntries, "<name>data/d/t/0/x</name><size>1</size><data_file>data/d/a%20b/0/x</data_file>") {
		f.Add(indexWith(entry), "t")
	}
	f.Fuzz(func(t *testing.T, text, table string) {
		var escaped strings.Builder
		for _, c := range []byte(table) {
			fmt.Fprintf(&escaped, "%%%02X", c)
		}
		for _, form := range []string{"metadata/d/%s.sql", "data/d/%s/0/x"} {
			enginetest.Equal(t, form, file{Name: fmt.Sprintf(form, &escaped)}.table(), table)
		}
		tree, err := parseIndex(strings.NewReader(text))
		if err != nil {
			return
		}
		definitions := map[string]string{}
		for _, f := range tree.Files {
			definitions[f.object()] = "CREATE"
		}
		o, err := newOverlay(tree, "url", definitions, []string{table}, toCopy)
		if err != nil {
			return
		}
		for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(o.objects)), maps.Keys(o.needed)) {
			if !strings.HasPrefix(path.Clean("staging/"+name)+"/", "staging/") || path.IsAbs(name) {
				t.Errorf("%q leaves the prefix", name)
			}
		}
		var x index
		testenv.Must(t, xml.Unmarshal(o.objects[indexName], &x))
		for _, f := range x.Files {
			if f.table() != table && f.table() != "" || isDefinition(f.Name) && f.Size != int64(len(o.objects[f.Name])) {
				t.Errorf("the overlay of %q lists %+v", table, f)
			}
		}
		for _, f := range tree.Files {
			if !isDefinition(f.Name) && f.table() == table && !o.needed[f.object()] {
				t.Errorf("the overlay of %q lacks %+v", table, f)
			}
		}
	})
}
