package engine_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var errBroken = errors.New("broken on purpose")

func script(ctx context.Context, text string, args ...string) *engine.Command {
	return &engine.Command{Context: ctx, Path: "/bin/sh", Args: append([]string{"-c", text}, args...)}
}

func TestReasonSurvivesManyWarnings(t *testing.T) {
	_, err := script(t.Context(), "exec >&2; echo first; seq 20000; echo the reason; exit 3").Output()
	enginetest.WantError(t, err, "exit status 3", "first", "the reason")
	if len(err.Error()) > 5<<10 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}

func TestToolNeverSeesTheEndOfABrokenInput(t *testing.T) {
	committed := filepath.Join(t.TempDir(), "committed")
	cmd := script(t.Context(), `cat; touch "$0"`, committed)
	cmd.Stdin = io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errBroken))
	if _, err := cmd.Output(); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(committed); err == nil {
		t.Error("the tool went on")
	}
}

func TestFailingConsumerEndsTheTool(t *testing.T) {
	if err := script(t.Context(), "yes").Stream(func(io.Reader) error { return errBroken }); !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

func TestCancellationEndsTheToolsChildrenToo(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	defer cancel(nil)
	err := script(ctx, "(echo started; sleep 30; echo survived) & wait").Stream(func(stdout io.Reader) error {
		for lines := bufio.NewScanner(stdout); lines.Scan(); cancel(errBroken) {
			enginetest.Equal(t, "output", lines.Text(), "started")
		}
		return nil
	})
	if !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}

// The reader stands for the second program of a pipeline, which commits at the end of its input.
const reader = `exec 3<&0; { read -r first <&3; echo $first >"$0"; cat <&3; echo committed >>"$0"; } & wait`

func TestChildrenNeverSeeAnEndOfInputWhenTheProcessIsKilled(t *testing.T) {
	const variable = "TEST_REPORT_TO"
	if report := os.Getenv(variable); report != "" {
		cmd := script(t.Context(), `exec 4>"$0"; `+reader, report)
		cmd.Stdin = os.Stdin
		t.Fatal(cmd.Run())
	}
	report := filepath.Join(t.TempDir(), "report")
	testenv.Must(t, syscall.Mkfifo(report, 0o600))
	daemon := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	daemon.Env = append(os.Environ(), variable+"="+report)
	input, err := daemon.StdinPipe()
	testenv.Must(t, errors.Join(err, daemon.Start()))
	_, err = io.WriteString(input, "half\n")
	testenv.Must(t, err)

	// The FIFO ends when the last of the tool's processes has.
	fifo, err := os.Open(report)
	testenv.Must(t, err)
	defer fifo.Close()
	var said []string
	for lines := bufio.NewScanner(fifo); lines.Scan(); _ = daemon.Process.Kill() {
		said = append(said, lines.Text())
	}
	enginetest.WantError(t, daemon.Wait(), "killed")
	enginetest.Equal(t, "what the child said", strings.Join(said, " "), "half")
}
