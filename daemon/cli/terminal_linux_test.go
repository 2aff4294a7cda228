package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestProgressIsDrawnOnlyOnATerminal(t *testing.T) {
	id := withBackup(t)
	args := []string{"verify", id, "--identity", "ops.identity"}
	if output := run(t, 0, args...); strings.ContainsAny(output, "\r\x1b") {
		t.Errorf("without a terminal: %q", output)
	}
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer screen.Close()
	number, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	must(t, errors.Join(err, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0)))
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	code := Main(args, strings.NewReader(""), io.Discard, terminal)
	_, err = terminal.WriteString("end")
	must(t, errors.Join(err, terminal.Close()))
	drawn, _ := io.ReadAll(screen) // a terminal ends with an error
	if code != 0 || !strings.Contains(string(drawn), "] ") || !strings.HasSuffix(string(drawn), "\r\x1b[Kend") {
		t.Errorf("on a terminal, with exit code %d: %q", code, drawn)
	}
}
