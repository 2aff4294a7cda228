package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

const ageChunkSize = 64 << 10

// Ranges opens exactly length bytes of a stored object, from offset.
type Ranges func(offset, length int64) io.ReadCloser

// window serves age's small reads from one long range.
type window struct {
	open Ranges
	size int64
	// ahead is how much the reads to come will want.
	ahead int64

	body          io.ReadCloser
	position, end int64
	// err tells a failure to fetch from bytes that were fetched and are wrong.
	err error
}

func (w *window) ReadAt(p []byte, offset int64) (int, error) {
	if w.body == nil || offset != w.position || offset+int64(len(p)) > w.end {
		w.close()
		w.position, w.end = offset, min(w.size, offset+max(w.ahead, int64(len(p))))
		w.body = w.open(offset, w.end-offset)
	}
	n, err := io.ReadFull(w.body, p)
	w.position += int64(n)
	if err != nil {
		w.err = err
	}
	return n, err
}

func (w *window) close() {
	if w.body != nil {
		_ = w.body.Close() // what was read is judged by its hash
	}
}

// Remote reads parts of a stored object. The sidecar vouches for the index,
// and the index for each block, so nothing else needs to be fetched.
type Remote struct {
	window  *window
	plain   io.ReaderAt
	index   *spill
	scratch string
}

// OpenRemote fetches and checks the index. The caller must Close the result.
func OpenRemote(open Ranges, contents Contents, identities keys.Identities, scratch string) (_ *Remote, err error) {
	r := &Remote{window: &window{open: open, size: contents.Size}, scratch: scratch}
	if r.index, err = newSpill(scratch); err != nil {
		return nil, err
	}
	if r.plain, _, err = age.DecryptReaderAt(r.window, contents.Size, identities.Age()...); err == nil {
		err = r.fetchIndex(contents.Index)
	} else {
		err = r.blame(explainDecryption(err))
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// blame calls the object damaged when its bytes arrived and made no sense.
func (r *Remote) blame(err error) error {
	switch {
	case r.window.err != nil:
		return r.window.err
	case errors.Is(err, ErrDamaged):
		return err
	}
	return fmt.Errorf("%w: %s", ErrDamaged, err.Error())
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// blocks inflates the blocks in a range of the gzip stream, which must hold all that is read.
func (r *Remote) blocks(offset, length int64, check func([]byte) error) io.Reader {
	r.window.ahead = length + length/4096 + 2*(ageChunkSize+16)
	blocks := &blockReader{src: bufio.NewReaderSize(io.NewSectionReader(r.plain, offset, length), ageChunkSize), check: check}
	return readerFunc(func(p []byte) (int, error) {
		n, err := blocks.Read(p)
		if err != nil {
			err = r.blame(err)
		}
		return n, err
	})
}

func (r *Remote) fetchIndex(want ClosingMember) error {
	members := tar.NewReader(r.blocks(want.Offset, want.Length, nil))
	h, err := members.Next()
	if err != nil {
		return r.blame(err)
	}
	fetched := digest.NewWriter()
	if h.Size == want.Size {
		if _, err := io.Copy(io.MultiWriter(r.index, fetched), members); err != nil {
			return err
		}
	}
	if fetched.Sum() != want.SHA256 {
		return fmt.Errorf("%w: its index is not the one that was signed", ErrDamaged)
	}
	return nil
}

func (r *Remote) scan(onMember func(memberInfo) error, onBlock func(blockInfo)) error {
	index, err := r.index.open()
	if err != nil {
		return err
	}
	return scanIndex(index, onMember, onBlock)
}

// List calls each for every data member, with its name, type, mode, size, time and link.
func (r *Remote) List(each func(Member) error) error {
	return r.scan(func(info memberInfo) error {
		if info.name == manifestName {
			return nil
		}
		m, err := memberOf(&tar.Header{
			Name: info.name, Typeflag: byte(info.kind), Mode: int64(info.mode), Size: info.size, ModTime: info.modTime, Linkname: info.link,
		})
		if err != nil {
			return err
		}
		return each(m)
	}, nil)
}

// Close releases the index and the connection.
func (r *Remote) Close() {
	r.window.close()
	r.index.discard()
}
