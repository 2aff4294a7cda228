package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var errBroken = errors.New("broken on purpose")

func oddItems() []item {
	long := strings.Repeat("n", 255)
	attributed := file("attributed", nil)
	attributed.Xattrs, attributed.UID = map[string]string{"user.a=%3D": "\x00\n", "user.empty": ""}, 1<<21
	items := []item{
		dir(Root), dir(long), file(long+"/"+long, []byte("long")), file("large", noise(3*blockSize+1, 1)), attributed,
		file("index", []byte("not the index")), link(HardLink, "hard", "large"), link(Symlink, "soft", "\xff"),
		sparse("hole", 1<<20), sparse("tail", 100_001, Extent{98304, 1697}),
		sparse(long+"/sparse\n\xff", 2<<20, Extent{0, 4096}, Extent{1 << 20, 8192}),
	}
	for _, name := range []string{"new\nline", `back\slash`, "return\r", "\xff\xfe", " *%20 ", "ünï"} {
		items = append(items, file(name, []byte(name)))
	}
	return items
}

func TestMembersComeBackAsWritten(t *testing.T) {
	items := oddItems()
	a := build(t, t.TempDir(), adding(items...))
	r, err := Open(bytes.NewReader(a.object), a.identities)
	got, err := readAll(r, err)
	must(t, err)
	wantItems(t, got, items)
	if r.Manifest.Location != a.Manifest.Location || r.Manifest.Salt == "" {
		t.Errorf("the manifest is %+v", r.Manifest)
	}
	must(t, errors.Join(a.CheckSize(int64(len(a.object))), a.CheckHash(digest.Of(a.object))))
	must(t, VerifyMembers(bytes.NewReader(a.object), a.Contents, a.identities))
}

func TestDataSizeLeavesOutHolesAndTheRoot(t *testing.T) {
	a := build(t, t.TempDir(), adding(dir(Root), file("a", noise(10, 0)), sparse("b", 1<<20, Extent{4096, 512})))
	if a.DataSize != 522 || a.DataMembers != 2 {
		t.Errorf("got %d bytes in %d members", a.DataSize, a.DataMembers)
	}
}

// stock runs a script beside the object, decrypted by the age program to backup.tar.gz.
func (a *artifact) stock(t *testing.T, script string) (dir string, output []byte) {
	t.Helper()
	dir = t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "identity"), a.identityFile, 0o600))
	cmd := exec.Command("sh", "-ec", `"$0" -d -i identity -o backup.tar.gz; `+script, testenv.Tool(t, "age"))
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, bytes.NewReader(a.object), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	return dir, output
}

func TestStockToolsOpenAndCheckIt(t *testing.T) {
	items := oddItems()
	dir, checked := build(t, t.TempDir(), adding(items...)).stock(t, "tar xzf backup.tar.gz --no-same-owner; LC_ALL=C sha256sum --strict -c SHA256SUMS")
	regular := []string{manifestName, indexName}
	for _, it := range items {
		if it.Type == Regular {
			content, err := os.ReadFile(filepath.Join(dir, "data", it.Name))
			if regular = append(regular, it.Name); err != nil || !bytes.Equal(content, it.content) {
				t.Errorf("%q differs: %v", it.Name, err)
			}
		}
	}
	if bytes.Count(checked, []byte(": OK\n")) != len(regular) {
		t.Errorf("sha256sum should have checked %q:\n%s", regular, checked)
	}
}

func TestDumpComesBackWholeAtAnyLength(t *testing.T) {
	for _, size := range []int{1, dumpPieceSize, 2*dumpPieceSize + 1} {
		dump := noise(size, 2)
		a := build(t, t.TempDir(), func(w *Writer) error { return w.AddDump(iotest.DataErrReader(bytes.NewReader(dump))) })
		r, err := Open(bytes.NewReader(a.object), a.identities)
		must(t, err)
		ours, err := io.ReadAll(r.Dump())
		must(t, err)
		if _, tars := a.stock(t, "tar xzOf backup.tar.gz data/dump"); !bytes.Equal(ours, dump) || !bytes.Equal(tars, dump) {
			t.Errorf("of %d bytes, Dump gave %d and tar %d, or other ones", size, len(ours), len(tars))
		}
	}
}

