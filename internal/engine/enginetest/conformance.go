package enginetest

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv" //nolint:depguard // only tests link this package
)

// Conform runs the suite that every engine passes.
func Conform(t *testing.T, s Subject) {
	probe := s.newTrial(t, "db").source()
	_, isServer := probe.(engine.Server)
	_, isRemover := probe.(engine.Remover)
	_, isQuerier := probe.(engine.Querier)
	for _, c := range []struct {
		name    string
		applies bool
		run     func(trial)
	}{
		{"states what it covers", true, trial.statesItsScope},
		{"missing source fails", true, trial.missingSourceFails},
		{"taken name is refused untouched", true, trial.takenNameIsRefused},
		{"odd names", true, trial.oddNames},
		{"rich source comes back equal", s.Enrich != nil, trial.richSourceComesBack},
		{"missing tool", len(s.Tools) > 0, trial.missingToolFails},
		{"tool that fails halfway", len(s.Tools) > 0, trial.failingToolFails},
		{"password is in no argument", len(s.Tools) > 0, trial.passwordIsInNoArgument},
		{"missing or wrong password", s.WrongPassword != "", trial.badPasswordFails},
		{"missing grant", s.OpenWithoutGrant != nil, trial.missingGrantFails},
		{"lists databases", isServer, trial.listsDatabases},
		{"removes only the restore", isRemover, trial.removes},
		{"counts and queries", isQuerier, trial.queries},
	} {
		if c.applies {
			t.Run(c.name, func(t *testing.T) { c.run(s.newTrial(t, "db")) })
		}
	}
}

func (r trial) restoreAs(stem string, backup Backup) string {
	r.t.Helper()
	into := r.NewName(r.t, stem)
	testenv.Must(r.t, r.Restore(r.source(), backup, spec.RestoreOptions{Into: into}))
	Equal(r.t, "touched", r.Touched, true)
	return into
}

func (r trial) copy() string {
	r.t.Helper()
	return r.restoreAs("copy", r.BackUp(r.source()))
}

func (r trial) statesItsScope() {
	dump, err := r.source().Prepare(r.t.Context())
	testenv.Must(r.t, err)
	if len(dump.Covers) == 0 || len(dump.LeavesOut) == 0 || len(dump.ByHand) == 0 {
		r.t.Errorf("covers %q, leaves out %q, by hand %q", dump.Covers, dump.LeavesOut, dump.ByHand)
	}
	if public := fmt.Sprint(dump.Covers, dump.LeavesOut, dump.Versions); strings.Contains(public, filepath.Base(r.name)) {
		r.t.Errorf("the source's name is in: %s", public)
	}
	r.wantNoPassword(fmt.Sprint(dump.Covers, dump.LeavesOut, dump.Versions, dump.Settings, dump.ByHand))
}

// A source that is gone is still a target, and can get its own name back.
func (r trial) missingSourceFails() {
	gone := r.NewName(r.t, "gone")
	r.wantFailedBackup(r.open(gone), gone)
	Equal(r.t, "created by the failed backup", r.Exists(r.t, gone), false)

	before, err := r.open(gone).Fingerprint(r.t.Context())
	testenv.Must(r.t, err)
	testenv.Must(r.t, r.Restore(r.open(gone), r.BackUp(r.source()), spec.RestoreOptions{Into: gone}))
	after, err := r.open(gone).Fingerprint(r.t.Context())
	testenv.Must(r.t, err)
	Equal(r.t, "fingerprint", after, before)
	Equal(r.t, "contents", r.Contents(r.t, gone), r.Contents(r.t, r.name))
}

func (r trial) takenNameIsRefused() {
	backup, o := r.BackUp(r.source()), spec.RestoreOptions{Into: r.NewName(r.t, "taken")}
	r.Create(r.t, o.Into)
	if r.Enrich != nil { // so that the backup's contents would show
		r.Enrich(r.t, o.Into)
	}
	before := r.Contents(r.t, o.Into)
	for _, err := range []error{r.source().CheckTarget(r.t.Context(), o, backup.Sidecar), r.Load(r.source(), backup, o)} {
		if !errors.Is(err, engine.ErrExists) || r.Touched {
			r.t.Errorf("got %v, touched %v", err, r.Touched)
		}
	}
	Equal(r.t, "contents", r.Contents(r.t, o.Into), before)
}

func (r trial) oddNames() {
	for _, stem := range []string{"q3 report", "-it's \"a\\`b;Ünï", "a=b?c#d%41.e"} {
		odd := r.newTrial(r.t, stem)
		into := odd.restoreAs(stem, odd.BackUp(odd.source()))
		Equal(r.t, into, r.Contents(r.t, into), r.Contents(r.t, odd.name))
	}
}

func (r trial) richSourceComesBack() {
	plain := r.Contents(r.t, r.name)
	r.Enrich(r.t, r.name)
	want := r.Contents(r.t, r.name)
	if want == plain {
		r.t.Fatalf("Contents does not show what Enrich adds: %s", want)
	}
	if r.Write == nil {
		Equal(r.t, "contents", r.Contents(r.t, r.copy()), want)
		return
	}
	commits := r.keepWriting()
	testenv.Eventually(r.t, "the first write", func() bool { return commits.Load() > 0 })
	testenv.Eventually(r.t, "a backup with writes during it", func() bool {
		before := int(commits.Load())
		backup := r.BackUp(r.source())
		after := int(commits.Load())
		into := r.restoreAs("copy", backup)
		Equal(r.t, "contents", r.Contents(r.t, into), want)
		first, last := r.Written(r.t, into)
		if first != last || first < before {
			r.t.Errorf("the copy has %d and %d rows; %d were committed before the backup", first, last, before)
		}
		return r.t.Failed() || after > first
	})
}

