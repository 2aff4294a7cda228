// Package restore runs one restore: it stages an artifact, checks it, and only then loads it.
package restore

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
)

// Stored is an artifact whose proof is settled, and the means to read it.
type Stored struct {
	Sidecar archive.Sidecar
	// Copies are tried in order.
	Copies     []*replica.Replica
	Identities keys.Identities
	Env        engine.Env
	// OnProgress hears how far the work is.
	OnProgress func(queue.Progress)
	// OnRead, if set, hears of each copy that failed or was hashed whole.
	OnRead func(*replica.Replica, error)
}

// Job is one restore.
type Job struct {
	Stored
	Target     engine.Engine
	Options    spec.RestoreOptions
	SetTouched func(bool) error
}

// Run restores. Nothing of the target is touched before the bytes are known to be the signed ones.
func (j Job) Run(ctx context.Context) error {
	if err := j.checkIdentity(); err != nil {
		return err
	}
	load := engine.Load{Options: j.Options, SetTouched: j.SetTouched}
	if _, isTree := j.Target.(engine.Tree); isTree && len(j.Options.Only) > 0 {
		return j.runPart(ctx, load)
	}
	if err := j.Target.CheckTarget(ctx, j.Options, j.Sidecar); err != nil {
		return err
	}
	staged, from, err := j.stage(ctx)
	if err != nil {
		return err
	}
	defer staged.Close()
	if err := archive.Authenticate(meteredFile{staged, j.meter(ctx, "checking")}, j.Sidecar.Size, j.Identities); err != nil {
		return err
	}
	if j.Sidecar.Direct() {
		load.Direct = &engine.Direct{Folder: from.Tree(), Location: from.Location}
	}
	load.Open = func() (*archive.Reader, error) { return archive.Open(j.reader(ctx, staged, "loading"), j.Identities) }
	return j.Target.Load(ctx, load)
}

// runPart fetches only the blocks that hold the chosen members.
func (j Job) runPart(ctx context.Context, load engine.Load) error {
	var selection *archive.Selection
	err := j.withRemote(ctx, func(remote *archive.Remote) error {
		choice, err := remote.Choose(j.Options.Only)
		if err != nil {
			return final{err}
		}
		part := j.Sidecar
		part.DataSize = choice.DataSize
		if err := errors.Join(j.Target.CheckTarget(ctx, j.Options, part), j.checkStagingRoom(min(choice.DataSize, part.Size))); err != nil {
			return final{err}
		}
		j.OnProgress(queue.Progress{Phase: "downloading"})
		selection, err = remote.Fetch(choice)
		return err
	})
	if err != nil {
		return err
	}
	defer selection.Close()
	j.OnProgress(queue.Progress{Phase: "loading"})
	load.Open = selection.Open
	return j.Target.Load(ctx, load)
}

func (s Stored) checkIdentity() error {
	if !s.Identities.Open(s.Sidecar.Recipients) {
		return archive.ErrWrongIdentity
	}
	return nil
}

func (s Stored) checkStagingRoom(size int64) error {
	if err := staging.CheckRoom(string(s.Env.Scratch), size); err != nil {
		return fmt.Errorf("%w; set staging_dir in the host configuration, or TMPDIR", err)
	}
	return nil
}

// final is a failure that another copy would not mend.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// stagingFile fails finally, so that a full disk is not blamed on a copy.
type stagingFile struct{ file *os.File }

func (f stagingFile) Write(p []byte) (int, error) {
	n, err := f.file.Write(p)
	if err != nil {
		err = final{fmt.Errorf("staging the backup: %w", err)}
	}
	return n, err
}

// firstGood tries each copy until one serves.
func (s Stored) firstGood(ctx context.Context, use func(*replica.Replica) error) error {
	var failures []error
	for _, r := range s.Copies {
		err := use(r)
		if _, isFinal := errors.AsType[final](err); err == nil || isFinal || ctx.Err() != nil {
			for _, failure := range failures {
				s.Env.Note("another copy was used, as %v", failure)
			}
			return err
		}
		s.report(r, err)
		failures = append(failures, fmt.Errorf("the copy in %s failed: %w", r.Location, err))
	}
	if len(failures) == 0 {
		return errors.New("the artifact has no copy that can be read")
	}
	return errors.Join(failures...)
}

func (s Stored) report(r *replica.Replica, err error) {
	if s.OnRead != nil {
		s.OnRead(r, err)
	}
}

// stage downloads the ciphertext, so that what is loaded is what was checked.
func (s Stored) stage(ctx context.Context) (staged *os.File, from *replica.Replica, err error) {
	if err := s.checkStagingRoom(s.Sidecar.Size); err != nil {
		return nil, nil, err
	}
	path := s.Env.Scratch.NewPath()
	err = s.firstGood(ctx, func(r *replica.Replica) error {
		from = r
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return final{err}
		}
		if err = errors.Join(r.Read(ctx, s.Sidecar.Contents, io.MultiWriter(stagingFile{f}, s.meter(ctx, "downloading"))), f.Close()); err == nil {
			s.report(r, nil)
		}
		return err
	})
	if err == nil {
		staged, err = os.Open(path)
	}
	return staged, from, err
}

func (s Stored) reader(ctx context.Context, staged *os.File, phase string) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(meteredFile{staged, s.meter(ctx, phase)}, 0, s.Sidecar.Size), 256<<10)
}
