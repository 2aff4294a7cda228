package archive

import (
	"archive/tar"
	"bytes"
	"strings"
	"testing"
)

func TestOverlongIndexLineIsRefused(t *testing.T) {
	scan := func(size int) error {
		return scanIndex(bytes.NewReader(memberLine(0, &tar.Header{Typeflag: tar.TypeReg, Name: strings.Repeat("a", size)})), func(memberInfo) error { return nil }, nil)
	}
	must(t, scan(4<<20-100))
	if err := scan(4 << 20); err == nil || !strings.Contains(err.Error(), "limit of 4 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestOverlongManifestIsRefused(t *testing.T) {
	open := func(size int) error {
		a := newArtifact(t, t.TempDir())
		a.Manifest.Location = strings.Repeat("a", size)
		var object bytes.Buffer
		_, err := Write(&object, a.Options, adding())
		must(t, err)
		_, err = Open(&object, a.identities)
		return err
	}
	must(t, open(1<<20-4096))
	if err := open(1 << 20); err == nil || !strings.Contains(err.Error(), "at most 1 MiB") {
		t.Errorf("got %v", err)
	}
}
