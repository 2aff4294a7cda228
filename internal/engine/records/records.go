// Package records is the engine of a store source. It moves files between engine.Records and an archive.
package records

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// maxFileSize is well above that of any record.
const maxFileSize = 32 << 20

type source struct {
	env engine.Env
	// byRunner restores only where nothing is: an empty directory may be anyone's.
	byRunner bool
}

// New returns the engine of a declared store source.
func New(env engine.Env) engine.Engine { return source{env, true} }

// ByAddress returns the engine that restores to the address which a person has named.
func ByAddress(env engine.Env) engine.Engine { return source{env, false} }

func (s source) Fingerprint(context.Context) (string, error) {
	return "installation " + s.env.Records.Installation(), nil
}

func (s source) Prepare(context.Context) (engine.Dump, error) {
	return engine.Dump{
		Covers:    []string{"every workspace's declarations with their history, catalogue, runs, receipts and tokens' hashes", "the audit trail"},
		LeavesOut: []string{"waiting requests and running work", "the backups themselves", "Terraform's state"},
		ByHand: []string{
			"# data is a directory store. Unlike a restore, this pauses no schedule and ends no token.",
			"mv -nT data NEW_PATH",
		},
		Estimate: func() int64 { return 0 },
		Write: func(ctx context.Context, w *archive.Writer) error {
			now := time.Now()
			return s.env.Records.Export(ctx, func(name string, data []byte) error {
				return w.Add(archive.Member{Name: name, Type: archive.Regular, Mode: 0o660, ModTime: now, Size: int64(len(data))}, bytes.NewReader(data))
			})
		},
	}, nil
}

func (s source) CheckTarget(ctx context.Context, o spec.RestoreOptions, _ archive.Sidecar) error {
	if !s.byRunner {
		return s.env.Records.CheckNew(ctx, o.Into)
	}
	if _, err := (spec.Store{}).ReviewRestore(o, nil); err != nil {
		return err
	}
	if err := s.env.CheckNotOwn(o.Into); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Dir(o.Into)); err != nil {
		return err
	}
	return engine.RefuseExisting(o.Into)
}

func (s source) Load(ctx context.Context, job engine.Load) error {
	if err := s.CheckTarget(ctx, job.Options, archive.Sidecar{}); err != nil {
		return err
	}
	r, err := job.Open()
	if err != nil {
		return err
	}
	if err := job.SetTouched(true); err != nil {
		return err
	}
	if s.byRunner {
		if err := os.Mkdir(job.Options.Into, 0o700); err != nil {
			return err
		}
	}
	return s.env.Records.Import(ctx, job.Options.Into, func() (string, []byte, error) {
		m, err := r.Next()
		if err != nil {
			return "", nil, err
		}
		if m.Type != archive.Regular || m.Size > maxFileSize {
			return "", nil, fmt.Errorf("the archive's %q is not a record", m.Name)
		}
		data, err := io.ReadAll(r)
		return m.Name, data, err
	})
}