func (r trial) keepWriting() *atomic.Int64 {
	var commits atomic.Int64
	ended := make(chan error, 1)
	go func() {
		var err error
		for err == nil && r.t.Context().Err() == nil {
			if err = r.Write(r.name); err == nil {
				commits.Add(1)
			}
		}
		ended <- err
	}()
	r.t.Cleanup(func() { testenv.Must(r.t, <-ended) })
	return &commits
}

func (r trial) missingToolFails() {
	r.t.Setenv("PATH", r.t.TempDir())
	r.Env.ToolDirs = nil
	r.wantFailedBackup(r.source(), filepath.Base(r.Tools[0]))
}

func (r trial) failingToolFails() {
	for script, want := range map[string]string{
		`"$real" "$@" | head -c 100; echo "disk on fire" >&2; exit 1`: "disk on fire",
		`"$real" "$@"; kill -KILL $$`:                                 "killed",
		"cat >&2 <<'.'\nrejected " + testenv.Password + "\n.\nexit 1": "rejected [redacted]",
	} {
		r.StandIn(r.Tools[0], script)
		r.wantFailedBackup(r.source(), want)
	}
}

func (r trial) passwordIsInNoArgument() {
	var dirs []string
	for _, tool := range r.Tools {
		dirs = append(dirs, r.StandIn(tool, `echo "$@" >> arguments; exec "$real" "$@"`))
	}
	r.copy()
	for _, dir := range dirs {
		r.wantNoPassword(Shell(r.t, dir, "cat arguments"))
	}
}

func (r trial) badPasswordFails() {
	r.t.Setenv(testenv.PasswordVariable, testenv.Password+"wrong")
	r.wantFailedBackup(r.source(), r.WrongPassword)

	r.t.Setenv(testenv.PasswordVariable, "")
	source, err := r.Open(r.name, r.Env)
	if err == nil {
		_, err = r.TryBackUp(r.t.Context(), source)
	}
	WantError(r.t, err, testenv.PasswordVariable)
}

func (r trial) missingGrantFails() {
	source, err := r.OpenWithoutGrant(r.t, r.name, r.Env)
	testenv.Must(r.t, err)
	r.wantFailedBackup(source, r.MissingGrant)
}

func (r trial) listsDatabases() {
	odd, gone := r.newTrial(r.t, "q3 report").name, r.NewName(r.t, "gone")
	names, err := r.open(gone).(engine.Server).Databases(r.t.Context())
	testenv.Must(r.t, err)
	if !slices.IsSorted(names) || !slices.Contains(names, r.name) || !slices.Contains(names, odd) || slices.Contains(names, gone) {
		r.t.Errorf("got %q", names)
	}
	for _, system := range []string{"information_schema", "mysql", "performance_schema", "sys", "system", "template0", "template1"} {
		Equal(r.t, system+" is listed", slices.Contains(names, system), false)
	}
}

func (r trial) removes() {
	before := r.Contents(r.t, r.name)
	into := r.restoreAs("q3 copy", r.BackUp(r.source()))
	for range 2 {
		testenv.Must(r.t, r.source().(engine.Remover).Remove(r.t.Context(), into))
		Equal(r.t, "exists", r.Exists(r.t, into), false)
	}
	Equal(r.t, "the source", r.Contents(r.t, r.name), before)
}

func (r trial) queries() {
	ctx, into := r.t.Context(), r.restoreAs("q3 copy", r.BackUp(r.source()))
	querier, before := r.open(r.NewName(r.t, "gone")).(engine.Querier), r.Contents(r.t, into)
	counts, err := querier.CountRows(ctx, into)
	testenv.Must(r.t, err)
	Equal(r.t, "counts", fmt.Sprint(slices.Collect(maps.Values(counts))), "[1]")
	for statement, want := range map[string]string{
		"SELECT x, 2 FROM t": "backed up", "SELECT count(*) FROM t;": "1", "SELECT NULL": "", "SELECT x FROM t WHERE 1 = 0": "",
		"SELECT 'NULL'": "NULL", "SELECT 'a\tb\n😀<&' -- a comment": "a\tb\n😀<&",
	} {
		got, err := querier.Query(ctx, into, statement)
		testenv.Must(r.t, err)
		Equal(r.t, statement, got, want)
	}
	for _, statement := range []string{"SELECT x FROM no_such_table", "INSERT INTO t VALUES ('x')", "DROP TABLE t", "COMMIT; DROP TABLE t"} {
		if _, err := querier.Query(ctx, into, statement); err == nil {
			r.t.Errorf("%s succeeded", statement)
		}
	}
	Equal(r.t, "contents", r.Contents(r.t, into), before)
	if _, err := querier.CountRows(ctx, r.NewName(r.t, "gone")); err == nil {
		r.t.Error("counted the rows of a database that is not there")
	}
}
