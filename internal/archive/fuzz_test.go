package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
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

// A faulty writer could sign an index that is well-formed and wrong.
func FuzzAWrongIndexYieldsWholeMembersOrAnError(f *testing.F) {
	contents := bytes.Repeat([]byte("text"), blockSize/2)
	a := build(f, f.TempDir(), adding(dir(Root), file("a", contents), dir("d"), link(HardLink, "d/b", "a"), file("d/c", nil)))
	open := func(t failer) *Remote {
		remote, err := OpenRemote(a.ranges, a.Contents, a.identities, a.Scratch)
		must(t, err)
		return remote
	}
	genuine := open(f)
	defer genuine.Close()
	text, err := genuine.index.open()
	must(f, err)
	seed, err := io.ReadAll(text)
	must(f, err)
	f.Add(seed, "d")
	f.Add(seed, "a")
	f.Add([]byte("member 0 0 644 1 2 data/a\nblock 0 1 9 x\nblock 1 1 -9 x\nblock 2 1 1 x\nblock 3 1 -1 x\nblock 4 -9 5 x\n"), "a")
	f.Fuzz(func(t *testing.T, index []byte, chosen string) {
		remote := open(t)
		defer remote.Close()
		remote.index.discard()
		wrong, err := newSpill(a.Scratch)
		must(t, err)
		_, err = wrong.Write(index)
		must(t, err)
		remote.index = wrong
		items, err := fetchFrom(remote, chosen)
		if err != nil {
			return
		}
		for _, got := range items {
			if size := len(got.content); size > 0 && size != len(contents) {
				t.Errorf("%s came with %d bytes", got.Name, size)
			}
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

// Both inputs are members, one a line, with a colon between name and contents.
func FuzzTreesAndDumpsAreWholeOrRefused(f *testing.F) {
	const one, two = "dump/000000000001:ab\n", "dump/000000000002:\n"
	f.Add(one+two, one+two+"planted:x", uint(9999))
	f.Add(one+two, one, uint(1024))
	f.Add(two+one, one+two, uint(513))
	f.Add("a:x\nb c:yy\n", "a|2 b c:x\n:yy", uint(0))
	f.Fuzz(func(t *testing.T, written, found string, cut uint) {
		wantTreeHeld(t, sizesOf(written, "|"), sizesOf(found, "\n"), found)
		wantDumpWhole(t, written, cut)
	})
}

// sizesOf puts bar for each | in a name. Only what others add to a tree can have a line break there.
func sizesOf(members, bar string) map[string]int64 {
	sizes := map[string]int64{}
	for line := range strings.Lines(members) {
		name, content, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":")
		sizes[strings.ReplaceAll(name, "|", bar)] = int64(len(content))
	}
	return sizes
}

func wantTreeHeld(t *testing.T, signed, found map[string]int64, forged string) {
	tree, listing := DescribeTree(signed)
	repaired := maps.Clone(found)
	maps.Copy(repaired, signed)
	must(t, tree.Check(repaired, func() ([]byte, error) { return listing, nil }))
	if !maps.Equal(found, repaired) {
		_, fitting := DescribeTree(found)
		for _, stored := range [][]byte{listing, fitting, []byte(forged)} {
			wantDamaged(t, tree.Check(found, func() ([]byte, error) { return stored, nil }))
		}
	}
}

func wantDumpWhole(t *testing.T, members string, cut uint) {
	var stream, want bytes.Buffer
	w, inOrder, piece := tar.NewWriter(&stream), true, int64(0)
	for line := range strings.Lines(members) {
		name, content, _ := strings.Cut(line, ":")
		if strings.HasSuffix(dataDir+name, "/") || w.WriteHeader(&tar.Header{Name: dataDir + name, Size: int64(len(content))}) != nil {
			return
		}
		_, err := io.WriteString(io.MultiWriter(w, &want), content)
		must(t, err)
		piece++
		inOrder = inOrder && name == dumpPieceName(piece)
	}
	must(t, errors.Join(w.WriteHeader(&tar.Header{Name: indexName}), w.Flush()))
	for _, size := range []int{stream.Len(), int(cut % uint(stream.Len()))} {
		got, err := io.ReadAll((&Reader{tar: tar.NewReader(bytes.NewReader(stream.Bytes()[:size]))}).Dump())
		if whole := inOrder && size == stream.Len(); whole != (err == nil) || whole && !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%d of %d bytes gave %q, %v", size, stream.Len(), got, err)
		}
	}
}
