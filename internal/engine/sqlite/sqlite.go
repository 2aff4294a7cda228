// Package sqlite backs up and restores one SQLite database.
package sqlite

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	sqlite3 "modernc.org/sqlite/lib"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

const memberName = "database.sqlite"

type database struct {
	path string
	env  engine.Env
}

// New returns the engine of a sqlite source.
func New(settings spec.SQLite, env engine.Env) engine.Querier { return database{settings.Path, env} }

func (d database) Fingerprint(context.Context) (string, error) { return engine.PathFingerprint(d.path) }

// open follows links, since SQLite keeps its log beside the real file.
func (d database) open() (*sqlitefile.File, os.FileInfo, error) {
	info, err := os.Stat(d.path)
	if err != nil {
		return nil, nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, nil, fmt.Errorf("%s is not a file", d.path)
	}
	path, err := filepath.EvalSymlinks(d.path)
	if err != nil {
		return nil, nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	db, err := sqlitefile.Adopt(file)
	return db, info, err
}

func (d database) Prepare(context.Context) (engine.Dump, error) {
	db, info, err := d.open()
	if err != nil {
		return engine.Dump{}, err
	}
	header, err := db.Header()
	if err = errors.Join(err, db.Close()); err != nil {
		return engine.Dump{}, err
	}
	if len(header) > 0 && !sqlitefile.IsDatabase(header) {
		return engine.Dump{}, fmt.Errorf("%s is not a SQLite database, or is an encrypted one", d.path)
	}
	return engine.Dump{
		Versions:  map[string]string{"sqlite": sqlite3.SQLITE_VERSION},
		Covers:    []string{"the whole database at one moment, with the commits in its write-ahead log"},
		LeavesOut: []string{"attached databases"},
		ByHand:    []string{"sqlite3 data/database.sqlite 'PRAGMA integrity_check'", "mv -n data/database.sqlite NEW_PATH"},
		Estimate:  info.Size,
		Write:     d.write,
	}, nil
}

func (d database) write(ctx context.Context, w *archive.Writer) error {
	db, live, err := d.open()
	if err != nil {
		return err
	}
	path := d.env.Scratch.NewPath()
	if err := errors.Join(db.Vacuum(ctx, path), db.Close()); err != nil {
		return err
	}
	snapshot, err := os.Open(path)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	info, err := snapshot.Stat()
	if err != nil {
		return err
	}
	m := archive.Member{Name: memberName, Type: archive.Regular, Mode: uint32(live.Mode().Perm()), ModTime: time.Now(), Size: info.Size()}
	m.UID, m.GID = owner(live)
	return w.Add(m, snapshot)
}
