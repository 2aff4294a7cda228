package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const overview = `agecask makes the backups that Terraform declares, and restores them after a review.

Exit codes:
  0  success
  1  failure, or something that needs a person
  2  a mistake in the command line`

// section adds commands under a heading of the help.
func section(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

func showHelp(c *cobra.Command, _ []string) error { return c.Help() }

// group is a command that only holds others, and shows an example of each.
func group(use, short string, children ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, child := range children {
		first, _, _ := strings.Cut(child.Example, "\n")
		examples = append(examples, first)
	}
	command := &cobra.Command{Use: use, Short: short, Example: strings.Join(examples, "\n"), RunE: showHelp}
	command.AddCommand(children...)
	return command
}

// addHelp adds cobra's own commands, which as they come answer a mistake with success.
func addHelp(root *cobra.Command) {
	root.RunE = showHelp
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example, command.Run = "  agecask help restore", nil
			command.RunE = func(_ *cobra.Command, args []string) error {
				topic, rest, _ := root.Find(args) // what it does not find is left in rest
				if len(rest) > 0 {
					return unknownCommand(topic, rest[0])
				}
				topic.InitDefaultHelpFlag()
				return topic.Help()
			}
		case "completion":
			command.Short, command.RunE = "Print a shell's completion script, which also completes names and ids", showHelp
			command.Example = "  source <(agecask completion bash)"
			for _, shell := range command.Commands() {
				shell.Example = fmt.Sprintf("  agecask completion %s > agecask.%[1]s", shell.Name())
			}
		}
	}
}

func unknownCommand(parent *cobra.Command, name string) error {
	parent.SuggestionsMinimumDistance = 2
	if alike := parent.SuggestionsFor(name); len(alike) > 0 {
		return usagef("there is no command %q; did you mean %s?", name, strings.Join(alike, " or "))
	}
	return usagef("there is no command %q", name)
}

// explainArguments answers the wrong number of arguments with the right form.
func explainArguments(command *cobra.Command) {
	counted := command.Args
	command.Args = func(c *cobra.Command, args []string) error {
		switch {
		case c.HasSubCommands() && len(args) > 0:
			return unknownCommand(c, args[0])
		case counted == nil || counted(c, args) == nil:
			return nil
		case len(args) == 0:
			return usagef("an argument is missing: %s", c.UseLine())
		}
		return usagef("there are too many arguments: %s", c.UseLine())
	}
}

// hint names the likely fix of errors that many commands share, or is empty.
func (a *app) hint(err error) string {
	file, aboutFile := errors.AsType[*fs.PathError](err)
	missing, undeclared := errors.AsType[declared.Undeclared](err)
	address := cmp.Or(a.storeAddress, os.Getenv("AGECASK_STORE"))
	storeDir, _ := filepath.Abs(address) // without one, there is only no hint
	switch {
	case undeclared:
		workspace, _ := a.namedWorkspace() // it has been used
		return fmt.Sprintf("check the %s's name, that it has been applied, and that its workspace is %q", missing.Kind, cmp.Or(workspace, spec.DefaultWorkspace))
	case errors.Is(err, catalog.ErrUnknown):
		return "agecask list --all shows this workspace's backups"
	case errors.Is(err, queue.ErrUnknown):
		return "agecask runs shows this workspace's runs"
	case errors.Is(err, fs.ErrPermission) && aboutFile && address != "" && spec.Within(storeDir, file.Path):
		return "a directory store is shared through its group: join that group, and log in again"
	case errors.Is(err, syscall.EADDRINUSE):
		return "another daemon may be listening there; stop it, or give --listen another port"
	}
	return ""
}
