package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/crosscheck"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const shortHash = 12

func (a *app) audit() *cobra.Command {
	return group("audit", "Read and check the audit trail", a.auditLog(), a.auditVerify())
}

func (a *app) auditLog() *cobra.Command {
	var q audit.Query
	var since, until string
	command := &cobra.Command{
		Use: "log", Short: "Show the trail, newest first, as it is stored; audit verify checks it",
		Example: "  agecask audit log --type restore --since 7d", Args: cobra.NoArgs,
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			if err := errors.Join(parseMoment(since, &q.Since), parseMoment(until, &q.Until)); err != nil {
				return usageError{err}
			}
			if q.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			page, next, err := audit.Log(ctx, w, q)
			if err != nil {
				return err
			}
			err = a.showTable(page, []string{"TIME", "RUNNER", "RECORD", "HASH", "TYPE", "ACTOR", "WHAT"}, func(r audit.Record) []string {
				return []string{moment(r.Time), r.Runner, fmt.Sprint(r.Sequence), string(r.Hash[:shortHash]), string(r.Type), r.Actor, r.Describe()}
			})
			if next != nil {
				a.warnf("There is more: add --cursor %s", next)
			}
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVar(&q.Type, "type", "", "only this type, such as backup.completed, or group, such as restore")
	flags.StringVar(&q.Runner, "runner", "", "only this runner's records")
	flags.StringVar(&q.Actor, "by", "", "only the records of this `ACTOR`")
	flags.StringVar(&q.Artifact, "artifact", "", "only the records about this artifact")
	flags.StringVar(&q.Schedule, "schedule", "", "only the records about this schedule")
	flags.StringVar(&since, "since", "", "only from this `TIME` on: 2027-01-02T15:04:05Z, or an age such as 7d")
	flags.StringVar(&until, "until", "", "only before this `TIME`")
	flags.Var(&q.Cursor, "cursor", "the next page: the `CURSOR` that the page before ended with")
	flags.IntVar(&q.Limit, "limit", 100, "the most records to show")
	return a.withJSON(command)
}

func parseMoment(text string, into *time.Time) (err error) {
	if age, ageErr := spec.Duration(text).Parse(); ageErr == nil {
		*into = time.Now().Add(-age)
	} else if text != "" {
		*into, err = spec.ParseTime(text)
	}
	return err
}

func (a *app) auditVerify() *cobra.Command {
	return a.withJSON(a.withConfig(&cobra.Command{
		Use: "verify", Short: "Check signatures and chains, and hold the trail against the catalogue and the destinations", Args: cobra.NoArgs,
		Example: "  agecask audit verify",
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			var report crosscheck.Report
			err := a.onSite(w, nil, func(site *runner.Site) (err error) {
				report, err = crosscheck.Verify(ctx, w, site.OpenBucket)
				return err
			})
			if err != nil {
				return err
			}
			err = a.show(report, func() error {
				for _, finding := range report.Findings {
					a.sayf("Finding: %s", finding)
				}
				for _, unchecked := range report.Unchecked {
					a.sayf("Not checked from this host: %s", unchecked)
				}
				a.sayf("Records checked: %d. Artifacts checked: %d. Findings: %d.", report.Records, report.Artifacts, len(report.Findings))
				return nil
			})
			if len(report.Findings) > 0 {
				return errors.New("the audit trail does not hold")
			}
			return err
		}),
	}))
}
