// Package command backs up and restores with programs that the host configuration
// names. What a declaration says reaches them only in their environment.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/pod"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type source struct {
	host.Command
	database string
	password secret.Value
	pod      engine.Pod
	env      engine.Env
}

// remover is a source whose command can take back a restore.
type remover struct{ source }

// New returns the engine of a command source.
func New(settings spec.Command, env engine.Env) (engine.Engine, error) {
	command, err := env.Commands.Named(settings.Name)
	if err != nil {
		return nil, err
	}
	if command.Directory && settings.Kubernetes != nil {
		return nil, fmt.Errorf("the command %q gives a directory, and one in a pod must give a stream; have it write a tar", command.Name)
	}
	password, err := secret.Resolve(settings.Password)
	if err != nil {
		return nil, fmt.Errorf("the password: %w", err)
	}
	s := source{command, settings.Database, password, pod.Open(settings.Kubernetes), env}
	if command.Remove != nil {
		return remover{s}, nil
	}
	return s, nil
}

// ParseTarget reads COMMAND/NEW_NAME.
func ParseTarget(text string) (spec.Command, string, error) {
	name, into, ok := strings.Cut(text, "/")
	if !ok || spec.CheckName(name) != nil {
		return spec.Command{}, "", errors.New("a command's backup is restored into COMMAND/NEW_NAME, where COMMAND is a block of the file given as --config")
	}
	return spec.Command{Name: name}, into, nil
}

func (s source) command(ctx context.Context, program host.Program, variables ...string) (*engine.Command, error) {
	cmd := &engine.Command{Context: ctx, Pod: s.pod, Path: program[0], Args: program[1:], Secret: s.password}
	cmd.Env = append([]string{"AGECASK_DATABASE=" + s.database}, variables...)
	if password := s.password.Reveal(); password != "" {
		cmd.Env = append(cmd.Env, cmp.Or(s.PasswordEnv, "AGECASK_PASSWORD")+"="+password)
	}
	if s.pod != nil {
		return cmd, nil
	}
	cmd.Env = slices.Concat(os.Environ(), cmd.Env, []string{"PATH=" + strings.Join(s.env.ToolPath(), ":")})
	if filepath.IsAbs(cmd.Path) {
		_, err := exec.LookPath(cmd.Path)
		return cmd, err
	}
	if found := s.env.FindTools(cmd.Path); len(found) > 0 {
		cmd.Path = found[0]
		return cmd, nil
	}
	return nil, fmt.Errorf("the command %q needs %s, which is in neither tool_dirs nor PATH", s.Name, cmd.Path)
}

// Fingerprint has the restore program in it, as that says which server is written.
func (s source) Fingerprint(ctx context.Context) (string, error) {
	return engine.WithPod(ctx, s.pod, fmt.Sprintf("command %s %.12s", s.Name, string(digest.Of(strings.Join(s.Restore, "\x00")))))
}

func (s source) form() string {
	if s.Directory {
		return "directory"
	}
	return "stream"
}

func (s source) Prepare(ctx context.Context) (engine.Dump, error) {
	if _, err := s.command(ctx, s.Dump); err != nil {
		return engine.Dump{}, err
	}
	dump := engine.Dump{
		Covers:    append([]string{fmt.Sprintf("the %s that the command %q gives", s.form(), s.Name)}, s.Covers...),
		LeavesOut: s.LeavesOut,
		Settings:  map[string]string{"form": s.form(), "database": s.database},
		ByHand:    []string{"find data/dump -type f | sort | xargs cat > dump"},
		Estimate:  func() int64 { return 0 },
		Write:     s.writeStream,
	}
	if len(dump.LeavesOut) == 0 {
		dump.LeavesOut = []string{"whatever that command leaves out"}
	}
	if s.Directory {
		dump.ByHand, dump.Write = []string{"mv -nT data dump"}, s.writeDirectory
	}
	return dump, nil
}

func (s source) CheckTarget(ctx context.Context, o spec.RestoreOptions, backup archive.Sidecar) error {
	if _, err := s.command(ctx, s.Restore); err != nil {
		return err
	}
	if s.Directory {
		if err := s.env.CheckPlaintextRoom(backup); err != nil {
			return err
		}
	}
	return s.refuseTaken(ctx, o.Into)
}

func (s source) refuseTaken(ctx context.Context, name string) error {
	taken, err := s.has(ctx, name)
	if taken {
		return fmt.Errorf("%q %w", name, engine.ErrExists)
	}
	return err
}

func (s source) has(ctx context.Context, name string) (bool, error) {
	if s.List == nil {
		return false, nil
	}
	cmd, err := s.command(ctx, s.List)
	if err != nil {
		return false, err
	}
	names, err := cmd.Output()
	if err != nil {
		return false, fmt.Errorf("listing the names that are taken: %w", err)
	}
	return slices.Contains(strings.FieldsFunc(string(names), func(r rune) bool { return r == '\n' || r == '\r' }), name), nil
}

func (s source) Load(ctx context.Context, job engine.Load) error {
	r, err := job.Open()
	if err != nil {
		return err
	}
	if form := r.Manifest.Settings["form"]; form != s.form() {
		return fmt.Errorf("the backup is a %s, and the command %q restores a %s", form, s.Name, s.form())
	}
	variables := []string{"AGECASK_INTO=" + job.Options.Into, "AGECASK_DATABASE=" + r.Manifest.Settings["database"]}
	var stream io.Reader
	if s.Directory {
		dir, err := s.unpack(ctx, job)
		if err != nil {
			return err
		}
		variables = append(variables, "AGECASK_DIRECTORY="+dir)
	} else {
		stream = r.Dump()
	}
	cmd, err := s.command(ctx, s.Restore, variables...)
	if err != nil {
		return err
	}
	if err := s.refuseTaken(ctx, job.Options.Into); err != nil {
		return err
	}
	if err := job.SetTouched(true); err != nil {
		return err
	}
	cmd.Stdin = stream
	if err := cmd.Run(); err != nil {
		return err
	}
	if stream != nil {
		left, err := io.CopyN(io.Discard, stream, 1)
		if left > 0 || cmd.LeftInput() {
			return errors.New("the restore program reported success before it had read the whole dump")
		}
		if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return err
		}
	}
	if there, err := s.has(ctx, job.Options.Into); s.List != nil && !there {
		return cmp.Or(err, fmt.Errorf("the restore program reported success, but list does not show %q", job.Options.Into))
	}
	return nil
}

func (r remover) Remove(ctx context.Context, name string) error {
	if name == r.database {
		return fmt.Errorf("%q is the source itself, and is never removed", name)
	}
	cmd, err := r.command(ctx, r.Command.Remove, "AGECASK_INTO="+name)
	if err != nil {
		return err
	}
	return cmd.Run()
}
