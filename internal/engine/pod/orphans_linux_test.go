package pod

import (
	"context"
	"fmt"
	"io"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestCancelledToolLeavesNoOrphanForProcessOne(t *testing.T) {
	testenv.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer func() { testenv.Must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)) }()
	eachShell(t, func(t *testing.T, p *testenv.Pod) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var group int
		err := script(ctx, Open(p.Settings), `trap '' TERM; cut -d' ' -f5 /proc/$$/stat; exec sleep 600`).Stream(func(stdout io.Reader) error {
			defer cancel()
			_, err := fmt.Fscanln(stdout, &group)
			return err
		})
		enginetest.WantError(t, err, "canceled")
		testenv.Eventually(t, "the exec to end", p.Idle)
		if pid, err := unix.Wait4(-group, nil, 0, nil); err != unix.ECHILD { //nolint:errorlint // a bare errno
			t.Errorf("process %d, standing in for process 1, was left the orphan %d: %v", os.Getpid(), pid, err)
		}
	})
}