func TestDumpWithAMissingPieceIsRefused(t *testing.T) {
	a := build(t, t.TempDir(), adding(file(dumpPieceName(1), []byte("a")), file(dumpPieceName(3), []byte("c"))))
	r, err := Open(bytes.NewReader(a.object), a.identities)
	must(t, err)
	if _, err := io.ReadAll(r.Dump()); err == nil || !strings.Contains(err.Error(), "piece 2") {
		t.Errorf("got %v", err)
	}
}

func TestFailedFillNeverYieldsAnAgeFile(t *testing.T) {
	large := noise(3*dumpPieceSize, 3)
	for name, c := range map[string]struct {
		fill func(*Writer) error
		want error
	}{
		"at once":    {func(*Writer) error { return errBroken }, errBroken},
		"at the end": {func(w *Writer) error { return errors.Join(file("a", large).addTo(w), errBroken) }, errBroken},
		"short file": {func(w *Writer) error { return w.Add(file("a", large).Member, bytes.NewReader(large[:blockSize])) }, io.ErrUnexpectedEOF},
		"torn dump": {func(w *Writer) error {
			return w.AddDump(io.MultiReader(bytes.NewReader(large), iotest.ErrReader(io.ErrUnexpectedEOF)))
		}, io.ErrUnexpectedEOF},
	} {
		a := newArtifact(t, t.TempDir())
		var object bytes.Buffer
		if _, err := Write(&object, a.Options, c.fill); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v", name, err)
		}
		if Authenticate(bytes.NewReader(object.Bytes()), int64(object.Len()), a.identities) == nil {
			t.Errorf("%s: the object decrypts", name)
		}
	}
}

// fullDisk takes so many bytes.
type fullDisk int

func (d *fullDisk) Write(p []byte) (int, error) {
	if *d -= fullDisk(len(p)); *d < 0 {
		return 0, errBroken
	}
	return len(p), nil
}

func TestFailingDestinationIsReported(t *testing.T) {
	fill := adding(file("a", noise(8*blockSize, 4)))
	a := build(t, t.TempDir(), fill)
	for _, room := range []fullDisk{0, 2 * blockSize, fullDisk(a.Size - 100)} {
		if _, err := Write(&room, a.Options, fill); !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	}
}

func gunzip(t *testing.T, packed []byte) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	plain, err := io.ReadAll(r)
	must(t, err)
	return plain
}

func TestIndexAgreesWithTheBytes(t *testing.T) {
	items := oddItems()
	a := build(t, t.TempDir(), adding(items...))
	plain := a.plain(t)
	closing := func(name string, c ClosingMember) []byte {
		members := tar.NewReader(bytes.NewReader(gunzip(t, plain[c.Offset:][:c.Length])))
		h, err := members.Next()
		must(t, err)
		content, err := io.ReadAll(members)
		if err != nil || h.Name != name || h.Size != c.Size || digest.Of(content) != c.SHA256 {
			t.Fatalf("%s is not at %+v: %v", name, c, err)
		}
		return content
	}
	closing(checksumsName, a.Checksums)

	whole, members, end := gunzip(t, plain), 0, int64(0)
	must(t, scanIndex(bytes.NewReader(closing(indexName, a.Index)), func(m memberInfo) error {
		members++
		h, err := tar.NewReader(bytes.NewReader(whole[m.tarOffset:])).Next()
		if err == nil && (h.Name != m.name || h.Size != m.size || h.Linkname != m.link) {
			t.Errorf("%+v points at %q", m, h.Name)
		}
		return err
	}, func(b blockInfo) {
		packed := plain[b.offset:][:b.length]
		if b.offset != end || digest.Of(packed) != b.sum || int64(len(gunzip(t, packed))) != b.tarLength {
			t.Errorf("%+v is not the block at %d", b, end)
		}
		end += b.length
	}))
	if members != len(items)+1 || end != a.Index.Offset {
		t.Errorf("the index has %d members, and blocks up to %d of %d", members, end, a.Index.Offset)
	}
}

