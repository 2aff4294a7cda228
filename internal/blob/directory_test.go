package blob

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func newDirectory(t *testing.T) (Bucket, string) {
	dir := filepath.Join(t.TempDir(), "backups")
	b := open(t, spec.Destination{Directory: &spec.Directory{Path: dir}})
	must(t, b.(Mountable).Establish("ws"))
	return b, dir
}

func TestMissingVolumeIsAnErrorAndIsNotRecreated(t *testing.T) {
	for _, gone := range []string{"ws", "."} {
		b, dir := newDirectory(t)
		must(t, os.RemoveAll(filepath.Join(dir, gone)))
		for call, err := range everyCall(t, b) {
			wantError(t, err, "is its volume mounted?")
			if errors.Is(err, ErrNotFound) {
				t.Errorf("%s takes a missing volume for a missing object", call)
			}
		}
		if _, err := os.Stat(filepath.Join(dir, gone)); err == nil {
			t.Errorf("%s was made again", gone)
		}
	}
	wantError(t, directory{filepath.Join(t.TempDir(), "mnt", "backups")}.establish("ws"), "mount its volume")
}

func TestPlantedFilesAreHarmless(t *testing.T) {
	link := func(to string) func(name, outside string) error {
		return func(name, outside string) error { return os.Symlink(filepath.Join(outside, to), name) }
	}
	fifo := func(name, _ string) error { return syscall.Mkfifo(name, 0o600) }
	for name, c := range map[string]struct {
		at    string
		plant func(name, outside string) error
	}{
		"link as the object":    {key, link("object")},
		"link as the upload":    {key + partialSuffix, link("object")},
		"link as the directory": {"ws/nightly", link(".")},
		"FIFO as the object":    {key, fifo},
		"FIFO as the upload":    {key + partialSuffix, fifo},
		"FIFO as the directory": {"ws/nightly", fifo},
	} {
		t.Run(name, func(t *testing.T) {
			b, dir := newDirectory(t)
			outside, planted := t.TempDir(), filepath.Join(dir, c.at)
			must(t, os.WriteFile(filepath.Join(outside, "object"), []byte("private"), 0o600))
			must(t, os.MkdirAll(filepath.Dir(planted), 0o700))
			must(t, c.plant(planted, outside))

			if got, err := ReadSmall(t.Context(), b, Ref{Key: key}, 100); err == nil {
				t.Errorf("read %q", got)
			}
			wantKeys(t, b, "ws/")
			everyCall(t, b)
			entries, _ := os.ReadDir(outside)
			if got, _ := os.ReadFile(filepath.Join(outside, "object")); string(got) != "private" || len(entries) != 1 {
				t.Errorf("outside there are now %v, and the file holds %q", entries, got)
			}
		})
	}
}

func TestForeignNamesDoNotBreakAListing(t *testing.T) {
	b, dir := newDirectory(t)
	put(t, b, key, "x")
	must(t, os.WriteFile(filepath.Join(dir, "lost+found"), nil, 0o600))
	if err := os.Mkdir(filepath.Join(dir, "ws", "caf\xe9"), 0o700); !errors.Is(err, syscall.EILSEQ) { // macOS has no such names
		must(t, err)
	}
	wantKeys(t, b, "", "lost+found", key)
}
