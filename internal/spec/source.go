package spec

import (
	"net"
	"path"
	"slices"
	"time"
)

// Source is something to back up, and the runner that does it. Exactly one of
// its blocks is set.
type Source struct {
	Name   string `json:"name"`
	Runner string `json:"runner"`
	// Before and After are hooks in the host configuration.
	Before string `json:"before,omitzero"`
	After  string `json:"after,omitzero"`

	Files      *Files      `json:"files,omitzero"`
	SQLite     *SQLite     `json:"sqlite,omitzero"`
	Postgres   *Postgres   `json:"postgres,omitzero"`
	MySQL      *MySQL      `json:"mysql,omitzero"`
	ClickHouse *ClickHouse `json:"clickhouse,omitzero"`
	Command    *Command    `json:"command,omitzero"`
	Store      *Store      `json:"store,omitzero"`
}

// EngineName is the name of a source's block, and the engine in a sidecar.
type EngineName string

// Settings is the block of one engine: what can be said of a source without
// reaching it, which is all that a plan can do.
type Settings interface {
	Engine() EngineName
	// Location tells apart sources that hold different data.
	Location() string
	// Server names what the source shares with others, or is empty.
	Server() string
	// Needs is what a backup or a restore asks of the host, the new name aside.
	Needs() Needs
	// NewName proposes a name for a restore.
	NewName(o RestoreOptions, now time.Time) string
	// ReviewRestore refuses options that cannot work on this target, and
	// returns what a reviewer should know. origin is what was backed up, or nil.
	ReviewRestore(o RestoreOptions, origin Settings) (warnings []string, err error)
	check(checker)
}

// OnServer is the Settings of one database among several.
type OnServer interface {
	Settings
	DatabaseName() string
}

func (s Source) blocks() []Settings {
	var set []Settings
	if s.Files != nil {
		set = append(set, *s.Files)
	}
	if s.SQLite != nil {
		set = append(set, *s.SQLite)
	}
	if s.Postgres != nil {
		set = append(set, *s.Postgres)
	}
	if s.MySQL != nil {
		set = append(set, *s.MySQL)
	}
	if s.Command != nil {
		set = append(set, *s.Command)
	}
	if s.ClickHouse != nil {
		set = append(set, *s.ClickHouse)
	}
	if s.Store != nil {
		set = append(set, *s.Store)
	}
	return set
}

// Settings returns the block of a validated source.
func (s Source) Settings() Settings { return s.blocks()[0] }

// Place is the location of a validated source. It includes the runner where
// the same words mean other data on another host, as a path or localhost does.
func (s Source) Place() string {
	place := s.qualified(s.Settings().Location())
	if s.IsDirect() { // or backups that are never proven would age out those that are
		place += " (direct)"
	}
	return place
}

// IncludesOtherData reports whether, at one Place, a list of what to include has both lost and gained entries.
func (s Source) IncludesOtherData(earlier Source) bool {
	type choosing interface{ includes() [][]string }
	now, chooses := s.Settings().(choosing)
	then, chose := earlier.Settings().(choosing)
	return chooses && chose && !slices.EqualFunc(now.includes(), then.includes(), func(a, b []string) bool { return holdsAll(a, b) || holdsAll(b, a) })
}

func holdsAll(list, entries []string) bool {
	return !slices.ContainsFunc(entries, func(entry string) bool { return !slices.Contains(list, entry) })
}

// ServerPlace is Place for the source's server.
func (s Source) ServerPlace() string { return s.qualified(s.Settings().Server()) }

func (s Source) qualified(location string) string {
	host, _, _ := net.SplitHostPort(s.Settings().Server())
	if host == "" || host == "localhost" || path.IsAbs(host) || net.ParseIP(host).IsLoopback() {
		return s.Runner + ":" + location
	}
	return location
}

// Needs implements Needy.
func (s Source) Needs() Needs {
	needs := s.Settings().Needs()
	needs.Hooks = present(s.Before, s.After)
	return needs
}

// Kind implements Declaration.
func (Source) Kind() Kind { return KindSource }

// DeclaredName implements Declaration.
func (s Source) DeclaredName() string { return s.Name }

// Validate implements Declaration.
func (s Source) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", s.Name, CheckName)
		c.required("runner", s.Runner, CheckName)
		c.optional("before", s.Before, CheckName)
		c.optional("after", s.After, CheckName)
		if len(s.blocks()) != 1 {
			c.failf("a source needs exactly one block of: files, sqlite, postgres, mysql, clickhouse, command, store")
		}
		for _, block := range s.blocks() {
			block.check(c.at(string(block.Engine())))
		}
	})
}
