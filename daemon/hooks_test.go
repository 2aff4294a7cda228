package daemon

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// withHooks has the schedule "hourly" back up a source with both hooks. Each adds to a log, and then runs its script.
func withHooks(t *testing.T, before, after string, options ...option) *fixture {
	t.Parallel()
	f := newFixture(t)
	for _, hook := range [][2]string{{"first", before}, {"last", after}} {
		script := `cd "$0"; echo $AGECASK_HOOK $AGECASK_SOURCE $AGECASK_SCHEDULE $AGECASK_OUTCOME $AGECASK_ARTIFACT $AGECASK_ERROR >> log; ` + hook[1]
		f.config.Hooks = append(f.config.Hooks, host.Hook{Name: hook[0], Run: host.Program{"sh", "-c", script, f.dir}})
	}
	declare(f, spec.Source{Name: "app", Runner: "one", Before: "first", After: "last", Files: &spec.Files{Path: f.path("snapshot")}})
	f.schedule("hourly", options...)
	return f
}

const (
	makeSnapshot = "cp -R app snapshot"
	beforeRan    = "before app hourly\n"
	afterRan     = beforeRan + "after app hourly "
)

func (f *fixture) hookLog() string {
	text, _ := os.ReadFile(f.path("log")) // none is empty
	return string(text)
}

func (f *fixture) expectHooks(start, mention string) {
	f.t.Helper()
	log := f.hookLog()
	f.expect(strings.HasPrefix(log, start) && strings.Contains(log, mention) && strings.Count(log, "\n") == 2, "the hooks logged %q, want %q with %q", log, start, mention)
}

func TestHooksSurroundTheBackupOfWhatOnlyTheyMake(t *testing.T) {
	f := withHooks(t, makeSnapshot, "rm -r snapshot")
	f.once()
	f.expectHooks(afterRan+"succeeded "+f.latest()+"\n", "")
	f.expect(len(f.status().Problems) == 0, "status says: %v", f.status().Problems)
}

func TestAfterHookIsToldOfEveryFailure(t *testing.T) {
	for name, c := range map[string]struct {
		before  string
		limit   spec.Duration
		option  option
		mention string
	}{
		"of the backup":           {"true", "", every("1h"), "no such file"},
		"of the before hook":      {makeSnapshot + "; echo cannot freeze >&2; exit 3", "", every("1h"), `before hook "first": sh failed (exit status 3): cannot freeze`},
		"by the hook's timeout":   {"sleep 600", "2s", every("1h"), `before hook "first": it took longer than its timeout of 2s`},
		"by the backup's timeout": {"sleep 600", "", func(s *spec.Schedule) { s.Timeout = "4s" }, "the run took longer"},
	} {
		t.Run(name, func(t *testing.T) {
			f := withHooks(t, c.before, "", c.option)
			f.config.Hooks[0].Timeout = c.limit
			f.onceFails()
			_, told, _ := strings.Cut(f.hookLog(), "after app hourly failed ")
			f.expect(strings.Contains(told, c.mention) && len(f.kept()) == 0, "the hooks logged %q, and %v are kept", f.hookLog(), f.kept())
			f.expectRun(f.lastBackup("hourly"), queue.Failed, c.mention)
		})
	}
}

func TestAfterHookRunsOnCancel(t *testing.T) {
	f := withHooks(t, "sleep 600", "")
	f.serve()
	testenv.Eventually(t, "the before hook", func() bool { return f.hookLog() == beforeRan })
	f.must(ask.Cancel(ctx, f.w, "hourly", "ann"))
	testenv.Eventually(t, "the run to end", func() bool { return f.lastBackup("hourly").Ended() })
	f.expectHooks(afterRan+"cancelled", "by ann")
}

func TestFailedAfterHookKeepsTheBackupAndFailsThePass(t *testing.T) {
	f := withHooks(t, makeSnapshot, "echo cannot thaw >&2; exit 1")
	f.onceFails()
	f.expectRun(f.lastBackup("hourly"), queue.Partial, `the after hook "last": sh failed (exit status 1): cannot thaw`)
	f.expectKept(f.lastBackup("hourly").Artifact)
	f.expect(strings.Contains(fmt.Sprint(f.status().Problems), "cannot thaw"), "status says: %v", f.status().Problems)
}

func TestBeforeHookDoesNotRunWithoutItsAfterHook(t *testing.T) {
	f := withHooks(t, makeSnapshot, "")
	f.config.Hooks = f.config.Hooks[:1]
	f.onceFails()
	f.expectRun(f.lastBackup("hourly"), queue.Failed, `has no hook "last"`)
	f.expect(f.hookLog() == "", "the hooks logged %q", f.hookLog())
}

func TestHookMayLeaveAProcessBehind(t *testing.T) {
	f := withHooks(t, makeSnapshot+`; (while [ -e snapshot ]; do sleep 0.1; done) 2>/dev/null &`, "rm -r snapshot")
	f.once()
	f.expectHooks(afterRan+"succeeded", "")
}

func TestShutdownLeavesAnAfterHookItsTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.config.Hooks = []host.Hook{{Name: "quick", Timeout: "1s"}, {Name: "slow", Timeout: "1h"}}
		d, began := newDaemon(f.process()), time.Now()
		defer func() { f.must(d.Stop(ctx)) }()
		d.running[subject{slotSubject, "never ends"}] = label{}
		d.drain(f.t.Context(), func(error) {})
		f.expect(time.Since(began) > time.Hour, "the daemon gave up after %s", time.Since(began))
	})
}
