package digest

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestCopyHashesWhatItWrites(t *testing.T) {
	for _, text := range []string{"", "a", strings.Repeat("0123456", 500_000)} {
		var copied strings.Builder
		hashed := NewWriter()
		err := hashed.Copy(&copied, iotest.DataErrReader(strings.NewReader(text)))
		if sum := hashed.Sum(); err != nil || sum != Of(text) || copied.String() != text {
			t.Errorf("%d bytes: copied %d with hash %s, %v", len(text), copied.Len(), sum, err)
		}
	}
}

func TestCopyFailsWithEitherSide(t *testing.T) {
	if err := NewWriter().Copy(io.Discard, iotest.TimeoutReader(strings.NewReader("data"))); !errors.Is(err, iotest.ErrTimeout) {
		t.Errorf("a failed read gave %v", err)
	}
	_, closed := io.Pipe()
	closed.Close()
	if err := NewWriter().Copy(closed, iotest.DataErrReader(strings.NewReader("data"))); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failed last write gave %v", err)
	}
}
