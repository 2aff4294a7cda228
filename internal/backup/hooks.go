package backup

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// before first records that the after hook is owed, so that it runs even if this process dies.
func (r *run) before(ctx context.Context, source spec.Source) error {
	if err := r.CheckHooks(source); err != nil || r.resumed {
		return err
	}
	if source.After != "" {
		r.claim.Owed = queue.OwedHook{Name: source.After, Source: source.Name}
		if err := runner.Persist(ctx, r.claim.Save); err != nil {
			return err
		}
	}
	if source.Before == "" {
		return nil
	}
	return r.hook(ctx, "before", source.Before, source.Name)
}

// after runs the hook that is owed, if one is. It needs no store, and outlasts a run that was cancelled.
func (r *run) after(ctx context.Context, failure error) error {
	owed, result := r.claim.Owed, r.claim.Run
	if owed.Name == "" {
		return nil
	}
	entry := r.claim.Intent.Entry
	if errors.Is(failure, queue.ErrLeaseLost) {
		failure = queue.ErrInterrupted
	}
	if failure != nil {
		entry.ID, entry.Suspect = "", ""
	} else if failure = r.failures(); failure != nil {
		result.Status = queue.Partial
	}
	result.End(failure)
	err := r.hook(context.WithoutCancel(ctx), "after", owed.Name, owed.Source, "AGECASK_OUTCOME="+string(result.Status),
		"AGECASK_ARTIFACT="+entry.ID, "AGECASK_SUSPECT="+entry.Suspect, "AGECASK_ERROR="+strings.ReplaceAll(result.Error, "\x00", ""))
	if r.claim.Run.HookFailed = err != nil; err == nil {
		r.claim.Owed = queue.OwedHook{}
	}
	return err
}

func (r *run) hook(ctx context.Context, moment, name, source string, outcome ...string) error {
	hook, err := r.Hook(name)
	if err == nil {
		ctx, cancel := context.WithTimeoutCause(ctx, hook.TimeLimit(), fmt.Errorf("it took longer than its timeout of %s", hook.TimeLimit()))
		defer cancel()
		err = (&engine.Command{Context: ctx, Path: hook.Run[0], Args: hook.Run[1:], Env: slices.Concat(os.Environ(), outcome, []string{
			"AGECASK_HOOK=" + moment, "AGECASK_WORKSPACE=" + r.Workspace.Name, "AGECASK_SOURCE=" + source,
			"AGECASK_SCHEDULE=" + r.claim.Run.Schedule, "AGECASK_RUN=" + r.claim.Run.ID,
		})}).Run()
	}
	if err != nil {
		return fmt.Errorf("the %s hook %q: %w", moment, name, err)
	}
	return nil
}
