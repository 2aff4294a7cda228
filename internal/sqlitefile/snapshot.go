package sqlitefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const (
	// lockPatience is how long a writer may keep a snapshot from starting.
	lockPatience = 30 * time.Second
	// Read-only shared memory keeps even the -shm file unchanged.
	liveParameters = "mode=ro&readonly_shm=1&_pragma=busy_timeout(250)"
)

var errChanged = errors.New("it kept changing while it was copied")

// view is one way to open a database.
type view struct {
	path, parameters string
	// whole is set when the main file alone holds the database.
	whole bool
}

// Vacuum writes a compact, consistent copy to out with VACUUM INTO.
func (f *File) Vacuum(ctx context.Context, out string) error {
	return f.snapshot(ctx, out, func(v view) error {
		err := With(v.path, v.parameters, func(db *sql.DB) error {
			_, err := db.ExecContext(ctx, "VACUUM INTO ?", out)
			return err
		})
		if resultCode(err) == sqlite3.SQLITE_ERROR {
			// VACUUM rebuilds indexes, which it cannot do without the application's own collations and functions.
			return errors.Join(removeIfThere(out), f.copyPages(ctx, v, out))
		}
		if wal, headerErr := f.inWALMode(); err != nil || headerErr != nil || !wal {
			return errors.Join(err, headerErr)
		}
		return With(out, "_pragma=synchronous(off)", func(db *sql.DB) error {
			_, err := db.ExecContext(ctx, "PRAGMA journal_mode = WAL") // which VACUUM INTO forgets
			return err
		})
	})
}

// Copy writes a consistent copy to out, page for page. A database that is not
// in use is copied byte for byte.
func (f *File) Copy(ctx context.Context, out string) error {
	return f.snapshot(ctx, out, func(v view) error { return f.copyPages(ctx, v, out) })
}

func (f *File) copyPages(ctx context.Context, v view, out string) error {
	return With(v.path, v.parameters, func(db *sql.DB) error {
		conn, err := db.Conn(ctx)
		if err != nil {
			return err
		}
		defer conn.Close()
		// The read transaction lasts until the connection closes, and fixes what is copied.
		if _, err := conn.ExecContext(ctx, "BEGIN; PRAGMA schema_version"); err != nil {
			return err
		}
		if v.whole {
			return copyBytes(f.file, out)
		}
		return conn.Raw(func(driver any) error { return backUp(ctx, driver, out) })
	})
}

func backUp(ctx context.Context, driver any, out string) error {
	source, ok := driver.(interface {
		NewBackup(string) (*sqlite.Backup, error)
	})
	if !ok {
		return errors.New("the SQLite driver has no backup call")
	}
	backup, err := source.NewBackup(uri(out, "_pragma=synchronous(off)"))
	if err != nil {
		return err
	}
	for more := true; more && err == nil; err = errors.Join(err, context.Cause(ctx)) {
		more, err = backup.Step(4096)
	}
	return errors.Join(err, backup.Finish())
}

func copyBytes(from io.ReaderAt, to string) error {
	f, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, io.NewSectionReader(from, 0, 1<<62), make([]byte, 256<<10))
	return errors.Join(err, f.Close())
}

func removeIfThere(name string) error {
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (f *File) inWALMode() (bool, error) {
	header, err := f.Header()
	return IsDatabase(header) && header[18] == 2, err
}

func (f *File) snapshot(ctx context.Context, out string, export func(view) error) error {
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(10 * time.Millisecond) {
		err := f.attempt(out, export)
		code := resultCode(err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case code == sqlite3.SQLITE_NOTADB || code == sqlite3.SQLITE_CORRUPT:
			return fmt.Errorf("%s is %w: %w", f.file.Name(), ErrNotADatabase, err)
		case code != sqlite3.SQLITE_BUSY && !errors.Is(err, errChanged) || time.Now().After(deadline):
			return fmt.Errorf("no consistent snapshot of the SQLite database %s: %w", f.file.Name(), err)
		}
	}
}

// attempt uses SQLite's locks where that creates no file. Where it would, no
// one has the database open, and it is enough to see that it stayed so.
func (f *File) attempt(out string, export func(view) error) error {
	path := f.file.Name()
	wal, err := f.inWALMode()
	if err != nil {
		return err
	}
	pinned := wal && f.pinLog()
	if pinned {
		defer f.unpinLog()
	}
	before, err := f.state()
	if err = errors.Join(err, removeIfThere(out)); err != nil {
		return err
	}
	hasLog := before[walSuffix] != nil
	if !wal && !hasLog || hasLog && before[shmSuffix] != nil && (pinned || !wal) {
		err := export(view{path, liveParameters, !hasLog})
		// These two mean that a crash left something to recover, which a reader may not do.
		if code := resultCode(err); code != sqlite3.SQLITE_READONLY && code != sqlite3.SQLITE_CANTOPEN {
			return err
		}
	}
	if err := removeIfThere(out); err != nil {
		return err
	}
	if !hasLog && before[journalSuffix] == nil {
		err := export(view{path, "immutable=1", true})
		if !f.unchanged(before) {
			return errChanged
		}
		if resultCode(err) != sqlite3.SQLITE_CANTOPEN { // as for a path over SQLite's 512 bytes
			return err
		}
	}
	return f.recoverAside(before, out+"-recovery", export)
}

// recoverAside copies the database with its log, and lets SQLite recover the copy.
func (f *File) recoverAside(before fileStates, aside string, export func(view) error) (err error) {
	defer func() {
		for _, suffix := range append([]string{""}, CompanionSuffixes...) {
			err = errors.Join(err, removeIfThere(aside+suffix))
		}
	}()
	err = copyBytes(f.file, aside)
	for _, suffix := range []string{walSuffix, journalSuffix} {
		if before[suffix] != nil && err == nil {
			var log *os.File
			if log, err = os.Open(f.file.Name() + suffix); err == nil {
				err = errors.Join(copyBytes(log, aside+suffix), log.Close())
			}
		}
	}
	if !f.unchanged(before) {
		return errChanged
	}
	if err != nil {
		return err
	}
	return export(view{aside, "mode=rw", false})
}

// fileStates maps a suffix to the file that has it. The database has none.
type fileStates map[string]fs.FileInfo

func (f *File) state() (fileStates, error) {
	states := fileStates{}
	for _, suffix := range append([]string{""}, CompanionSuffixes...) {
		info, err := os.Stat(f.file.Name() + suffix)
		if err == nil {
			states[suffix] = info
		} else if suffix == "" || !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENAMETOOLONG) {
			return nil, err
		}
	}
	return states, nil
}

func (f *File) unchanged(before fileStates) bool {
	after, err := f.state()
	for suffix, now := range after {
		was := before[suffix]
		if was == nil || !os.SameFile(was, now) || was.Size() != now.Size() || !was.ModTime().Equal(now.ModTime()) {
			return false
		}
	}
	return err == nil && len(after) == len(before)
}
