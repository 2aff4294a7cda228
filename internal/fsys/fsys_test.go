package fsys_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func twoFiles(t *testing.T) (a, b string) {
	t.Helper()
	a, b = filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	testenv.Must(t, errors.Join(fsys.CreateFile(a, []byte("a"), 0o600), fsys.CreateFile(b, []byte("b"), 0o600)))
	return a, b
}

func wantContent(t *testing.T, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(name); string(got) != want {
		t.Errorf("%s holds %q, want %q: %v", name, got, want, err)
	}
}

func TestTakenNameIsNeverReplaced(t *testing.T) {
	a, b := twoFiles(t)
	dangling := b + ".link"
	testenv.Must(t, os.Symlink("nowhere", dangling))
	for _, taken := range []string{b, dangling} {
		for _, err := range []error{fsys.CreateFile(taken, []byte("new"), 0o600), fsys.RenameNew(a, taken)} {
			if !errors.Is(err, fs.ErrExist) {
				t.Errorf("%s: got %v", taken, err)
			}
		}
	}
	wantContent(t, a, "a")
	wantContent(t, b, "b")
}

func TestExchangeSwapsTwoNames(t *testing.T) {
	a, b := twoFiles(t)
	testenv.Must(t, fsys.Exchange(a, b))
	wantContent(t, a, "b")
	wantContent(t, b, "a")
}
