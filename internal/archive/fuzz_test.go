package archive

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"strings"
	"testing"
)

func FuzzIndexLinesComeBackAsWritten(f *testing.F) {
	f.Add("data/a b\n%", "../\xff", "member 0 0 644 1 2 data/x\nblock 0 1 2 ab\n")
	f.Add("data/", "", "member 9999999999999999999999 %\nblock\n")
	f.Fuzz(func(t *testing.T, name, link, junk string) {
		_ = scanIndex(strings.NewReader(junk), func(memberInfo) error { return nil }, func(blockInfo) {}) // it must only not panic
		var got memberInfo
		must(t, scanIndex(bytes.NewReader(memberLine(7, &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: link})), func(m memberInfo) error { got = m; return nil }, nil))
		if got.name != name || got.link != link || got.tarOffset != 7 {
			t.Errorf("got %+v", got)
		}
	})
}

func FuzzBlocksAreReadOrRefusedWithinTheirLimit(f *testing.F) {
	a := build(f, f.TempDir(), adding(dir(Root), file("a", []byte("text")), link(HardLink, "b", "a")))
	plain := a.plain(f)
	f.Add(plain)
	f.Add(plain[:len(plain)/2])
	f.Fuzz(func(t *testing.T, blocks []byte) {
		n, _ := io.Copy(io.Discard, &blockReader{src: bytes.NewReader(blocks)})
		if limit := int64(bytes.Count(blocks, []byte(blockMagic))) * blockSize; n > limit {
			t.Errorf("%d bytes came out of blocks that may hold %d", n, limit)
		}
		r, err := openBlocks(bytes.NewReader(blocks))
		for err == nil {
			_, err = r.Next()
		}
	})
}

func FuzzAnAcceptedSidecarNamesItsOwnPlace(f *testing.F) {
	seed, err := someSidecar().Encode()
	must(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		if s, err := ParseSidecar(data); err == nil {
			if stem, ok := StemOfSidecar(s.Stem().Sidecar()); !ok || stem.Object() != s.Key || !fs.ValidPath(s.Key) {
				t.Errorf("accepted the key %q", s.Key)
			}
		}
	})
}
