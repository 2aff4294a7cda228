package engines_test

import (
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/engines"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestEveryEngineTakesAnUndeclaredTarget(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	for name, c := range map[spec.EngineName]struct{ into, want, wrong string }{
		"files":    {"copy/", filepath.Join(dir, "copy"), "postgres://me@db/copy"},
		"sqlite":   {"copy.db", filepath.Join(dir, "copy.db"), "s3://bucket/copy.db"},
		"mysql":    {"mysql://me@db/copy", "copy", "postgres://me@db/copy"},
		"postgres": {"postgres://me@db/copy", "copy", "copy"},
	} {
		settings, into, err := engines.Undeclared(name, c.into)
		testenv.Must(t, err)
		enginetest.Equal(t, "engine", settings.Engine(), name)
		enginetest.Equal(t, "new name", into, c.want)
		_, err = engines.Open(settings, engine.Env{})
		testenv.Must(t, err)
		_, _, err = engines.Undeclared(name, c.wrong)
		enginetest.WantError(t, err, "is restored into")
	}
	_, _, err := engines.Undeclared("oracle", "copy")
	enginetest.WantError(t, err, `no engine "oracle"`)
}
