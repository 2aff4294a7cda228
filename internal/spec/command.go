package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

// Command is whatever a command of the host configuration dumps and restores.
type Command struct {
	Name       string      `json:"name,omitzero"`
	Database   string      `json:"database,omitzero"`
	Password   *Secret     `json:"password,omitzero"`
	Kubernetes *Kubernetes `json:"kubernetes,omitzero"`
}

// A command may put a name in a path, an option or a pattern, so none may look like one.
var commandWord = matching(regexp.MustCompile(`^[\pL\pN_][\pL\pN_ .-]{0,127}$`),
	"a name for a command: use up to 128 letters, digits, spaces, _, . and -, starting with a letter, digit or _")

// Engine implements Settings.
func (Command) Engine() EngineName { return "command" }

// Location implements Settings.
func (c Command) Location() string { return strings.Join(present(c.Server(), c.Database), "/") }

// Server implements Settings.
func (c Command) Server() string { return c.Kubernetes.where("command " + c.Name) }

// Needs implements Settings.
func (c Command) Needs() Needs {
	return c.Kubernetes.needs(Needs{Commands: []string{c.Name}, Address: "command " + c.Name})
}

// NewName implements Settings.
func (Command) NewName(_ RestoreOptions, now time.Time) string {
	return restoredName(now)
}

// ReviewRestore implements Settings.
func (c Command) ReviewRestore(o RestoreOptions, origin Settings) ([]string, error) {
	if o.Swap || o.KeepOwners || len(o.Only) > 0 {
		return nil, errors.New("a command restores the whole backup in its own way, so it takes none of swap, keep_owners and only")
	}
	if err := commandWord(o.Into); err != nil {
		return nil, fmt.Errorf("into: %w", err)
	}
	warnings := []string{fmt.Sprintf("The host's command %q does the restore. It decides what the new name means, and what a failure leaves behind.", c.Name)}
	if made, ok := origin.(Command); ok && made.Name != c.Name {
		warnings = append(warnings, fmt.Sprintf("The backup was made by another command, %q.", made.Name))
	}
	return warnings, nil
}

func (c Command) check(at checker) {
	at.required("name", c.Name, CheckName)
	at.optional("database", c.Database, commandWord)
	c.Password.check(at.at("password"))
	c.Kubernetes.check(at.at("kubernetes"))
}
