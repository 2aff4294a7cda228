package tfstate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store/pgstore"
)

var errMissing = errors.New("it does not exist")

// backend is where one state is kept. It only reads, and takes no lock.
type backend interface {
	// stamp returns a value that differs after each write, or errLocked.
	stamp(ctx context.Context) (string, error)
	// read returns up to a byte more than maxStateSize.
	read(ctx context.Context) ([]byte, error)
}

// openBackend sends no request. It also returns the address in the form by which the state is known.
func openBackend(ctx context.Context, address string) (backend, string, error) {
	switch scheme, _, isURL := strings.Cut(address, "://"); {
	case scheme == "s3":
		b, err := openObject(ctx, address)
		return b, address, err
	case scheme == "postgres" || scheme == "postgresql":
		b, err := openRow(ctx, address)
		return b, address, err
	case isURL || address == "":
		return nil, "", errors.New("a state is a file, s3://BUCKET/KEY, or postgres://USER@HOST/DATABASE")
	}
	name, err := filepath.Abs(address)
	return file(name), name, err
}

// file is the local backend, which rewrites its state in place under a POSIX lock.
type file string

func (f file) stamp(context.Context) (string, error) {
	opened, err := os.OpenFile(string(f), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if errors.Is(err, os.ErrNotExist) {
		return "", errMissing
	}
	if err != nil {
		return "", err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return "", cmp.Or(err, errors.New("it is not a file"))
	}
	// The .lock.info file beside it is no guide, since it outlasts a crash.
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(opened.Fd(), unix.F_GETLK, &lock); err != nil {
		return "", fmt.Errorf("asking for its lock: %w", err)
	}
	if lock.Type != unix.F_UNLCK {
		return "", errLocked
	}
	return fmt.Sprint(info.ModTime().UnixNano(), info.Size()), nil
}

func (f file) read(context.Context) ([]byte, error) {
	opened, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	return io.ReadAll(io.LimitReader(opened, maxStateSize+1))
}

// object is the s3 backend, whose lock is an object beside the state.
type object struct {
	objects blob.Tagged
	name    string
}

func openObject(ctx context.Context, address string) (backend, error) {
	settings, err := spec.ParseS3URL(address)
	if err != nil {
		return nil, err
	}
	var o object
	if settings.Prefix, o.name = path.Split(settings.Prefix); o.name == "" {
		return nil, errors.New("the address of a state in S3 ends with its key: s3://BUCKET/KEY")
	}
	o.objects, err = blob.OpenTagged(ctx, settings)
	return o, err
}

func (o object) stamp(ctx context.Context) (string, error) {
	listed, _, err := o.objects.Level(ctx, o.name)
	tag, outcome := "", errMissing
	for _, found := range listed {
		switch found.Key {
		case o.name + ".tflock":
			return "", errLocked
		case o.name:
			tag, outcome = found.Tag, nil
		}
	}
	return tag, cmp.Or(err, outcome)
}

func (o object) read(ctx context.Context) ([]byte, error) {
	data, _, err := o.objects.Read(ctx, o.name, maxStateSize+1)
	return data, err
}

// row is the pg backend, whose lock is an advisory one on the row's id.
type row struct {
	pool             *pgxpool.Pool
	table, workspace string
}

func openRow(ctx context.Context, address string) (backend, error) {
	a, err := pgstore.ParseAddress(address)
	if err != nil {
		return nil, err
	}
	if a.HasPassword {
		return nil, fmt.Errorf("%w; use PGPASSWORD or a password file", spec.ErrPasswordInURL)
	}
	options := a.Config.ConnConfig.RuntimeParams
	r := row{table: pgx.Identifier{cmp.Or(a.Schema, "terraform_remote_state"), cmp.Or(options["table"], "states")}.Sanitize(), workspace: cmp.Or(options["workspace"], "default")}
	delete(options, "table")
	delete(options, "workspace")
	r.pool, err = pgxpool.NewWithConfig(ctx, a.Config)
	return r, err
}

func (r row) stamp(ctx context.Context) (stamp string, err error) {
	var locked bool
	err = r.pool.QueryRow(ctx, `
		SELECT xmin::text, EXISTS (
			SELECT FROM pg_locks
			WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = states.id
				AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
		FROM `+r.table+` states WHERE name = $1`, r.workspace).Scan(&stamp, &locked)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", errMissing
	}
	if locked {
		return "", errLocked
	}
	return stamp, err
}

func (r row) read(ctx context.Context) (data []byte, err error) {
	err = r.pool.QueryRow(ctx, `SELECT left(data, $2) FROM `+r.table+` WHERE name = $1`, r.workspace, maxStateSize+1).Scan(&data)
	return data, err
}
