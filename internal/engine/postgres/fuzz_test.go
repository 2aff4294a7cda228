package postgres

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const someTOC = `;     TOC Entries: 10
1; 1247 11 TYPE public mood me
2; 1259 12 TABLE public a b me
;	depends on: 1
3; 1259 13 TABLE public part me
4; 1259 14 TABLE public other me
5; 1259 15 SEQUENCE public s me
;	depends on: 2
6; 0 0 TABLE ATTACH public part me
;	depends on: 3 2
7; 0 12 TABLE DATA public a b me
;	depends on: 2
; 8; 0 14 TABLE DATA public other me
;	depends on: 4
9; 0 0 SEQUENCE SET public s me
;	depends on: 5
10; 2606 16 FK CONSTRAINT public a b fk me
;	depends on: 2 4
`

func FuzzAChosenTableBringsWhatItNeedsAndNoOtherRows(f *testing.F) {
	f.Add(someTOC, "2")
	f.Add(someTOC, "4")
	f.Add(";\tdepends on: 1\n1; 0 0 TABLE a\n;\tdepends on: 2 9\n2; 0 0 TABLE ATTACH a\n;\tdepends on: 1 2", "1")
	f.Fuzz(func(t *testing.T, listing, table string) {
		toc, c := parseTOC(listing), contents{}
		var printed strings.Builder
		for _, e := range toc {
			c[e.id] = e
			fmt.Fprintf(&printed, "%s; %s %s\n", e.id, e.object, e.label)
			if e.needs != nil {
				fmt.Fprintf(&printed, ";\tdepends on: %s\n", strings.Join(e.needs, " "))
			}
		}
		if again := parseTOC(printed.String()); !reflect.DeepEqual(again, toc) {
			t.Errorf("%q reads again as %q", toc, again)
		}
		chosen := map[string]bool{table: true}
		wanted := withBelongings(toc, chosen)
		if !wanted[table] {
			t.Error("the table is left out")
		}
		if len(c) < len(toc) { // pg_restore gives no id twice
			return
		}
		staysBehind := func(id string) bool { return c[id].isTable() && !chosen[id] }
		for _, e := range toc {
			attaches := func(a tocEntry) bool { return a.is("TABLE ATTACH") && slices.Contains(a.needs, e.id) }
			switch added := chosen[e.id] && e.id != table; {
			case wanted[e.id] && slices.ContainsFunc(e.needs, func(id string) bool { return !wanted[id] }):
				t.Errorf("%q lacks what it needs", e)
			case added && e.isTable() && !slices.ContainsFunc(toc, attaches):
				t.Errorf("%q is no partition", e)
			case added && e.is("FK CONSTRAINT") && slices.ContainsFunc(e.needs, staysBehind):
				t.Errorf("%q needs rows that stay behind", e)
			case e.is("TABLE DATA") && len(e.needs) == 1 && c[e.needs[0]].isTable() && c[e.needs[0]].needs == nil && e.id != table && !slices.ContainsFunc(toc, attaches) && added != chosen[e.needs[0]]:
				t.Errorf("%q does not go with its table", e)
			}
		}
	})
}
