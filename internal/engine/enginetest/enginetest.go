// Package enginetest takes an engine through a backup and a restore, as a runner would.
package enginetest

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/keys" //nolint:depguard // only tests link this package
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
	"github.com/agecask/terraform-provider-agecask/internal/testenv" //nolint:depguard // only tests link this package
)

// Host is a runner's host, which remembers what its jobs reported.
type Host struct {
	Env     engine.Env
	Notes   string
	Touched bool

	t          testing.TB
	recipient  keys.Recipient
	identities keys.Identities
}

// NewHost returns a host with its own scratch directory and identity.
func NewHost(t testing.TB) *Host {
	t.Helper()
	h := &Host{t: t}
	h.Env = engine.Env{Scratch: staging.Dir(t.TempDir()), Note: func(format string, args ...any) { h.Notes += fmt.Sprintf(format, args...) + "\n" }}
	h.Env.OpenBucket, h.Env.Errand = blob.Open, engine.UnrecordedErrand(rand.Text())
	file, recipient, err := keys.NewIdentity(false)
	testenv.Must(t, err)
	h.recipient, err = keys.ParseRecipient(recipient)
	testenv.Must(t, err)
	h.identities, err = keys.ParseIdentities(file)
	testenv.Must(t, err)
	return h
}

// Backup is an artifact in memory.
type Backup struct {
	Object  []byte
	Sidecar archive.Sidecar
}

// TryBackUp dumps a source.
func (h *Host) TryBackUp(ctx context.Context, source engine.Engine) (Backup, error) {
	dump, err := source.Prepare(ctx)
	if err != nil {
		return Backup{}, err
	}
	if server, delegates := source.(engine.Delegator); delegates {
		defer h.Env.EndErrand(ctx, server)
		if err := server.Order(ctx, nil); err != nil {
			return Backup{}, err
		}
		delivery, err := server.Await(ctx, nil)
		if dump.Write = delivery.Write; err != nil {
			return Backup{}, err
		}
	}
	return h.Pack(ctx, dump)
}

// BackUp dumps a source, and fails the test if it cannot.
func (h *Host) BackUp(source engine.Engine) Backup {
	h.t.Helper()
	backup, err := h.TryBackUp(h.t.Context(), source)
	testenv.Must(h.t, err)
	return backup
}

// Pack writes a dump, which need not come from an engine.
func (h *Host) Pack(ctx context.Context, dump engine.Dump) (Backup, error) {
	origin := archive.Origin{CreatedAt: time.Now(), Versions: dump.Versions}
	options := archive.Options{
		Manifest: archive.Manifest{Origin: origin, Settings: dump.Settings}, Recipients: []keys.Recipient{h.recipient}, Level: 1, Scratch: h.t.TempDir(),
	}
	var object bytes.Buffer
	contents, err := archive.Write(&object, options, func(w *archive.Writer) error { return dump.Write(ctx, w) })
	return Backup{object.Bytes(), archive.Sidecar{Origin: origin, Contents: contents}}, err
}

// Restore checks the target, loads the backup and clears the scratch directory.
func (h *Host) Restore(target engine.Engine, b Backup, o spec.RestoreOptions) error {
	h.t.Helper()
	if err := target.CheckTarget(h.t.Context(), o, b.Sidecar); err != nil {
		return err
	}
	return h.Load(target, b, o)
}

// Load is Restore without the check, as when the target changes after it.
func (h *Host) Load(target engine.Engine, b Backup, o spec.RestoreOptions) error {
	h.t.Helper()
	h.Touched = false
	err := target.Load(h.t.Context(), engine.Load{
		Options:    o,
		Open:       func() (*archive.Reader, error) { return archive.Open(bytes.NewReader(b.Object), h.identities) },
		SetTouched: func(touched bool) error { h.Touched = touched; return nil },
	})
	testenv.Must(h.t, h.Env.Scratch.Remove())
	testenv.Must(h.t, os.Mkdir(string(h.Env.Scratch), 0o700))
	return err
}

// WantNote fails the test unless one note has all the parts.
func (h *Host) WantNote(parts ...string) {
	h.t.Helper()
	for note := range strings.Lines(h.Notes) {
		if containsAll(note, parts) {
			return
		}
	}
	h.t.Errorf("no note has %q:\n%s", parts, h.Notes)
}

// WantError fails the test unless there is an error with all the parts.
func WantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	if err == nil || !containsAll(err.Error(), parts) {
		t.Fatalf("got %v, want an error with %q", err, parts)
	}
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// Equal fails the test unless got is want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got: %v\nwant: %v", what, got, want)
	}
}

// Shell runs a script in dir, and returns what it printed.
func Shell(t testing.TB, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = dir
	return output(t, cmd)
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	printed, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
	return strings.TrimSpace(string(printed))
}
