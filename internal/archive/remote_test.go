package archive

import (
	"bytes"
	"compress/flate"
	"errors"
	"flag"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func (a *artifact) fetch(paths ...string) ([]item, error) {
	remote, err := OpenRemote(a.ranges, a.Contents, a.identities, a.Scratch)
	if err != nil {
		return nil, err
	}
	defer remote.Close()
	return fetchFrom(remote, paths...)
}

func fetchFrom(remote *Remote, paths ...string) ([]item, error) {
	choice, err := remote.Choose(paths)
	if err != nil {
		return nil, err
	}
	selection, err := remote.Fetch(choice)
	if err != nil {
		return nil, err
	}
	defer selection.Close()
	return readAll(selection.Open())
}

// drawTree returns members in the order of a walk.
func drawTree(t *rapid.T) []item {
	items, parent := []item{dir(Root)}, Root
	var files []string
	for i, kind := range rapid.SliceOfN(rapid.SampledFrom([]string{"dir", "up", "file", "file", "sparse", "link"}), 1, 20).Draw(t, "kinds") {
		name := path.Join(parent, strings.Repeat("n %", i+1)) // each a prefix of the next
		switch {
		case kind == "dir":
			items, parent = append(items, dir(name)), name
		case kind == "up":
			parent = path.Dir(parent)
		case kind == "link" && len(files) > 0:
			items = append(items, link(HardLink, name, rapid.SampledFrom(files).Draw(t, "first")))
		case kind == "sparse":
			items, files = append(items, sparse(name, 20_000, Extent{4096, 4096})), append(files, name)
		default:
			size := rapid.SampledFrom([]int{0, 1, 512, blockSize - 2048, 2 * blockSize}).Draw(t, "size")
			items, files = append(items, file(name, bytes.Repeat([]byte{byte(i)}, size))), append(files, name)
		}
	}
	return items
}

// chosenFrom is what a restore of paths should see: the first chosen name of a file holds its contents.
func chosenFrom(items []item, paths []string) (want []item) {
	within := func(outer, inner string) bool { return outer == Root || strings.HasPrefix(inner+"/", outer+"/") }
	holder := map[string]string{}
	for _, it := range items {
		if !slices.ContainsFunc(paths, func(p string) bool { return within(p, it.Name) || within(it.Name, p) }) {
			continue
		}
		switch name, first := it.Name, it.Link; {
		case it.Type != HardLink:
			holder[name] = name
		case holder[first] != "":
			it.Link = holder[first]
		default:
			it = items[slices.IndexFunc(items, func(other item) bool { return other.Name == first })]
			it.Name, holder[first] = name, name
		}
		want = append(want, it)
	}
	return want
}

func TestAnyChoiceYieldsExactlyItsMembers(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" { // the same cases on every run, unless a seed is given
		must(t, flag.Set("rapid.seed", "1"))
	}
	scratch := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		items := drawTree(t)
		var paths []string
		for _, at := range rapid.SliceOfN(rapid.IntRange(1, len(items)), 1, 4).Draw(t, "chosen, from the end") {
			paths = append(paths, items[len(items)-at].Name)
		}
		got, err := build(t, scratch, adding(items...)).fetch(paths...)
		must(t, err)
		wantItems(t, got, chosenFrom(items, paths))
	})
}

func TestChoosing(t *testing.T) {
	content := noise(blockSize, 1)
	items := []item{dir(Root), file("first", content), dir("d"), link(HardLink, "d/x", "first"), link(HardLink, "d/y", "first"), file("last", []byte("z"))}
	a := build(t, t.TempDir(), adding(items...))
	for chosen, want := range map[string][]item{
		"./d/": {dir(Root), dir("d"), file("d/x", content), link(HardLink, "d/y", "d/x")},
		"last": {dir(Root), file("last", []byte("z"))},
		".":    items,
	} {
		got, err := a.fetch(chosen)
		must(t, err)
		wantItems(t, got, want)
	}
	for _, absent := range []string{"firs", "first/x", "/first", "../first", manifestName} {
		if _, err := a.fetch("last", absent); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("holds no [%q]", absent)) {
			t.Errorf("%s: got %v", absent, err)
		}
	}
}

func TestOneFileCostsTwoBlocksAndTheIndex(t *testing.T) {
	large := noise(12*blockSize, 1)
	a := build(t, t.TempDir(), adding(dir(Root), file("a", large), file("small", []byte("x")), file("z", large)))
	got, err := a.fetch("small")
	must(t, err)
	wantItems(t, got, []item{dir(Root), file("small", []byte("x"))})
	if a.fetched > 3*blockSize {
		t.Errorf("fetched %d of %d bytes", a.fetched, a.Size)
	}
}

