package command

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/files"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

var errNothing = errors.New("the dump program reported success but wrote nothing")

func (s source) writeStream(ctx context.Context, w *archive.Writer) error {
	cmd, err := s.command(ctx, s.Dump)
	if err != nil {
		return err
	}
	var first []byte
	err = cmd.Stream(func(stdout io.Reader) error {
		stream := bufio.NewReaderSize(stdout, 16)
		first, _ = stream.Peek(1) // none is judged after the program's own verdict
		return w.AddDump(stream)
	})
	if err == nil && len(first) == 0 {
		return errNothing
	}
	return err
}

// tree is the files engine on a directory in staging, which it would otherwise leave out.
func (s source) tree(dir string) engine.Tree {
	env := s.env
	env.Own = nil
	return files.New(spec.Files{Path: dir}, env)
}

func (s source) writeDirectory(ctx context.Context, w *archive.Writer) error {
	dir := s.env.Scratch.NewPath()
	cmd, err := s.command(ctx, s.Dump, "AGECASK_DIRECTORY="+dir)
	if err := errors.Join(err, os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	if err := cmd.Run(); err != nil {
		return err
	}
	if entries, err := os.ReadDir(dir); len(entries) == 0 {
		return errors.Join(errNothing, err)
	}
	dump, err := s.tree(dir).Prepare(ctx)
	if err != nil {
		return err
	}
	return dump.Write(ctx, w)
}

func (s source) unpack(ctx context.Context, job engine.Load) (string, error) {
	dir := filepath.Join(s.env.Scratch.NewPath(), "dump")                                         // staging keeps its own records of what is built beside it
	job.Options, job.SetTouched = spec.RestoreOptions{Into: dir}, func(bool) error { return nil } // staging is not the target
	return dir, s.tree(dir).Load(ctx, job)
}
