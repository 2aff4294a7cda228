package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// patience says whether a command waits for its request to be served.
type patience int

const (
	neverWait patience = iota
	waitForRunningDaemon
	alwaysWait
)

func (a *app) request(ctx context.Context, w store.Workspace, r queue.Request, wait patience) error {
	r.Actor = a.actor().Name
	r, err := ask.Submit(ctx, w, r)
	if err != nil {
		return err
	}
	daemons, err := queue.Daemons(ctx, w, r.Runner)
	if err != nil {
		return err
	}
	if len(daemons) == 0 {
		a.warnf("No daemon is running, so the request is only queued. It is served when one starts, as with: agecask daemon --key FILE --once")
	}
	if wait == neverWait || wait == waitForRunningDaemon && len(daemons) == 0 {
		return a.show(queue.Run{Request: r, Manual: true, Status: queue.Queued}, func() error {
			a.sayf("Queued as run %s", r.ID)
			return nil
		})
	}
	draw, erase := a.progressBar()
	run, err := queue.Follow(ctx, w, r.ID, draw)
	erase()
	if err != nil {
		return fmt.Errorf("%w; run %s goes on", err, r.ID)
	}
	if err := a.show(run, func() error { return a.printRun(run) }); err != nil {
		return err
	}
	return run.Err()
}

func (a *app) backup() *cobra.Command {
	return a.startRun(&cobra.Command{
		Use: "backup SCHEDULE", Short: "Ask for a backup now; retention never deletes it", Example: "  agecask backup shop-nightly --wait",
	}, func(name string) queue.Request { return queue.Request{Kind: queue.Backup, Schedule: name} })
}

func (a *app) drill() *cobra.Command {
	return a.startRun(&cobra.Command{
		Use: "drill DRILL", Short: "Ask for a drill now; a process with a matching identity runs it", Example: "  agecask drill shop --wait",
	}, func(name string) queue.Request { return queue.Request{Kind: queue.Drill, Drill: name} })
}

// startRun completes a command that asks for a long run.
func (a *app) startRun(command *cobra.Command, request func(name string) queue.Request) *cobra.Command {
	wait := command.Flags().Bool("wait", false, "wait for the run, and exit with 0 only if it succeeded")
	command.Args = cobra.ExactArgs(1)
	command.RunE = a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
		how := neverWait
		if *wait {
			how = alwaysWait
		}
		return a.request(ctx, w, request(args[0]), how)
	})
	return a.withJSON(command)
}

func (a *app) cancel() *cobra.Command {
	return &cobra.Command{
		Use: "cancel RUN|SCHEDULE|REQUEST_ID", Short: "Stop a run or a restore, waiting or under way", Args: cobra.ExactArgs(1),
		Example: "  agecask cancel shop-nightly\n  agecask cancel INC-4211",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			if err := ask.Cancel(ctx, w, args[0], a.actor().Name); err != nil {
				return err
			}
			a.sayf("Asked to cancel %s", args[0])
			return nil
		}),
	}
}

func (a *app) hold() *cobra.Command {
	var reason string
	var release bool
	command := &cobra.Command{
		Use: "hold ID", Short: "Keep a backup from deletion, or release it again",
		Example: "  agecask hold 20270102T023000Z-9f2c41d07be3a856 --reason 'before the migration'", Args: cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			r := queue.Request{Kind: queue.Hold, Artifact: args[0], Reason: reason}
			if release {
				r.Kind, r.Reason = queue.Release, ""
			}
			return a.request(ctx, w, r, waitForRunningDaemon)
		}),
	}
	command.Flags().StringVar(&reason, "reason", "no reason given", "why it is held")
	command.Flags().BoolVar(&release, "release", false, "end the hold that this command or adopt placed")
	return a.withJSON(command)
}

func (a *app) accept() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "accept ID|SCHEDULE", Short: "Take a suspect backup's size as right, so that pruning goes on", Args: cobra.ExactArgs(1),
		Example: "  agecask accept shop-nightly",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			id, err := ask.ToAccept(ctx, w, args[0])
			if err != nil {
				return err
			}
			return a.request(ctx, w, queue.Request{Kind: queue.Accept, Artifact: id}, waitForRunningDaemon)
		}),
	})
}

func (a *app) delete() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use: "delete ID", Short: "Delete every copy of a backup", Args: cobra.ExactArgs(1),
		Example: "  agecask delete 20270102T023000Z-9f2c41d07be3a856",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			if !yes {
				if err := a.confirm(ctx, "To delete every copy for good, type the id", args[0]); err != nil {
					return err
				}
			}
			return a.request(ctx, w, queue.Request{Kind: queue.Delete, Artifact: args[0]}, waitForRunningDaemon)
		}),
	}
	command.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return a.withJSON(command)
}
