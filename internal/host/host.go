// Package host reads the host configuration: what is the host's to decide, and no declaration's.
package host

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclparse"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Config is the file given as --config.
type Config struct {
	// StagingDir holds SQLite snapshots and restores' ciphertext. Empty is the system's temporary directory.
	StagingDir string `hcl:"staging_dir,optional"`
	// ToolDirs are searched for database clients before PATH.
	ToolDirs             []string      `hcl:"tool_dirs,optional"`
	Concurrency          int           `hcl:"concurrency,optional"`
	ConcurrencyPerServer int           `hcl:"concurrency_per_server,optional"`
	ShutdownGrace        spec.Duration `hcl:"shutdown_grace,optional"`
	RestoreTimeout       spec.Duration `hcl:"restore_timeout,optional"`
	// BlockedRanges are public addresses that workspaces with a Grant must not reach either.
	BlockedRanges []string `hcl:"blocked_ranges,optional"`
	Grants        []Grant  `hcl:"workspace,block"`
	Hooks         []Hook   `hcl:"hook,block"`
	Commands      Commands `hcl:"command,block"`
}

// Grace is how long running work may go on after a signal to stop.
func (c Config) Grace() time.Duration { return c.ShutdownGrace.Or(0) }

// Load reads a file. Without one it returns the defaults.
func Load(name string) (Config, error) {
	c := Config{Concurrency: 4, ConcurrencyPerServer: 2, ShutdownGrace: "20s", RestoreTimeout: "3d"}
	if name == "" {
		return c, nil
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return c, fmt.Errorf("reading the host configuration: %w", err)
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // or a script in a heredoc would keep them
	file, diagnostics := hclparse.NewParser().ParseHCL(text, name)
	if !diagnostics.HasErrors() {
		diagnostics = gohcl.DecodeBody(file.Body, nil, &c)
	}
	if diagnostics.HasErrors() {
		return c, diagnostics
	}
	if err := errors.Join(c.check(), c.checkGrants(), c.checkPrograms()); err != nil {
		return c, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func (c Config) check() error {
	if c.Concurrency < 1 || c.ConcurrencyPerServer < 1 {
		return errors.New("concurrency and concurrency_per_server must be at least 1")
	}
	if _, err := c.ShutdownGrace.Parse(); err != nil {
		return fmt.Errorf("shutdown_grace: %w", err)
	}
	if limit, err := c.RestoreTimeout.Parse(); limit == 0 {
		return errors.Join(errors.New("restore_timeout must be a second or more"), err)
	}
	if c.StagingDir != "" && !filepath.IsAbs(c.StagingDir) {
		return fmt.Errorf("staging_dir: %q is not an absolute path", c.StagingDir)
	}
	for _, dir := range c.ToolDirs {
		if !filepath.IsAbs(dir) {
			return fmt.Errorf("tool_dirs: %q is not an absolute path", dir)
		}
	}
	return nil
}
