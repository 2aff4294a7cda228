// Package cli is the command line. It translates and presents, and decides nothing.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/stores"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

// usageError is a mistake in the command line, as opposed to a failure of the work.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// app is what all commands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	// abort ends at the second signal, and a command's own context at the first.
	abort context.Context

	storeAddress, workspaceName, actorName, configFile string
	log                                                logFlags
	asJSON                                             bool
}

// Main runs a command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	if slices.ContainsFunc(args, keys.HoldsPrivateKey) { // an error about it would print it
		fmt.Fprintln(stderr, "agecask: an argument is a private key; give the name of its file instead")
		return exitUsage
	}
	stop, abort, release := watchSignals()
	defer release()
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr, abort: abort}
	root := a.root()
	root.SetArgs(args)
	started := false
	for _, command := range allCommands(root) {
		if run := command.RunE; run != nil {
			command.RunE = func(c *cobra.Command, args []string) error { started = true; return run(c, args) }
		}
	}
	command, err := root.ExecuteContextC(stop)
	if err == nil {
		return 0
	}
	if started && a.log.format == "json" {
		a.log.logger(stderr).Error("daemon ended", "error", err)
	} else {
		fmt.Fprintf(stderr, "agecask: %s\n", printable(err.Error(), "\n"))
		if hint := a.hint(err); hint != "" {
			a.warnf("Hint: %s", hint)
		}
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage || !started {
		fmt.Fprintf(stderr, "See: %s --help\n", command.CommandPath())
		return exitUsage
	}
	return exitFailure
}

func allCommands(root *cobra.Command) []*cobra.Command {
	commands := []*cobra.Command{root}
	for _, child := range root.Commands() {
		commands = append(commands, allCommands(child)...)
	}
	return commands
}

func watchSignals() (first, second context.Context, release func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	second, endSecond := context.WithCancelCause(context.Background())
	first, endFirst := context.WithCancelCause(second)
	go func() {
		for _, end := range []context.CancelCauseFunc{endFirst, endSecond} {
			select {
			case <-signals:
				end(errors.New("interrupted"))
			case <-second.Done():
			}
		}
		signal.Stop(signals)
	}()
	return first, second, func() { endSecond(nil) }
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use: "agecask", Short: "Encrypted backups as Terraform code", Version: version.Number,
		Long: overview, Example: "  agecask status\n  agecask backup shop-nightly --wait",
		SilenceUsage: true, SilenceErrors: true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.storeAddress, "store", "", "the store: a directory or a `URL` (default $AGECASK_STORE)")
	flags.StringVar(&a.workspaceName, "workspace", "", `the workspace (default $AGECASK_WORKSPACE, or "default")`)
	flags.StringVar(&a.actorName, "actor", "", "who is acting, for the audit trail (default $AGECASK_ACTOR, or user@host)")
	section(root, "Set up", a.keygen(), a.daemon(), a.check(), a.token())
	section(root, "Look", a.status(), a.list(), a.runs(), a.ls(), a.verify(), a.audit())
	section(root, "Back up and keep", a.backup(), a.cancel(), a.hold(), a.accept(), a.prune(), a.delete())
	section(root, "Restore", a.restore(), a.drill(), a.kit(), a.adopt())
	addHelp(root)
	for _, command := range allCommands(root) {
		explainArguments(command)
		a.addCompletion(command)
	}
	return root
}

func (a *app) withJSON(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
	return command
}

func (a *app) withConfig(command *cobra.Command) *cobra.Command {
	command.Flags().StringVar(&a.configFile, "config", "", "the host configuration `FILE`")
	return command
}

func (a *app) actor() review.Actor {
	return review.NewActor(cmp.Or(a.actorName, os.Getenv("AGECASK_ACTOR")))
}

// namedWorkspace is empty when none was named.
func (a *app) namedWorkspace() (string, error) {
	name := cmp.Or(a.workspaceName, os.Getenv("AGECASK_WORKSPACE"))
	if name == "" {
		return "", nil
	}
	return name, spec.CheckName(name)
}

func (a *app) workspace(ctx context.Context) (store.Workspace, error) {
	name, err := a.namedWorkspace()
	if err != nil {
		return store.Workspace{}, usageError{err}
	}
	if err := stores.CheckArgument(a.storeAddress); err != nil {
		return store.Workspace{}, usageError{err}
	}
	s, err := stores.Open(cmp.Or(a.storeAddress, os.Getenv("AGECASK_STORE")))
	if err != nil {
		return store.Workspace{}, usageError{err}
	}
	scope, _ := store.ScopeOf(s)
	a.actorName = cmp.Or(scope.Actor, a.actorName)
	w, err := store.Connect(ctx, s, cmp.Or(name, scope.Workspace, spec.DefaultWorkspace))
	if errors.Is(err, store.ErrNoStore) {
		err = fmt.Errorf("%w; check the address: a store is created by the first terraform apply", err)
	}
	return w, err
}

// inWorkspace is the RunE of a command that needs the store.
func (a *app) inWorkspace(run func(ctx context.Context, w store.Workspace, args []string) error) func(*cobra.Command, []string) error {
	return func(c *cobra.Command, args []string) error {
		w, err := a.workspace(c.Context())
		if err != nil {
			return err
		}
		return run(c.Context(), w, args)
	}
}
