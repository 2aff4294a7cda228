package engine_test

import (
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestResolveFollowsLinksAsFarAsTheyGo(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	enginetest.Shell(t, dir, `mkdir -p a/b; ln -s a/b link; ln -s ../gone a/b/up; ln -s "$PWD/link/up" absolute; ln -s loop loop; ln -s gone/../sly sly`)
	for name, want := range map[string]string{"link": "a/b", "link/new/file": "a/b/new/file", "link/up": "a/gone", "absolute/x": "a/gone/x"} {
		got, err := engine.Resolve(filepath.Join(dir, name))
		testenv.Must(t, err)
		enginetest.Equal(t, name, got, filepath.Join(dir, want))
	}
	for _, name := range []string{"loop", "sly"} {
		_, err := engine.Resolve(filepath.Join(dir, name))
		enginetest.WantError(t, err, "too many")
	}
}
