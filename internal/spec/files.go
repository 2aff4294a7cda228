package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"
)

// Files is a directory tree. Patterns are relative to Path.
type Files struct {
	Path    string   `json:"path,omitzero"`
	Include []string `json:"include,omitzero"`
	Exclude []string `json:"exclude,omitzero"`
}

// Engine implements Settings.
func (Files) Engine() EngineName { return "files" }

// Location implements Settings.
func (f Files) Location() string { return path.Clean(f.Path) }

func (f Files) includes() [][]string { return [][]string{CleanPatterns(f.Include)} }

// CleanPatterns gives each of include or exclude its one spelling.
func CleanPatterns(patterns []string) []string {
	cleaned := make([]string, len(patterns))
	for i, p := range patterns {
		cleaned[i] = path.Clean(p)
	}
	return cleaned
}

// Server implements Settings.
func (Files) Server() string { return "" }

// Needs implements Settings.
func (f Files) Needs() Needs { return Needs{Paths: []string{f.Path}} }

// NewName implements Settings.
func (f Files) NewName(o RestoreOptions, now time.Time) string { return newPath(f.Path, o, now) }

// ReviewRestore implements Settings.
func (f Files) ReviewRestore(o RestoreOptions, origin Settings) ([]string, error) {
	warnings, err := reviewPathRestore(f.Path, o)
	if err != nil {
		return nil, err
	}
	for _, entry := range o.Only {
		if err := relativePath(entry); err != nil {
			return nil, fmt.Errorf("only: %w", err)
		}
	}
	if !o.Swap {
		return append(warnings, "A runner that is root restores owners, set-user-id bits and devices as they were backed up."), nil
	}
	if Within(f.Path, o.Into) {
		return nil, fmt.Errorf("with swap, into names where the old tree is kept, so it cannot lie inside %s", f.Path)
	}
	backedUp, known := origin.(Files)
	if !known {
		backedUp = f
	}
	if len(backedUp.Exclude) > 0 {
		warnings = append(warnings, fmt.Sprintf("Excluded paths are not in the backup, so they leave the live tree and stay only in %s: %s.", o.Into, strings.Join(backedUp.Exclude, ", ")))
	}
	if len(backedUp.Include) > 0 {
		warnings = append(warnings, fmt.Sprintf("Only %s were backed up; all other paths leave the live tree and stay only in %s.", strings.Join(backedUp.Include, ", "), o.Into))
	}
	return warnings, nil
}

func (f Files) check(c checker) {
	c.required("path", f.Path, absolutePath)
	c.each("include", f.Include, checkPattern)
	c.each("exclude", f.Exclude, checkPattern)
}

func checkPattern(pattern string) error {
	if !doublestar.ValidatePattern(pattern) {
		return fmt.Errorf(`%q is not a pattern: a bracket or brace is left open; put \ before one that is part of a name`, pattern)
	}
	return relativePath(pattern)
}

func relativePath(p string) error {
	if path.IsAbs(p) || slices.Contains(strings.Split(p, "/"), "..") || path.Clean(p) == "." {
		return fmt.Errorf("%q must lie below the source's path and be written relative to it, as in cache or logs/app.log", p)
	}
	return plainText(p)
}

// newPath names a sibling of live for the restored data or, in a swap, the old data.
func newPath(live string, o RestoreOptions, now time.Time) string {
	label := ".restored-"
	if o.Swap {
		label = ".before-"
	}
	return path.Clean(live) + label + now.UTC().Format("20060102T150405Z")
}

// reviewPathRestore holds the rules for every engine that restores to a path.
func reviewPathRestore(live string, o RestoreOptions) ([]string, error) {
	if err := absolutePath(o.Into); err != nil {
		return nil, fmt.Errorf("into: %w", err)
	}
	if o.KeepOwners {
		return nil, errors.New("keep_owners is for database servers; files keep their owners whenever the runner may set them")
	}
	if !o.Swap {
		return nil, nil
	}
	if path.Clean(o.Into) == path.Clean(live) {
		return nil, fmt.Errorf("with swap, into names where the old data is kept, so it cannot be %s itself", live)
	}
	return []string{fmt.Sprintf("This replaces the live %s and keeps the old data as %s. Stop the application first and restart it after: a running one goes on using the old data.", live, o.Into)}, nil
}
