package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

func (a *app) check() *cobra.Command {
	return a.withJSON(a.withConfig(&cobra.Command{
		Use: "check", Short: "Probe every source and destination",
		Example: "  agecask check",
		Long:    "Each runner's daemon probes from its own host. For a runner without one, this command probes from here.",
		Args:    cobra.NoArgs,
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			set, err := declared.Load(ctx, w)
			if err != nil {
				return err
			}
			probes := []queue.Probe{}
			for r := range set.Runners.Current() {
				results, err := a.probeFor(ctx, w, set, r.Name)
				if err != nil {
					return err
				}
				probes = append(probes, results...)
			}
			if slices.ContainsFunc(probes, func(p queue.Probe) bool { return p.Error != "" }) {
				err = errors.New("not every probe passed")
			}
			return errors.Join(a.showTable(probes, []string{"RUNNER", "KIND", "NAME", "RESULT", "DETAIL"}, func(p queue.Probe) []string {
				result := "ok"
				if p.Error != "" {
					result = "failed"
				}
				return []string{p.Runner, string(p.Kind), p.Name, result, cmp.Or(p.Error, p.Note)}
			}), err, set.Unusable)
		}),
	}))
}

func (a *app) probeFor(ctx context.Context, w store.Workspace, set declared.Set, name string) (probes []queue.Probe, err error) {
	daemons, err := queue.Daemons(ctx, w, name)
	if err != nil {
		return nil, err
	}
	if len(daemons) > 0 {
		return ask.Check(ctx, w, set, name, a.actor().Name)
	}
	a.warnf("Runner %s has no daemon running, so its probes are made from this host, as this user.", name)
	err = a.onSite(w, nil, func(site *runner.Site) error {
		probes = upkeep.Prober{Site: site, Set: set, Workspace: w, Runner: name}.ProbeAll(ctx)
		return nil
	})
	return probes, err
}