func TestListNamesEveryMember(t *testing.T) {
	items := oddItems()
	a := build(t, t.TempDir(), adding(items...))
	remote, err := OpenRemote(a.ranges, a.Contents, a.identities, a.Scratch)
	must(t, err)
	defer remote.Close()
	var got, want []string
	line := func(m Member) string {
		return fmt.Sprintf("%q %s %o %d %d %q", m.Name, m.Type, m.Mode, m.Size, m.ModTime.Unix(), m.Link)
	}
	must(t, remote.List(func(m Member) error { got = append(got, line(m)); return nil }))
	for _, it := range items {
		want = append(want, line(it.Member))
	}
	if !slices.Equal(got, want) || a.fetched > blockSize/2 {
		t.Errorf("for %d bytes\n got: %q\nwant: %q", a.fetched, got, want)
	}
}

// buildStored makes an artifact without compression, so that an edit keeps every length.
func buildStored(t *testing.T) *artifact {
	a := newArtifact(t, t.TempDir())
	a.Level = flate.NoCompression
	var object bytes.Buffer
	contents, err := Write(&object, a.Options, adding(dir(Root), file("a", []byte("genuine")), file("z", noise(blockSize/2, 1))))
	must(t, err)
	a.object, a.Contents = object.Bytes(), contents
	return a
}

// forge edits the text of one block, and makes a sound block and age file of the result.
func (a *artifact) forge(t *testing.T, offset, length int64, from, to string) {
	plain := a.plain(t)
	block := plain[offset:][:length]
	forged := pack(t, bytes.Replace(gunzip(t, block), []byte(from), []byte(to), 1), a.Level)
	if len(forged) != len(block) || bytes.Equal(forged, block) {
		t.Fatal("the forgery must differ, and have the same length")
	}
	copy(block, forged)
	a.seal(t, plain)
}

func TestAlteredBytesAreDamage(t *testing.T) {
	for name, c := range map[string]struct {
		alter func(*testing.T, *artifact)
		// forged is set when age itself has no objection.
		forged bool
	}{
		"flipped header": {func(_ *testing.T, a *artifact) { a.object[50] ^= 1 }, false},
		"flipped block":  {func(_ *testing.T, a *artifact) { a.object[200_000] ^= 1 }, false},
		"flipped end":    {func(_ *testing.T, a *artifact) { a.object[a.Size-1] ^= 1 }, false},
		"forged block":   {func(t *testing.T, a *artifact) { a.forge(t, 0, a.Index.Offset, "genuine", "planted") }, true},
		"forged index":   {func(t *testing.T, a *artifact) { a.forge(t, a.Index.Offset, a.Index.Length, "data/z", "data/y") }, true},
	} {
		t.Run(name, func(t *testing.T) {
			a := buildStored(t)
			c.alter(t, a)
			_, err := a.fetch("a")
			wantDamaged(t, err)
			if err := VerifyMembers(bytes.NewReader(a.object), a.Contents, a.identities); err == nil || c.forged && !errors.Is(err, ErrDamaged) {
				t.Errorf("VerifyMembers: %v", err)
			}
		})
	}
}

func TestVerifyMembersHoldsTheListToTheSidecar(t *testing.T) {
	a, other := buildStored(t), buildStored(t)
	wantDamaged(t, VerifyMembers(bytes.NewReader(other.object), a.Contents, other.identities))
}

func TestBrokenConnectionIsNotDamage(t *testing.T) {
	a := buildStored(t)
	for working := 0; ; working++ {
		requests := 0
		remote, err := OpenRemote(func(offset, length int64) io.ReadCloser {
			if requests++; requests > working {
				return io.NopCloser(iotest.ErrReader(errBroken))
			}
			return a.ranges(offset, length)
		}, a.Contents, a.identities, a.Scratch)
		if err == nil {
			defer remote.Close()
			choice, chooseErr := remote.Choose([]string{"z"})
			must(t, chooseErr)
			var selection *Selection
			if selection, err = remote.Fetch(choice); err == nil {
				selection.Close()
				return
			}
		}
		if !errors.Is(err, errBroken) || errors.Is(err, ErrDamaged) {
			t.Fatalf("after %d requests: %v", working, err)
		}
	}
}
