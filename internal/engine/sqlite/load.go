package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/sqlitefile"
)

func owner(info fs.FileInfo) (uid, gid int) {
	st := info.Sys().(*syscall.Stat_t)
	return int(st.Uid), int(st.Gid)
}

// refuseTaken also refuses a stale log, which SQLite would apply to the restored database.
func refuseTaken(path string) error {
	names := []string{path}
	for _, suffix := range sqlitefile.CompanionSuffixes {
		names = append(names, path+suffix)
	}
	return engine.RefuseExisting(names...)
}

func (d database) CheckTarget(_ context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	if err := refuseTaken(filepath.Clean(o.Into)); err != nil {
		return err
	}
	return d.env.CheckPathTarget(d.path, o, backup.DataSize)
}

func (d database) Load(ctx context.Context, job engine.Load) error {
	into := filepath.Clean(job.Options.Into)
	// A directory keeps the data private until it has its mode, and holds SQLite's own logs.
	dir, err := d.env.BuildBeside(into)
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	built := filepath.Join(dir, memberName)
	if err := d.build(ctx, job, built); err != nil {
		return err
	}
	if err := refuseTaken(into); err != nil {
		return err
	}
	if job.Options.Swap {
		return d.swap(job, built, into)
	}
	return job.Publish(built, into)
}

func (d database) build(ctx context.Context, job engine.Load, path string) error {
	r, err := job.Open()
	if err != nil {
		return err
	}
	m, err := r.Next()
	if err != nil || m.Name != memberName {
		return errors.Join(fmt.Errorf("the archive holds no data/%s", memberName), err)
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{f}, r, make([]byte, 256<<10))
	if err = errors.Join(err, f.Close()); err == nil && len(job.Options.Only) > 0 {
		err = keepOnly(ctx, path, job.Options.Only)
	}
	if err != nil {
		return err
	}
	return d.finish(path, m)
}

// finish gives the database its owner and mode, and makes it durable.
func (d database) finish(path string, m archive.Member) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = f.Chown(m.UID, m.GID); errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EINVAL) {
		d.env.Note("the database belonged to %d:%d, which this user may not set", m.UID, m.GID)
		err = nil
	}
	return errors.Join(err, f.Chmod(fs.FileMode(m.Mode).Perm()), fsys.SyncAndClose(f))
}

// swap moves the old database and its log aside before the new one takes the
// name, so that at no moment does a log lie beside a database that is not its own.
func (d database) swap(job engine.Load, built, kept string) error {
	live, err := engine.Resolve(d.path)
	if err != nil {
		return err
	}
	if err := errors.Join(os.MkdirAll(filepath.Dir(live), 0o755), job.SetTouched(true)); err != nil {
		return err
	}
	var moved []string
	for _, suffix := range append([]string{""}, sqlitefile.CompanionSuffixes...) {
		if err = fsys.RenameNew(live+suffix, kept+suffix); err == nil {
			moved = append(moved, suffix)
		} else if !errors.Is(err, fs.ErrNotExist) {
			break
		}
		err = nil
	}
	if err == nil {
		err = fsys.RenameNew(built, live)
	}
	if err != nil {
		for _, suffix := range slices.Backward(moved) {
			if undoErr := fsys.RenameNew(kept+suffix, live+suffix); undoErr != nil {
				return fmt.Errorf("%w; the old database is split between %s and %s: %w", err, live, kept, undoErr)
			}
		}
		return errors.Join(err, job.SetTouched(false))
	}
	if len(moved) > 0 {
		d.env.Note("the old database is kept as %s; restart the application", kept)
	}
	return nil
}