func TestSpillIsNamelessAndEncrypted(t *testing.T) {
	scratch, text := t.TempDir(), bytes.Repeat([]byte("marker "), 30_000)
	s, err := newSpill(scratch)
	must(t, err)
	defer s.discard()
	_, err = s.Write(text)
	must(t, err)
	onDisk, err := io.ReadAll(io.NewSectionReader(s.file, 0, 1<<30))
	must(t, err)
	if names, _ := os.ReadDir(scratch); len(names) > 0 || len(onDisk) < len(text)/2 || bytes.Contains(onDisk, []byte("marker")) {
		t.Errorf("%d names, and %d bytes on disk that may be in clear", len(names), len(onDisk))
	}
}

func TestEveryChunkIsAuthenticated(t *testing.T) {
	a := build(t, t.TempDir(), adding(file("a", noise(3_000_000, 6))))
	if err := Authenticate(bytes.NewReader(a.object), a.Size, a.identities); err != nil {
		t.Fatal(err)
	}
	for at := len(a.object) - 1; at > 1000; at -= ageChunkSize {
		a.object[at] ^= 1
		if Authenticate(bytes.NewReader(a.object), a.Size, a.identities) == nil {
			t.Errorf("a change to byte %d went unnoticed", at)
		}
		a.object[at] ^= 1
	}
}

func TestWrongIdentityIsToldFromDamage(t *testing.T) {
	a := build(t, t.TempDir(), adding(file("a", noise(200_000, 5))))
	if err := Authenticate(bytes.NewReader(a.object), a.Size, newArtifact(t, "").identities); !errors.Is(err, ErrWrongIdentity) {
		t.Errorf("got %v", err)
	}
	flipped := slices.Clone(a.object)
	flipped[100_000] ^= 1
	for _, object := range [][]byte{flipped, a.object[:len(a.object)-1], append(slices.Clone(a.object), 0)} {
		if err := Authenticate(bytes.NewReader(object), int64(len(object)), a.identities); err == nil || errors.Is(err, ErrWrongIdentity) {
			t.Errorf("got %v", err)
		}
		wantDamaged(t, a.CheckHash(digest.Of(object)))
	}
	wantDamaged(t, a.CheckSize(a.Size-1))
}

func TestMalformedBlocksAreRefused(t *testing.T) {
	a := build(t, t.TempDir(), adding(file("a", nil)))
	plain := a.plain(t)
	for name, spoil := range map[string]func([]byte) []byte{
		"plain gzip":      func(p []byte) []byte { p[3] = 0; return p },
		"claims 4 GiB":    func(p []byte) []byte { p[blockHeaderSize-1] = 0xff; return p },
		"claims nothing":  func(p []byte) []byte { clear(p[len(blockMagic):blockHeaderSize]); return p },
		"wrong checksum":  func(p []byte) []byte { p[a.Index.Offset-blockTrailerSize] ^= 1; return p },
		"expands too far": func([]byte) []byte { return pack(t, make([]byte, blockSize+1), 1) },
		"hides its size": func([]byte) []byte {
			bomb := pack(t, make([]byte, 16*blockSize+512), 1)
			bomb[len(bomb)-1] = 0
			return bomb
		},
	} {
		t.Run(name, func(t *testing.T) {
			a.seal(t, spoil(slices.Clone(plain)))
			_, err := readAll(Open(bytes.NewReader(a.object), a.identities))
			wantDamaged(t, err)
		})
	}
}

func pack(t *testing.T, plain []byte, level int) []byte {
	t.Helper()
	b := writeBlock{plain: plain}
	must(t, b.compress(level))
	return b.packed.Bytes()
}

func TestArchiveThatEndsBeforeItsIndexIsRefused(t *testing.T) {
	a := build(t, t.TempDir(), adding(file("a", nil)))
	a.seal(t, a.plain(t)[:a.Index.Offset])
	if _, err := readAll(Open(bytes.NewReader(a.object), a.identities)); err == nil {
		t.Error("it was read to a clean end")
	}
}
