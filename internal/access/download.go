package access

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/token"
	"github.com/agecask/terraform-provider-agecask/internal/upkeep"
)

// MaxDownloads is the most that one workspace may have under way in one daemon.
const MaxDownloads = 4

// ErrBusy refuses one more.
var ErrBusy = fmt.Errorf("this workspace has %d downloads under way already", MaxDownloads)

// Download is the ciphertext of a proven backup, from a copy that has the right size.
type Download struct {
	catalog.Artifact
	// Offset and Length are the part to send, which starts as the whole.
	Offset, Length int64
	session        *Session
	process        *runner.Process
	from           *replica.Replica
}

// Download picks a copy, records the download, and calls send, which may then call Stream.
func (s *Session) Download(ctx context.Context, id string, send func(Download) error) (err error) {
	if err := s.Token.Allow(token.Download); err != nil {
		return err
	}
	artifacts, err := catalog.Open(ctx, s.Workspace)
	if err != nil {
		return err
	}
	d := Download{session: s, process: s.gate.Processes.Of(s.Workspace.Name)}
	if d.Artifact, err = artifacts.Get(ctx, id); err != nil {
		return err
	}
	if d.Proof.Standing != catalog.Proven {
		return fmt.Errorf("artifact %s is not proven: %s", id, d.Proof.Reason)
	}
	if d.Length = d.Facts.Size; d.process == nil {
		return fmt.Errorf("this daemon does not serve workspace %q, so it opens none of its destinations", s.Workspace.Name)
	}
	if !s.gate.countDownload(s.Workspace.Name, 1) {
		return ErrBusy
	}
	defer s.gate.countDownload(s.Workspace.Name, -1)
	if err := d.choose(ctx, artifacts); err != nil {
		return err
	}
	if err := s.recordFirst(ctx, audit.Event{Type: audit.BackupDownloaded, Artifact: id, Schedule: d.Facts.Schedule, Destination: d.from.Destination}); err != nil {
		return err
	}
	return send(d)
}

func (g *Gate) countDownload(workspace string, change int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.downloads[workspace]+change > MaxDownloads {
		return false
	}
	g.downloads[workspace] += change
	return true
}

func (d *Download) choose(ctx context.Context, artifacts *catalog.Catalog) error {
	copies, failures := restore.Copies(ctx, artifacts, d.Artifact, d.process.OpenBucket)
	for _, d.from = range copies {
		err := fmt.Errorf("the copy is %s", d.from.Status)
		if d.from.Status == catalog.Good {
			if err = d.from.CheckSize(ctx, d.Facts.Contents); err == nil {
				return nil
			}
			d.report(ctx, err)
		}
		failures = errors.Join(failures, fmt.Errorf("destination %q: %w", d.from.Destination, err))
	}
	return errors.Join(fmt.Errorf("no good copy of %s can be read from this daemon's host", d.ID), failures)
}

// report has the next download take another copy. Only the runner that wrote
// one calls it missing: on another host, the same path may be another place.
func (d Download) report(ctx context.Context, readErr error) {
	if status, _ := replica.Verdict(readErr); status == catalog.Missing && d.Facts.Runner != d.process.Name() {
		return
	}
	if err := upkeep.Report(context.WithoutCancel(ctx), d.process, d.from, readErr); err != nil {
		d.process.Log.Warn("the verdict on a copy could not be recorded", "artifact", d.ID, "error", err)
	}
}

// Stream writes the whole only if it has the signed hash. Otherwise it ends short, so whoever
// was told the size cannot take it for the backup. A part is for its reader to check against the index.
func (d Download) Stream(ctx context.Context, dst io.Writer) error {
	ctx, stop := queue.WatchRevocation(ctx, d.session.Workspace, d.session.Token.Actor())
	defer stop()
	held := &allButLast{ctx: ctx, dst: dst}
	if err := d.read(ctx, held); err != nil {
		d.report(ctx, err)
		return err
	}
	_, err := dst.Write(held.last)
	return err
}

func (d Download) read(ctx context.Context, dst io.Writer) error {
	if d.Length == d.Facts.Size {
		return d.from.Read(ctx, d.Facts.Contents, dst)
	}
	part := d.from.Range(ctx, d.Offset, d.Length)
	defer part.Close()
	_, err := io.Copy(dst, part)
	return err
}

// Narrow chooses a part.
func (d *Download) Narrow(offset, length int64) error {
	if offset < 0 || length < 1 || length > d.Facts.Size-offset {
		return fmt.Errorf("the part must lie within the object's %d bytes", d.Facts.Size)
	}
	d.Offset, d.Length = offset, length
	return nil
}

// allButLast keeps back the last byte that it was given.
type allButLast struct {
	ctx  context.Context
	dst  io.Writer
	last []byte
}

func (w *allButLast) Write(p []byte) (int, error) {
	if err := context.Cause(w.ctx); err != nil || len(p) == 0 {
		return 0, err
	}
	for _, part := range [][]byte{w.last, p[:len(p)-1]} {
		if _, err := w.dst.Write(part); err != nil {
			return 0, err
		}
	}
	w.last = append(w.last[:0], p[len(p)-1])
	return len(p), nil
}
