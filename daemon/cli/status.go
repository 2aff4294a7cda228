package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/kit"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func (a *app) status() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "status", Short: "Show how every schedule stands; exit with 1 if something needs a person", Args: cobra.NoArgs,
		Example: "  agecask status\n  agecask status --json",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			report, err := status.Read(ctx, w)
			if err == nil {
				err = a.show(report, func() error { return a.printStatus(report) })
			}
			if err == nil && !report.Healthy() {
				err = errors.New("something needs a person")
			}
			return err
		}),
	})
}

func (a *app) printStatus(report status.Report) error {
	err := a.showTable(report.Schedules, []string{"SCHEDULE", "STATE", "LATEST BACKUP", "AGE", "SIZE", "NEXT"}, func(s status.Schedule) []string {
		row := []string{s.Name, string(s.State), "none", "-", "-", nextDue(s.NextDue)}
		if s.Latest != nil {
			row[2], row[3], row[4] = s.Latest.ID, humanize.Time(s.Latest.CreatedAt), size(s.Latest.Size)
		}
		return row
	})
	if len(report.Drills) > 0 {
		a.sayf("")
		err = errors.Join(err, a.showTable(report.Drills, []string{"DRILL", "STATE", "LAST RESTORED", "AGE", "NEXT"}, func(d status.Drill) []string {
			row := []string{d.Name, string(d.State), "none", "-", nextDue(d.NextDue)}
			if d.LastSuccess != nil {
				row[2], row[3] = d.LastSuccess.Artifact, humanize.Time(d.LastSuccess.FinishedAt)
			}
			return row
		}))
	}
	a.sayf("")
	for _, r := range report.Runners {
		switch {
		case r.Stopped:
			a.sayf("Runner %s: stopped.", r.Name)
		case len(r.Hosts) == 0:
			a.sayf("Runner %s: no daemon is running.", r.Name)
		default:
			a.sayf("Runner %s: running on %s.", r.Name, strings.Join(r.Hosts, ", "))
		}
	}
	a.printNotes(report.Notices)
	for _, problem := range report.Problems {
		a.sayf("Problem: %s", strings.ReplaceAll(problem.String(), "\n", "\n  "))
	}
	return err
}

func nextDue(at *time.Time) string {
	if at == nil {
		return "-"
	}
	if at.After(time.Now()) {
		return moment(*at)
	}
	return "due now"
}

func (a *app) runs() *cobra.Command {
	var schedule string
	var limit int
	command := &cobra.Command{
		Use: "runs [RUN]", Short: "Show the runs of the last 90 days, or one with its notes", Args: cobra.MaximumNArgs(1),
		Example: "  agecask runs --schedule shop-nightly\n  agecask runs 20270102T023000Z-9f2c41d07be3a856",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) error {
			if len(args) == 1 {
				run, err := queue.FindRun(ctx, w, args[0])
				if err != nil {
					return err
				}
				return a.show(run, func() error { return a.printRun(run) })
			}
			if limit < 1 {
				return usagef("--limit must be at least 1")
			}
			runs, err := queue.Runs(ctx, w, schedule, limit)
			if err != nil {
				return err
			}
			return a.showTable(runs, runHeader, runRow)
		}),
	}
	command.Flags().StringVar(&schedule, "schedule", "", "only the runs of this schedule")
	command.Flags().IntVar(&limit, "limit", 50, "the most runs to show")
	return a.withJSON(command)
}

var runHeader = []string{"RUN", "KIND", "SCHEDULE", "STATUS", "TOOK", "DETAIL"}

func runRow(r queue.Run) []string {
	took, details := "-", []string{r.Error, r.Suspect}
	if r.Ended() {
		took = r.FinishedAt.Sub(r.StartedAt).Round(time.Millisecond).String()
	}
	if r.Artifact != r.ID {
		details = append(details, r.Artifact)
	}
	if len(r.Notes) > 0 {
		details = append(details, fmt.Sprintf("notes: %d", len(r.Notes)))
	}
	details = slices.DeleteFunc(details, func(d string) bool { return d == "" })
	return []string{r.ID, string(r.Kind), r.Schedule, string(r.Status), took, strings.Join(details, "; ")}
}

func (a *app) printRun(run queue.Run) error {
	err := a.showTable([]queue.Run{run}, runHeader, runRow)
	a.sayf("\nActor: %s", run.Actor)
	for _, table := range slices.Sorted(maps.Keys(run.Rows)) {
		a.sayf("Rows in %s: %d", table, run.Rows[table])
	}
	a.printNotes(run.Notes)
	return err
}

func (a *app) printNotes(notes []string) {
	for _, note := range notes {
		a.sayf("Note: %s", note)
	}
}

func (a *app) kit() *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use: "kit", Short: "Print the recovery kit, which holds no secret and also serves as --signer",
		Example: "  agecask kit > kit.txt", Args: cobra.NoArgs,
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			k, err := kit.Read(ctx, w)
			if err != nil {
				return err
			}
			return a.show(k, func() error { return k.Print(a.stdout) })
		}),
	})
}
