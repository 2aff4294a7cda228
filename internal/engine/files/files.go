// Package files backs up and restores a directory tree. It works through
// directory descriptors and never follows a link, so neither a tree that
// changes nor a hostile archive can lead it outside.
package files

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type tree struct {
	spec.Files
	env engine.Env
}

// New returns the engine of a files source.
func New(settings spec.Files, env engine.Env) engine.Tree { return tree{settings, env} }

func (tree) ChoosesMembers() {}

func (t tree) Fingerprint(context.Context) (string, error) { return engine.PathFingerprint(t.Path) }

func (t tree) Prepare(context.Context) (engine.Dump, error) {
	info, err := os.Stat(t.Path)
	if err != nil {
		return engine.Dump{}, err
	}
	if !info.IsDir() {
		return engine.Dump{}, fmt.Errorf("%s is not a directory; to back up one file, give its directory as path and its name in include", t.Path)
	}
	dump := engine.Dump{
		Covers:    []string{"files, directories, links, FIFOs and devices, with modes, numeric owners, modification times and extended attributes", "each SQLite database as a consistent snapshot"},
		LeavesOut: []string{"sockets", "agecask's own keys, staging and destinations", "consistency between files: each is read at its own moment"},
		ByHand:    []string{"mv -nT data NEW_PATH"},
		Estimate:  t.estimate,
		Write:     t.write,
	}
	if len(t.Include)+len(t.Exclude) > 0 {
		dump.LeavesOut = append(dump.LeavesOut, "what the source's include and exclude rule out")
	}
	return dump, nil
}

// estimate ignores errors, which the walk that reads the files reports.
func (t tree) estimate() int64 {
	const headerAllowance = 256
	var size int64
	filter := newFilter(t.Files)
	_ = fs.WalkDir(os.DirFS(t.Path), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil //nolint:nilerr // see above
		}
		if name != "." && filter.excludes(name) {
			if entry.IsDir() {
				return fs.SkipDir
			}
		} else if info, err := entry.Info(); err == nil {
			size += min(info.Size(), allocated(info)) + headerAllowance
		}
		return nil
	})
	return size
}

func (t tree) CheckTarget(_ context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	if err := engine.RefuseExisting(filepath.Clean(o.Into)); err != nil {
		return err
	}
	return t.env.CheckPathTarget(t.Path, o, backup.DataSize)
}

func (t tree) Load(ctx context.Context, job engine.Load) error {
	into := filepath.Clean(job.Options.Into)
	built, err := t.env.BuildBeside(into)
	if err != nil {
		return err
	}
	r, err := job.Open()
	if err != nil {
		return err
	}
	if err := extract(ctx, r, built, t.env); err != nil {
		return err
	}
	// Also in a swap: the old tree must never have the name that is cleaned up after a crash.
	if err := job.Publish(built, into); err != nil || !job.Options.Swap {
		return err
	}
	if err := t.swap(into); err != nil {
		return fmt.Errorf("the backup was restored to %s, but not swapped in: %w", into, err)
	}
	return nil
}

func (t tree) swap(restored string) error {
	live, err := engine.Resolve(t.Path)
	if err != nil {
		return err
	}
	exists, err := fsys.Exists(live)
	if err != nil {
		return err
	}
	if !exists {
		if err := os.MkdirAll(filepath.Dir(live), 0o755); err != nil {
			return err
		}
		return fsys.RenameNew(restored, live)
	}
	if err := fsys.Exchange(restored, live); err != nil {
		return err
	}
	t.env.Note("the old tree is kept as %s; restart the application", restored)
	return nil
}
