package archive

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"
)

func TestTreeIsHeldAgainstItsSignedListing(t *testing.T) {
	sizes := map[string]int64{}
	for i := range 5000 {
		sizes[fmt.Sprintf("data/part %d", i)] = 7
	}
	tree, listing := DescribeTree(sizes)
	if text, err := (Sidecar{Tree: tree}).Encode(); err != nil || len(listing) < MaxSidecarSize || len(text) > 2<<10 {
		t.Fatalf("a listing of %d bytes makes a sidecar of %d: %v", len(listing), len(text), err)
	}
	for want, change := range map[string]func(found map[string]int64) (listing []byte){
		"":                  func(found map[string]int64) []byte { found["planted"] = 1; return listing },
		"lacks data/part 3": func(found map[string]int64) []byte { delete(found, "data/part 3"); return listing },
		"has 8 bytes, and":  func(found map[string]int64) []byte { found["data/part 3"] = 8; return listing },
		"and should have 5000 ": func(found map[string]int64) []byte {
			delete(found, "data/part 3")
			_, forged := DescribeTree(found)
			return forged
		},
	} {
		found := maps.Clone(sizes)
		stored := change(found)
		err := tree.Check(found, func() ([]byte, error) { return stored, nil })
		if want == "" && err != nil || want != "" && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), want)) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
