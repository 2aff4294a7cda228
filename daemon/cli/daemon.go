package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/daemon"
	"github.com/agecask/terraform-provider-agecask/daemon/server"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// runnerFlags make a command act as a runner.
type runnerFlags struct {
	key        string
	identities []string
	// serving is set for a daemon, which takes requests.
	serving bool
}

// asRunner starts a process in w or, for a daemon that was told no workspace, in each one that the host serves.
func (a *app) asRunner(ctx context.Context, w store.Workspace, f runnerFlags, work func(runner.Processes) error) (err error) {
	if f.key == "" {
		return usagef("--key is required: the runner's private key, from agecask keygen runner")
	}
	o := runner.Options{
		Workspace: w, KeyFiles: append([]string{f.key}, f.identities...), Serving: f.serving,
		Log: a.log.logger(a.stderr),
	}
	if o.Key, err = readKeyFile("--key", f.key, keys.ParseSigner); err != nil {
		return err
	}
	if o.Identities, err = readKeyFiles("--identity", f.identities, keys.ParseIdentities); err != nil {
		return err
	}
	if o.Config, err = host.Load(a.configFile); err != nil {
		return err
	}
	workspaces := []string{w.Name}
	if named, _ := a.namedWorkspace(); f.serving && named == "" { // opening w has checked the name
		workspaces = o.Config.Workspaces()
	}
	processes, err := runner.StartEach(ctx, o, workspaces)
	if err != nil {
		return err
	}
	return errors.Join(work(processes), processes.Stop(ctx))
}

func (a *app) daemon() *cobra.Command {
	f := runnerFlags{serving: true}
	var once bool
	var states []string
	var listen server.Options
	command := &cobra.Command{
		Use: "daemon --key FILE", Short: "Make the backups that are due, and serve requests",
		Long: "The daemon finds its runner by its key. Without --identity it makes, copies and checks\nbackups, and cannot read or restore one.",
		Example: "  agecask daemon --store /var/lib/agecask --key runner.key\n" +
			"  agecask daemon --store /var/lib/agecask --key runner.key --once --identity offline.identity",
		Args: cobra.NoArgs, PreRunE: func(*cobra.Command, []string) error { return cmp.Or(listen.Check(), a.log.check()) },
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, _ []string) error {
			return a.asRunner(ctx, w, f, func(processes runner.Processes) error {
				return followingStates(ctx, processes.Of(w.Name), states, func() error {
					if once {
						return daemon.OnceEach(ctx, a.abort, processes)
					}
					return a.whileListening(listen, processes, func() error { return daemon.RunEach(ctx, a.abort, processes) })
				})
			})
		}),
	}
	command.Flags().StringVar(&f.key, "key", "", "the runner's private key `FILE`")
	command.Flags().StringArrayVar(&f.identities, "identity", nil, "an age identity or SSH private key `FILE`, for restores; may be repeated")
	command.Flags().BoolVar(&once, "once", false, "do all that is due or requested, then exit: with 0 only if all of it succeeded")
	command.Flags().StringArrayVar(&states, "terraform-state", nil, "run only the declarations that this state has: a file, or an s3:// or postgres:// `URL`; may be repeated")
	addListenFlags(command, &listen)
	addLogFlags(command, &a.log)
	return a.withConfig(command)
}

func (a *app) adopt() *cobra.Command {
	var f runnerFlags
	var signers []string
	var adoption upkeep.Adoption
	command := &cobra.Command{
		Use: "adopt DESTINATION --key FILE --signer FILE", Short: "Bring a declared destination's signed backups into a rebuilt store, on hold",
		Example: "  agecask adopt main --key runner.key --signer kit.txt", Args: cobra.ExactArgs(1),
		RunE: a.inWorkspace(func(ctx context.Context, w store.Workspace, args []string) (err error) {
			adoption.Actor = a.actor().Name
			if adoption.Signers, err = readKeyFiles("--signer", signers, keys.ParsePublicKeys); err != nil {
				return err
			}
			if adoption.Destination, _, err = declared.Find[spec.Destination](ctx, w, args[0]); err != nil {
				return err
			}
			return a.asRunner(ctx, w, f, func(processes runner.Processes) error {
				adoptees, err := upkeep.Adopt(ctx, processes.Of(w.Name), adoption)
				if adoptees == nil {
					return err
				}
				refused := 0
				for _, adoptee := range adoptees {
					if adoptee.Outcome == upkeep.Refused {
						refused++
					}
				}
				if refused > 0 {
					err = errors.Join(err, fmt.Errorf("%d of %d backups were refused", refused, len(adoptees)))
				}
				return errors.Join(a.showTable(adoptees, []string{"ID", "SCHEDULE", "OUTCOME", "REASON"}, func(x upkeep.Adoptee) []string {
					return []string{x.ID, x.Schedule, string(x.Outcome), x.Reason}
				}), err)
			})
		}),
	}
	command.Flags().StringVar(&f.key, "key", "", "the private key `FILE` of the runner that records the adoption")
	command.Flags().StringArrayVar(&signers, "signer", nil, "a recovery kit, or a `FILE` of the former runners' public keys; may be repeated")
	command.Flags().BoolVar(&adoption.Unverified, "allow-unverified", false, "also catalogue backups without a signature or by an unknown signer; they stay unproven")
	return a.withJSON(a.withConfig(command))
}
