package cli

import (
	"context"
	"iter"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func (a *app) list() *cobra.Command {
	var f readFlags
	var selector spec.Selector
	var limit int
	var all bool
	command := &cobra.Command{
		Use: "list", Short: "List proven backups, newest first",
		Example: "  agecask list --source shop\n  agecask list --from s3://backups/prod --signer kit.txt", Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			if err := (spec.Listing{Selector: selector}).Validate().Err(); err != nil {
				return usageError{err}
			}
			if limit <= 0 {
				limit = math.MaxInt
			}
			page, err := a.page(c.Context(), f, selector, limit, all)
			if err != nil {
				return err
			}
			for _, s := range page.Unlisted {
				a.warnf("Not listed: %s: %s", s.ID, state(s))
			}
			return a.showTable(page.Artifacts, []string{"ID", "SCHEDULE", "SOURCE", "CREATED", "SIZE", "STATE"}, func(s catalog.Summary) []string {
				return []string{s.ID, s.Schedule, s.Source, moment(s.CreatedAt), size(s.Size), state(s)}
			})
		},
	}
	f.addTo(command)
	flags := command.Flags()
	flags.StringVar(&selector.Source, "source", "", "only the backups of this source")
	flags.StringVar(&selector.Schedule, "schedule", "", "only the backups of this schedule")
	flags.StringVar(&selector.Before, "before", "", "only those made before this `TIME`, as 2027-01-02T15:04:05Z")
	flags.StringVar((*string)(&selector.Require), "require", "", `only those that were "read_back" or "restored"`)
	flags.IntVar(&limit, "limit", 0, "the most backups to list (default all)")
	flags.BoolVar(&all, "all", false, "also list those that are unproven or have no good copy")
	return a.withJSON(command)
}

func (a *app) page(ctx context.Context, f readFlags, selector spec.Selector, limit int, all bool) (catalog.Page, error) {
	if f.from != "" {
		artifacts, err := a.scan(ctx, f, selector)
		if err != nil {
			return catalog.Page{}, err
		}
		return catalog.Paginate(artifacts, limit, all)
	}
	w, err := a.workspace(ctx)
	if err != nil {
		return catalog.Page{}, err
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return catalog.Page{}, err
	}
	page, err := catalog.Paginate(artifacts.All(ctx, selector), limit, all)
	for _, skipped := range artifacts.Skipped {
		a.warnf("Not listed: %v", skipped)
	}
	return page, err
}

func (a *app) scan(ctx context.Context, f readFlags, selector spec.Selector) (iter.Seq2[catalog.Artifact, error], error) {
	scanner, prefix, err := a.scanner(ctx, f)
	if err != nil {
		return nil, err
	}
	found, err := scanner.Scan(ctx, prefix, "")
	if err == nil && len(found) == 0 {
		a.warnf("There is no backup at %s. It should be the destination's own path or prefix, which holds WORKSPACE/SCHEDULE/ID.json.", f.from)
	}
	return func(yield func(catalog.Artifact, error) bool) {
		for _, artifact := range found {
			if artifact.Hidden {
				a.warnf("Note: %s was deleted or overwritten, and is read from an earlier version.", artifact.ID)
			}
			if artifact.Matches(selector) && !yield(artifact.Artifact, nil) {
				return
			}
		}
	}, err
}

func state(s catalog.Summary) string {
	words := []string{"proven"}
	if !s.Proven {
		words = []string{"UNPROVEN: " + *s.Problem}
	} else if s.Suspect {
		words = append(words, "SUSPECT: "+*s.Problem)
	}
	for _, fact := range []struct {
		holds bool
		word  string
	}{{s.ReadBackAt != nil, "read back"}, {s.RestoredAt != nil, "restored"}, {s.Manual, "manual"}, {s.Held, "held"}} {
		if fact.holds {
			words = append(words, fact.word)
		}
	}
	for _, c := range s.Copies {
		if c.Status != catalog.Good && (s.Proven || s.Direct) {
			words = append(words, string(c.Status)+" in "+c.Destination)
		}
	}
	return strings.Join(words, ", ")
}
