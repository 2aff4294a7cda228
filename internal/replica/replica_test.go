package replica

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func newDirectory(t *testing.T, dir string) (blob.Bucket, spec.Destination) {
	d := spec.Destination{Directory: &spec.Directory{Path: dir}}
	bucket, err := blob.Open(t.Context(), d)
	testenv.Must(t, err)
	testenv.Must(t, bucket.(blob.Mountable).Establish("ws"))
	return bucket, d
}

func newReplica(t *testing.T, dir string) *Replica {
	bucket, d := newDirectory(t, dir)
	return New(bucket, d, "ws/nightly/id")
}

// mishap is an empty stream that does something when its turn comes.
type mishap func() error

func (m mishap) Read([]byte) (int, error) {
	if err := m(); err != nil {
		return 0, err
	}
	return 0, io.EOF
}

// A disk reads the start of so large an object back during the upload, and the rest after it.
func TestEveryByteOfALargeUploadIsChecked(t *testing.T) {
	object := make([]byte, 72<<20+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(object)
	contents := archive.Contents{Size: int64(len(object)), SHA256: digest.Of(object)}
	for name, c := range map[string]struct {
		at   int64
		flip byte
		want error
	}{
		"sound":            {0, 0, nil},
		"damaged at first": {0, 1, archive.ErrDamaged},
		"damaged at last":  {contents.Size - 1, 1, archive.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			r := newReplica(t, dir)
			damage := mishap(func() error {
				f, err := os.OpenFile(filepath.Join(dir, r.Stem.Object()+".partial"), os.O_WRONLY, 0)
				if err != nil {
					return err
				}
				_, err = f.WriteAt([]byte{object[c.at] ^ c.flip}, c.at)
				return errors.Join(err, f.Close())
			})
			testenv.Must(t, r.Upload(t.Context(), io.MultiReader(bytes.NewReader(object[:c.at+1]), damage, bytes.NewReader(object[c.at+1:])), nil))

			if err := r.CheckUpload(t.Context(), contents, io.Discard); !errors.Is(err, c.want) || r.ReadBackAt.IsZero() != (c.want != nil) {
				t.Errorf("got %v, and read back at %v", err, r.ReadBackAt)
			}
		})
	}
}

// earlyReader is a bucket that reads the start of an upload back itself, and finds it to be start.
type earlyReader struct {
	blob.Bucket
	start string
}

func (b earlyReader) Upload(ctx context.Context, u blob.Upload) (string, error) {
	readBack := u.ReadBack
	u.ReadBack = nil
	if _, err := io.WriteString(readBack, b.start); err != nil {
		return "", err
	}
	return b.Bucket.Upload(ctx, u)
}

func TestWhatWasReadBackEarlyCountsAndIsNotReadAgain(t *testing.T) {
	const object = "start and end"
	for start, want := range map[string]error{"start": nil, "stark": archive.ErrDamaged} {
		r := newReplica(t, t.TempDir())
		r.Bucket = earlyReader{r.Bucket, start}
		testenv.Must(t, r.Upload(t.Context(), strings.NewReader(object), nil))
		var later strings.Builder
		err := r.CheckUpload(t.Context(), archive.Contents{Size: int64(len(object)), SHA256: digest.Of(object)}, &later)
		if !errors.Is(err, want) || later.String() != " and end" {
			t.Errorf("after %q: read %q, and got %v", start, &later, err)
		}
	}
}
