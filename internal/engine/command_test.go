package engine_test

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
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
