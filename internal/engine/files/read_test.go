package files

import (
	"io"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
)

func TestFileThatShrankIsPaddedToItsHeader(t *testing.T) {
	r := &extentReader{file: strings.NewReader("abcdef"), extents: []archive.Extent{{Length: 2}, {Offset: 4, Length: 4}}}
	if got, err := io.ReadAll(r); err != nil || string(got) != "abef\x00\x00" || !r.shrank {
		t.Errorf("got %q, %v, shrank %v", got, err, r.shrank)
	}
}
