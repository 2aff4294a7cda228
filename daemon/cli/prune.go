package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func (a *app) prune() *cobra.Command {
	var dryRun bool
	command := &cobra.Command{
		Use: "prune [SCHEDULE]", Short: "Apply a schedule's retention now, or explain its verdicts",
		Example: "  agecask prune --dry-run\n  agecask prune shop-nightly", Args: cobra.MaximumNArgs(1),
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			if dryRun {
				return a.explainRetention(ctx, w, args)
			}
			if len(args) == 0 {
				return usagef("name the schedule to prune, or use --dry-run")
			}
			return a.request(ctx, w, queue.Request{Kind: queue.Prune, Schedule: args[0]}, waitForRunningDaemon)
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "delete nothing, and say why each copy stays or goes")
	return a.withJSON(command)
}

func (a *app) explainRetention(ctx context.Context, w store.Workspace, schedules []string) error {
	set, err := declared.Load(ctx, w)
	if err != nil {
		return err
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return err
	}
	if len(schedules) == 0 {
		for s := range set.Schedules.Current() {
			schedules = append(schedules, s.Name)
		}
	}
	all := []catalog.Decision{}
	var blocked error
	for _, name := range schedules {
		job, err := set.Job(name)
		if err != nil {
			blocked = errors.Join(blocked, fmt.Errorf("schedule %q is not pruned: %w", name, err))
			continue
		}
		decisions, err := artifacts.Decide(ctx, job, job.Schedule.Policy())
		if err != nil {
			return err
		}
		all = append(all, decisions...)
	}
	return errors.Join(blocked, a.showTable(all, []string{"SCHEDULE", "DESTINATION", "ID", "VERDICT", "WHY"}, func(d catalog.Decision) []string {
		verdict := "remove"
		if d.Keep {
			verdict = "keep"
		}
		return []string{d.Schedule, d.Destination, d.Artifact, verdict, cmp.Or(strings.Join(d.Reasons, ", "), "no rule keeps it")}
	}))
}
