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
