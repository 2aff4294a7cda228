package archive

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

const maxManifestSize = 1 << 20

// ErrWrongIdentity means that no identity matches a recipient of the backup.
var ErrWrongIdentity = errors.New("none of the given identities can decrypt this backup")

func explainDecryption(err error) error {
	if _, wrong := errors.AsType[*age.NoIdentityMatchError](err); wrong {
		return ErrWrongIdentity
	}
	return fmt.Errorf("decrypting: %w", err)
}

func decrypt(object io.Reader, identities keys.Identities) (io.Reader, error) {
	plain, err := age.Decrypt(object, identities.Age()...)
	if err != nil {
		return nil, explainDecryption(err)
	}
	return plain, nil
}

// Authenticate decrypts a whole object on several cores, and keeps nothing.
func Authenticate(object io.ReaderAt, size int64, identities keys.Identities) error {
	plain, plainSize, err := age.DecryptReaderAt(object, size, identities.Age()...)
	if err != nil {
		return explainDecryption(err)
	}
	const step = 8 * ageChunkSize
	var taken atomic.Int64
	claim := func() int64 { return taken.Add(step) - step }
	var workers errgroup.Group
	for range blocksInFlight() {
		workers.Go(func() error {
			buffer := make([]byte, step)
			for offset := claim(); offset < plainSize; offset = claim() {
				part := buffer[:min(step, plainSize-offset)]
				if n, err := plain.ReadAt(part, offset); n < len(part) {
					taken.Store(plainSize) // stops the others
					return explainDecryption(err)
				}
			}
			return nil
		})
	}
	return workers.Wait()
}

// Reader yields the data members of an archive.
type Reader struct {
	Manifest Manifest

	tar *tar.Reader
	// moved is set for a selection: see Selection.
	moved map[string]string
	ended bool
}

// Open starts to read an object whose hash the caller has checked.
func Open(object io.Reader, identities keys.Identities) (*Reader, error) {
	plain, err := decrypt(object, identities)
	if err != nil {
		return nil, err
	}
	return openBlocks(plain)
}

func openBlocks(blocks io.Reader) (*Reader, error) {
	r := &Reader{tar: tar.NewReader(&blockReader{src: blocks})}
	h, err := r.tar.Next()
	if err != nil {
		return nil, fmt.Errorf("reading the archive: %w", err)
	}
	if h.Name != manifestName || h.Size > maxManifestSize {
		return nil, fmt.Errorf("the archive does not start with a %s of at most 1 MiB", manifestName)
	}
	if err := json.NewDecoder(r.tar).Decode(&r.Manifest); err != nil {
		return nil, fmt.Errorf("reading %s: %w", manifestName, err)
	}
	return r, nil
}

// Next moves to the next data member, and returns io.EOF after the last.
func (r *Reader) Next() (Member, error) {
	if r.ended {
		return Member{}, io.EOF
	}
	h, err := r.tar.Next()
	switch {
	case err == io.EOF && r.moved == nil:
		return Member{}, errors.New("the archive ends before its index")
	case err == io.EOF || err == nil && h.Name == indexName:
		r.ended = true
		return Member{}, io.EOF
	case err != nil:
		return Member{}, fmt.Errorf("reading the archive: %w", err)
	}
	if name, ok := r.moved[h.Name]; ok {
		h.Name = name
	}
	if name, ok := r.moved[h.Linkname]; ok && h.Typeflag == tar.TypeLink {
		h.Linkname = name
	}
	return memberOf(h)
}

// Read reads the contents of the current member, with zeros for its holes.
func (r *Reader) Read(p []byte) (int, error) { return r.tar.Read(p) }

// VerifyMembers decrypts an object and checks every member against SHA256SUMS,
// and that list against the sidecar. It keeps nothing.
func VerifyMembers(object io.Reader, contents Contents, identities keys.Identities) error {
	plain, err := decrypt(object, identities)
	if err != nil {
		return err
	}
	members := tar.NewReader(&blockReader{src: plain})
	expected, hash, buffer := digest.NewWriter(), sha256.New(), make([]byte, 128<<10)
	for {
		h, err := members.Next()
		if err == nil {
			hash.Reset()
			_, err = io.CopyBuffer(hash, members, buffer)
		}
		if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
		if h.Name == checksumsName {
			if listed := digest.SHA256(fmt.Sprintf("%x", hash.Sum(nil))); listed != expected.Sum() || listed != contents.Checksums.SHA256 {
				return fmt.Errorf("%w: its members do not match %s", ErrDamaged, checksumsName)
			}
			return nil
		}
		if h.Typeflag == tar.TypeReg {
			_, _ = expected.Write(checksumLine(hash.Sum(nil), h.Name))
		}
	}
}
