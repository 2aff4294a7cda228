package postgres

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestAConfinedWorkspaceCannotUseTheHostsPasswordFile(t *testing.T) {
	f := newFixture(t, 18, oneRow)
	declared := f.Password
	for _, variable := range []string{"PGPASSFILE", "HOME"} {
		t.Run(variable, func(t *testing.T) {
			home := t.TempDir()
			file := filepath.Join(home, ".pgpass")
			must(t, os.WriteFile(file, []byte("*:*:*:*:"+strings.NewReplacer(`\`, `\\`, ":", `\:`).Replace(testenv.Password)+"\n"), 0o600))
			t.Setenv(variable, map[string]string{"PGPASSFILE": file, "HOME": home}[variable])
			// The engine connects by itself, and through the server's tools.
			logIn := func() []error {
				s := f.source(t).(server)
				_, own := s.Fingerprint(t.Context())
				return []error{own, s.command(t.Context(), filepath.Join(f.pg.Bin, "psql"), "--no-password", "--command=SELECT 1", databaseArgument(f.Database)).Run()}
			}
			f.Password, f.Env.Confined = nil, false
			must(t, errors.Join(logIn()...))
			f.Env.Confined = true
			for _, err := range logIn() {
				if err == nil || !strings.Contains(err.Error(), "password") {
					t.Fatalf("got %v, want a refused login", err)
				}
			}
			f.Password = declared
			must(t, errors.Join(logIn()...))
		})
	}
}
