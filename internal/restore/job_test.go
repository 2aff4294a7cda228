package restore

import (
	"context"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/files"
	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestARestoreWithoutRoomIsRefusedBeforeTheDownload(t *testing.T) {
	file, _, err := keys.NewIdentity(false)
	testenv.Must(t, err)
	identities, err := keys.ParseIdentities(file)
	testenv.Must(t, err)
	dir := t.TempDir()
	free, err := fsys.FreeBytes(dir)
	testenv.Must(t, err)
	env := engine.Env{Scratch: staging.Dir(dir)}
	for want, contents := range map[string]archive.Contents{
		"plus a reserve of 512 MiB; set staging_dir": {Size: 2 * free},
		"plus a reserve of 512 MiB":                  {Size: 1, DataSize: 2 * free},
	} {
		job := Job{
			Sidecar: archive.Sidecar{Contents: contents, Recipients: identities.Recipients()}, Identities: identities, Env: env,
			Target:  files.New(spec.Files{Path: dir}, env),
			Options: spec.RestoreOptions{Into: dir + "/restored"},
		}
		if err := job.Run(context.Background()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStagingThatFillsIsNotBlamedOnTheCopies(t *testing.T) {
	const room = 1 << 20
	var was syscall.Rlimit
	testenv.Must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &was))
	testenv.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: room, Max: was.Max}))
	defer func() { testenv.Must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &was)) }()
	downloads := 0
	stored := &replica.Replica{Relay: func(_ context.Context, _, length int64) io.ReadCloser {
		downloads++
		return io.NopCloser(strings.NewReader(strings.Repeat("x", int(length))))
	}}
	s := Stored{
		Sidecar: archive.Sidecar{Contents: archive.Contents{Size: 2 * room}}, Copies: []*replica.Replica{stored, stored},
		Env: engine.Env{Scratch: staging.Dir(t.TempDir())}, OnProgress: func(queue.Progress) {},
	}
	if _, _, err := s.stage(t.Context()); err == nil || !strings.HasPrefix(err.Error(), "staging the backup: ") || downloads != 1 {
		t.Errorf("got %v after %d downloads", err, downloads)
	}
}
