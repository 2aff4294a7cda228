package catalog

import "testing"

func FuzzParseCursor(f *testing.F) {
	for _, seed := range []string{"", ".", "20270102T023000Z-9f2c41d07be3a856.5", "20270102T023000Z-9f2c41d07be3a856", "../x.1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		cursor, err := ParseCursor(text)
		if err != nil || text == "" {
			return
		}
		if again, err := ParseCursor(cursor.String()); err != nil || again != cursor {
			t.Errorf("%q comes back as %v, %v", text, again, err)
		}
	})
}
