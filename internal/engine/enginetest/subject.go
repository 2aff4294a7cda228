package enginetest

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/testenv" //nolint:depguard // only tests link this package
)

// Subject is an engine with its real server, as the conformance suite sees it. A name is a database's or a path.
// The fields after Contents are left out where they do not apply.
type Subject struct {
	// NewName returns a name that has the stem in it and is not taken. It defaults to testenv.UniqueName.
	NewName func(t *testing.T, stem string) string
	// Create makes a source. A database gets one table, "t", with one row whose column x is 'backed up'.
	Create func(t *testing.T, name string)
	// Open returns the engine of a source, with the password in testenv.PasswordVariable.
	Open func(name string, env engine.Env) (engine.Engine, error)
	// Exists reports whether a name is taken.
	Exists func(t *testing.T, name string) bool
	// Contents lists the definitions and a hash of each table's rows, without the name and what Write changes.
	Contents func(t *testing.T, name string) string

	// Enrich adds views, triggers, routines, sequences, binary data, four-byte characters and odd identifiers.
	Enrich func(t *testing.T, name string)
	// Write adds, in one transaction, a row to each of two tables that Enrich made. They should be dumped first and last.
	Write func(name string) error
	// Written counts the rows of those two.
	Written func(t *testing.T, name string) (first, last int)

	// Tools are the paths of the client programs, the one that dumps first. The suite puts them in Env.ToolDirs.
	Tools []string
	// WrongPassword is part of the server's answer to one.
	WrongPassword string
	// OpenWithoutGrant is Open for a user who may not read everything, and MissingGrant is part of its error.
	OpenWithoutGrant func(t *testing.T, name string, env engine.Env) (engine.Engine, error)
	MissingGrant     string
}

// StandIn puts a script in the place of a program. The script finds the real one in $real, and runs in dir.
func (h *Host) StandIn(program, script string) (dir string) {
	h.t.Helper()
	dir = h.t.TempDir()
	script = "#!/bin/sh\nreal='" + program + "'\ncd '" + dir + "'\ncase \" $* \" in *' --version '*) exec \"$real\" \"$@\";; esac\n" + script
	testenv.Must(h.t, os.WriteFile(filepath.Join(dir, filepath.Base(program)), []byte(script), 0o700))
	h.Env.ToolDirs = append([]string{dir}, h.Env.ToolDirs...)
	return dir
}

// trial is one source of a Subject, on a host of its own.
type trial struct {
	Subject
	*Host
	t    *testing.T
	name string
}

func (s Subject) newTrial(t *testing.T, stem string) trial {
	t.Helper()
	if s.NewName == nil {
		s.NewName = func(_ *testing.T, stem string) string { return testenv.UniqueName(stem) }
	}
	r := trial{s, NewHost(t), t, s.NewName(t, stem)}
	for _, tool := range s.Tools {
		r.Env.ToolDirs = append(r.Env.ToolDirs, filepath.Dir(tool))
	}
	s.Create(t, r.name)
	return r
}

func (r trial) open(name string) engine.Engine {
	r.t.Helper()
	r.Env.Errand = engine.UnrecordedErrand(rand.Text())
	source, err := r.Open(name, r.Env)
	testenv.Must(r.t, err)
	return source
}

func (r trial) source() engine.Engine { return r.open(r.name) }

// wantFailedBackup also holds that the password is in neither the error nor a note.
func (r trial) wantFailedBackup(source engine.Engine, parts ...string) {
	r.t.Helper()
	_, err := r.TryBackUp(r.t.Context(), source)
	WantError(r.t, err, parts...)
	r.wantNoPassword(err.Error())
}

func (r trial) wantNoPassword(text string) {
	r.t.Helper()
	if text += r.Notes; strings.Contains(text, strings.Fields(testenv.Password)[0]) {
		r.t.Errorf("the password is in: %s", text)
	}
}

// NewPath is the NewName of an engine whose names are paths.
func NewPath(t *testing.T, stem string) string {
	return filepath.Join(t.TempDir(), testenv.UniqueName(stem))
}

// PathExists is the Exists of an engine whose names are paths.
func PathExists(_ *testing.T, path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
