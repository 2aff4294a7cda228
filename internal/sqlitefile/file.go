// Package sqlitefile copies a SQLite database that others may be writing,
// without creating or changing any file beside it.
package sqlitefile

import (
	"database/sql"
	"errors"
	"io"
	"net/url"
	"os"
	"sync"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

// The files that SQLite keeps beside a database.
const (
	walSuffix     = "-wal"
	shmSuffix     = "-shm"
	journalSuffix = "-journal"
)

// CompanionSuffixes end the names of the files that belong to a database.
var CompanionSuffixes = []string{walSuffix, shmSuffix, journalSuffix}

// HeaderSize is how much of a file IsDatabase needs.
const HeaderSize = 20

// ErrNotADatabase means that SQLite cannot make sense of a file.
var ErrNotADatabase = errors.New("not a sound SQLite database")

// IsDatabase reports whether a file starts as a SQLite database does.
func IsDatabase(header []byte) bool {
	const magic = "SQLite format 3\x00"
	return len(header) >= HeaderSize && string(header[:len(magic)]) == magic
}

type inode struct{ device, number uint64 }

// inUse holds a mutex for each database. Closing any descriptor of a file drops
// all of this process's POSIX locks on it, SQLite's too, so two jobs that meet
// the same database must take turns.
var inUse sync.Map

// File is an open database file. Only one File of a database exists at a time.
type File struct {
	file *os.File
	turn *sync.Mutex
}

// Adopt takes over an open database file, whose Name must be its real path. It
// waits until no other job has the same database open.
func Adopt(file *os.File) (*File, error) {
	var st syscall.Stat_t
	if err := syscall.Fstat(int(file.Fd()), &st); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	entry, _ := inUse.LoadOrStore(inode{uint64(st.Dev), st.Ino}, new(sync.Mutex)) //nolint:unconvert // Dev is narrower on macOS
	turn := entry.(*sync.Mutex)
	turn.Lock()
	return &File{file, turn}, nil
}

// Close closes the file and ends its turn.
func (f *File) Close() error {
	defer f.turn.Unlock()
	return f.file.Close()
}

// Header returns the start of the file, which is empty for a new database.
func (f *File) Header() ([]byte, error) {
	return io.ReadAll(io.NewSectionReader(f.file, 0, HeaderSize))
}

// pinLog takes the lock that every reader of a database in WAL mode holds. While
// it is held the last writer to close leaves its log, so a writer that came and
// went is seen, and the log cannot vanish just before SQLite would create it anew.
// It fails only if a writer holds the file: where the kernel has no such lock, SQLite's must do.
func (f *File) pinLog() bool {
	err := f.lockAsReader(syscall.F_RDLCK)
	return !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EACCES)
}

func (f *File) unpinLog() { _ = f.lockAsReader(syscall.F_UNLCK) } // Close ends it too

func (f *File) lockAsReader(how int16) error {
	const sharedFirst, sharedSize = 1<<30 + 2, 510 // fixed by SQLite's file format
	return syscall.FcntlFlock(f.file.Fd(), fsys.SetDescriptorLock, &syscall.Flock_t{Type: how, Start: sharedFirst, Len: sharedSize})
}

func uri(path, parameters string) string {
	return (&url.URL{Scheme: "file", Path: path, RawQuery: parameters}).String()
}

// With runs use on a connection to the database at an absolute path.
func With(path, parameters string, use func(*sql.DB) error) error {
	db, err := sql.Open("sqlite", uri(path, parameters))
	if err != nil {
		return err
	}
	db.SetMaxOpenConns(1)
	return errors.Join(use(db), db.Close())
}

func resultCode(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return sqlite3.SQLITE_OK
}
