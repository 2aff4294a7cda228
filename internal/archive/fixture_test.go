package archive

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"reflect"
	"time"

	"filippo.io/age"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// failer is a test, or one case of a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func wantDamaged(t failer, err error) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) {
		t.Fatalf("got %v, want %v", err, ErrDamaged)
	}
}

// noise does not compress.
func noise(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// item is a member and all its contents. Only the extents of a sparse one are stored.
type item struct {
	Member
	content []byte
	extents []Extent
}

func dir(name string) item {
	return item{Name: name, Type: Directory, Mode: 0o755, ModTime: time.Unix(1e9, 7)}
}

func file(name string, content []byte) item {
	return item{Member{Name: name, Type: Regular, Mode: 0o644, ModTime: time.Unix(1e9, 0), Size: int64(len(content))}, content, nil}
}

func link(kind Type, name, to string) item {
	return item{Name: name, Type: kind, Mode: 0o644, ModTime: time.Unix(1e9, 0), Link: to}
}

func sparse(name string, size int, extents ...Extent) item {
	it := file(name, make([]byte, size))
	it.Sparse, it.extents = true, extents
	for _, e := range extents {
		copy(it.content[e.Offset:], noise(int(e.Length), 9))
	}
	return it
}

func (it item) addTo(w *Writer) error {
	if !it.Sparse {
		return w.Add(it.Member, bytes.NewReader(it.content))
	}
	var stored bytes.Buffer
	for _, e := range it.extents {
		stored.Write(it.content[e.Offset:][:e.Length])
	}
	return w.AddSparse(context.Background(), it.Member, it.extents, &stored)
}

func adding(items ...item) func(*Writer) error {
	return func(w *Writer) error {
		for _, it := range items {
			if err := it.addTo(w); err != nil {
				return err
			}
		}
		return nil
	}
}

// artifact is an object in memory, and its keys.
type artifact struct {
	Options
	Contents
	object       []byte
	identityFile []byte
	identities   keys.Identities
	// fetched counts the bytes asked for by range.
	fetched int64
}

func newArtifact(t failer, scratch string) *artifact {
	t.Helper()
	identityFile, public, err := keys.NewIdentity(false)
	must(t, err)
	recipient, err := keys.ParseRecipient(public)
	must(t, err)
	identities, err := keys.ParseIdentities(identityFile)
	must(t, err)
	manifest := Manifest{CreatedAt: time.Unix(1e9, 0), Location: "/srv/app"}
	return &artifact{Manifest: manifest, Recipients: []keys.Recipient{recipient}, Level: 2, Scratch: scratch, identityFile: identityFile, identities: identities}
}

func build(t failer, scratch string, fill func(*Writer) error) *artifact {
	t.Helper()
	a := newArtifact(t, scratch)
	var object bytes.Buffer
	contents, err := Write(&object, a.Options, fill)
	must(t, err)
	a.object, a.Contents = object.Bytes(), contents
	return a
}

// plain returns the gzip stream.
func (a *artifact) plain(t failer) []byte {
	t.Helper()
	r, err := decrypt(bytes.NewReader(a.object), a.identities)
	must(t, err)
	plain, err := io.ReadAll(r)
	must(t, err)
	return plain
}

// seal replaces the object, as anyone who knows the recipient can.
func (a *artifact) seal(t failer, plain []byte) {
	t.Helper()
	var object bytes.Buffer
	w, err := age.Encrypt(&object, a.Recipients[0].Recipient)
	must(t, err)
	_, err = w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	a.object = object.Bytes()
}

func (a *artifact) ranges(offset, length int64) io.ReadCloser {
	a.fetched += length
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(a.object), offset, length))
}

func readAll(r *Reader, err error) (items []item, _ error) {
	for err == nil {
		var it item
		if it.Member, err = r.Next(); err == io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return items, nil
		}
		if err == nil {
			it.content, err = io.ReadAll(r)
			items = append(items, it)
		}
	}
	return nil, err
}

func wantItems(t failer, got, want []item) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d members, want %d", len(got), len(want))
	}
	for i, w := range want {
		if g := got[i]; !reflect.DeepEqual(g.Member, w.Member) || !bytes.Equal(g.content, w.content) {
			t.Fatalf("member %d differs:\n got: %+v\nwant: %+v", i, g.Member, w.Member)
		}
	}
}
