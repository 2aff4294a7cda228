package spec

import (
	"path"
	"time"
)

// SQLite is one database file.
type SQLite struct {
	Path string `json:"path,omitzero"`
}

// Engine implements Settings.
func (SQLite) Engine() EngineName { return "sqlite" }

// Location implements Settings.
func (s SQLite) Location() string { return path.Clean(s.Path) }

// Server implements Settings.
func (SQLite) Server() string { return "" }

// Needs implements Settings.
func (s SQLite) Needs() Needs { return Needs{Paths: []string{s.Path}} }

// NewName implements Settings.
func (s SQLite) NewName(o RestoreOptions, now time.Time) string { return newPath(s.Path, o, now) }

// ReviewRestore implements Settings.
func (s SQLite) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	warnings, err := reviewPathRestore(s.Path, o)
	if len(o.Only) > 0 {
		warnings = append(warnings, "Only the chosen tables and their indexes are restored: no views, no triggers, and no rows that they refer to in other tables.")
	}
	return warnings, err
}

func (s SQLite) check(c checker) { c.required("path", s.Path, absolutePath) }
