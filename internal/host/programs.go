package host

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Program is a program and its arguments. No shell reads them.
type Program []string

// Hook is what a source names as before or after.
type Hook struct {
	Name    string        `hcl:"name,label"`
	Run     Program       `hcl:"run"`
	Timeout spec.Duration `hcl:"timeout,optional"`
}

// TimeLimit is how long the hook may run.
func (h Hook) TimeLimit() time.Duration { return h.Timeout.Or(5 * time.Minute) }

// LongestHook is the most time that any one hook may take.
func (c Config) LongestHook() (longest time.Duration) {
	for _, h := range c.Hooks {
		longest = max(longest, h.TimeLimit())
	}
	return longest
}

// Command is what a command source names: how to dump something, and how to restore it.
type Command struct {
	Name    string  `hcl:"name,label"`
	Dump    Program `hcl:"dump"`
	Restore Program `hcl:"restore"`
	// List prints the names that are taken, and Remove takes back a restore.
	List   Program `hcl:"list,optional"`
	Remove Program `hcl:"remove,optional"`
	// Directory is set if the dump is files in a directory, and not a stream.
	Directory bool `hcl:"directory,optional"`
	// PasswordEnv is the variable that holds the source's password.
	PasswordEnv string   `hcl:"password_env,optional"`
	Covers      []string `hcl:"covers,optional"`
	LeavesOut   []string `hcl:"leaves_out,optional"`
}

// Hook returns a hook by its name.
func (c Config) Hook(name string) (Hook, error) {
	return named(c.Hooks, "hook", name, func(h Hook) string { return h.Name })
}

// Commands are the command blocks.
type Commands []Command

// Named returns a command by its name.
func (cs Commands) Named(name string) (Command, error) {
	return named(cs, "command", name, func(c Command) string { return c.Name })
}

func named[T any](blocks []T, kind, name string, nameOf func(T) string) (block T, err error) {
	i := slices.IndexFunc(blocks, func(b T) bool { return nameOf(b) == name })
	switch {
	case i < 0:
		return block, fmt.Errorf("the host configuration (--config) has no %s %q", kind, name)
	case slices.ContainsFunc(blocks[i+1:], func(b T) bool { return nameOf(b) == name }):
		return block, errors.New("it has two blocks")
	}
	return blocks[i], nil
}

func (c Config) checkPrograms() error {
	for _, h := range c.Hooks {
		_, twice := c.Hook(h.Name)
		if err := errors.Join(spec.CheckName(h.Name), twice, h.check()); err != nil {
			return fmt.Errorf("hook %q: %w", h.Name, err)
		}
	}
	for _, command := range c.Commands {
		_, twice := c.Commands.Named(command.Name)
		if err := errors.Join(spec.CheckName(command.Name), twice, command.check()); err != nil {
			return fmt.Errorf("command %q: %w", command.Name, err)
		}
	}
	return nil
}

func (h Hook) check() error {
	if limit, err := h.Timeout.Parse(); h.Timeout != "" && limit == 0 {
		return errors.Join(errors.New("timeout must be a second or more"), err)
	}
	return h.Run.check("run")
}

var variablePattern = regexp.MustCompile(`^([A-Za-z_]\w*)?$`)

func (c Command) check() error {
	err := errors.Join(c.Dump.check("dump"), c.Restore.check("restore"))
	if c.List != nil {
		err = errors.Join(err, c.List.check("list"))
	}
	if c.Remove != nil {
		err = errors.Join(err, c.Remove.check("remove"))
	}
	if c.Remove != nil && c.List == nil {
		err = errors.Join(err, errors.New("remove needs list, so that a drill never removes what was there before it"))
	}
	if !variablePattern.MatchString(c.PasswordEnv) {
		err = errors.Join(err, errors.New("password_env takes the name of a variable"))
	}
	return err
}

func (p Program) check(setting string) error {
	if len(p) == 0 || p[0] == "" || !filepath.IsAbs(p[0]) && strings.ContainsAny(p[0], "/ ") {
		return fmt.Errorf(`%s takes a program's name or absolute path and then each argument, such as ["sh", "-c", "…"]`, setting)
	}
	return nil
}
