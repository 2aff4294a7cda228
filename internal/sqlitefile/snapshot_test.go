package sqlitefile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func adopt(t *testing.T, path string) *File {
	t.Helper()
	file, err := os.Open(path)
	testenv.Must(t, err)
	f, err := Adopt(file)
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, f.Close()) })
	return f
}

// A web application opens the database for each request, so a copy seldom has it to itself.
func TestWritersThatComeAndGoDoNotStarveASnapshot(t *testing.T) {
	live, out := filepath.Join(t.TempDir(), "app.db"), filepath.Join(t.TempDir(), "out.db")
	enginetest.SQLite(t, live, "PRAGMA journal_mode = wal; CREATE TABLE t (x)")
	f, attempts := adopt(t, live), 0
	testenv.Must(t, f.snapshot(t.Context(), out, func(v view) error {
		if attempts++; attempts > 2 {
			return errors.New("the second attempt should have used SQLite's locks")
		}
		err := f.copyPages(t.Context(), v, out)
		enginetest.SQLite(t, live, "INSERT INTO t VALUES (1)")
		return err
	}))
	enginetest.Equal(t, "rows in the snapshot", enginetest.SQLite(t, out, "SELECT count(*) FROM t"), "1")
	enginetest.Equal(t, "rows", enginetest.SQLite(t, live, "SELECT count(*) FROM t"), "2")
	enginetest.Equal(t, "files once the lock is released", enginetest.Shell(t, filepath.Dir(live), "ls"), "app.db")
}

func TestLockedDatabaseIsWaitedForUntilCancelled(t *testing.T) {
	live, out := filepath.Join(t.TempDir(), "app.db"), filepath.Join(t.TempDir(), "out.db")
	enginetest.OpenSQLite(t, live, "CREATE TABLE t (x); BEGIN EXCLUSIVE")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f, attempts := adopt(t, live), 0
	err := f.snapshot(ctx, out, func(v view) error {
		if attempts++; attempts == 2 {
			cancel()
		}
		return f.copyPages(ctx, v, out)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after %d attempts", err, attempts)
	}
}
