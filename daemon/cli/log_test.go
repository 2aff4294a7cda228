package cli

import (
	"errors"
	"strings"
	"testing"
)

func TestAnEventIsOneLine(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var out strings.Builder
		log := logFlags{format, "warn"}.logger(&out).With("workspace", "team")
		log.Info("below the level")
		log.Error("a file named\n[INFO] forged", "error", errors.New("first\nsecond\x1b[2J"), "bytes", 7)
		got := out.String()
		if strings.Count(got, "\n") != 1 || strings.Contains(got, "\x1b") || !strings.Contains(got, `first\nsecond`) || !strings.Contains(got, "team") {
			t.Errorf("%s: %q", format, got)
		}
	}
}
