package files_test

import (
	"os"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/engine/files"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func TestConformance(t *testing.T) {
	enginetest.Conform(t, enginetest.Subject{
		NewName: enginetest.NewPath,
		Create: func(t *testing.T, path string) {
			must(t, os.Mkdir(path, 0o750))
			shell(t, path, "echo backed up > t")
		},
		Open: func(path string, env engine.Env) (engine.Engine, error) {
			return files.New(spec.Files{Path: path}, env), nil
		},
		Exists:   enginetest.PathExists,
		Contents: describe,
		Enrich: func(t *testing.T, path string) {
			shell(t, path, `mkdir 'q3 😀'; printf '\0\377' > 'q3 😀/-binary'; ln -s t link; ln t hard`)
		},
	})
}
