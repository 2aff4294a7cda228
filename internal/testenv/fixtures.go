package testenv

import (
	"path/filepath"
	"testing"
)

// Fixtures returns what matches a pattern in the folders that earlier releases wrote. There must be some.
func Fixtures(t testing.TB, pattern string) []string {
	t.Helper()
	matches, err := filepath.Glob(filepath.Join(Root(), "internal", "e2e", "testdata", "fixtures", "*", pattern))
	if len(matches) == 0 {
		t.Fatalf("no fixture has %s: %v", pattern, err)
	}
	return matches
}
