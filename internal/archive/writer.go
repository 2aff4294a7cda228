package archive

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"time"

	"filippo.io/age"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// Options say how an archive is written.
type Options struct {
	Manifest   Manifest
	Recipients []keys.Recipient
	// Level is the gzip level.
	Level int
	// Scratch is a directory for the closing lists, which lie there encrypted.
	Scratch string
	// Progress, if set, hears of the members' bytes as they are taken in.
	Progress func(bytes int)
}

// Writer takes the data members of one archive.
type Writer struct {
	tar      *tar.Writer
	blocks   *blockWriter
	patcher  *headerPatcher
	modTime  time.Time
	progress func(bytes int)

	memberLines, blockLines, checksums *spill

	hash     hash.Hash
	buffer   []byte
	contents Contents
}

// Write streams an archive to dst, with the data members that fill adds. If
// anything fails, what reached dst is never a complete age file.
func Write(dst io.Writer, o Options, fill func(*Writer) error) (Contents, error) {
	stored := digest.NewWriter()
	buffered := bufio.NewWriterSize(io.MultiWriter(stored, dst), 256<<10)
	recipients := make([]age.Recipient, len(o.Recipients))
	for i, r := range o.Recipients {
		recipients[i] = r.Recipient
	}
	sealer, err := age.Encrypt(buffered, recipients...)
	if err != nil {
		return Contents{}, err
	}
	contents, err := writeBlocks(sealer, o, fill)
	if err != nil {
		return Contents{}, err
	}
	if err := sealer.Close(); err != nil {
		return Contents{}, err
	}
	if err := buffered.Flush(); err != nil {
		return Contents{}, err
	}
	contents.Size, contents.SHA256 = stored.Size(), stored.Sum()
	return contents, nil
}

func writeBlocks(dst io.Writer, o Options, fill func(*Writer) error) (_ Contents, err error) {
	w := &Writer{modTime: o.Manifest.CreatedAt.Truncate(time.Second), progress: o.Progress, hash: sha256.New(), buffer: make([]byte, 128<<10)}
	for _, list := range []**spill{&w.memberLines, &w.blockLines, &w.checksums} {
		if *list, err = newSpill(o.Scratch); err != nil {
			return Contents{}, err
		}
		defer (*list).discard()
	}
	w.blocks = newBlockWriter(dst, o.Level)
	defer w.blocks.stop()
	w.blocks.onBlock = func(b blockInfo) error {
		_, err := w.blockLines.Write(b.line())
		return err
	}
	w.patcher = &headerPatcher{dst: w.blocks}
	w.tar = tar.NewWriter(w.patcher)

	o.Manifest.Salt = rand.Text()
	manifest, err := encodeJSON(o.Manifest)
	if err != nil {
		return Contents{}, err
	}
	if err := w.add(w.ownHeader(manifestName, int64(len(manifest))), bytes.NewReader(manifest)); err != nil {
		return Contents{}, err
	}
	if err := fill(w); err != nil {
		return Contents{}, err
	}
	err = w.addClosingMembers()
	return w.contents, err
}

func (w *Writer) ownHeader(name string, size int64) *tar.Header {
	return &tar.Header{Format: tar.FormatPAX, Typeflag: tar.TypeReg, Name: name, Mode: 0o600, Size: size, ModTime: w.modTime}
}

// Add writes a member. For a regular one, content must hold m.Size bytes.
func (w *Writer) Add(m Member, content io.Reader) error {
	w.count(m, m.Size)
	return w.add(m.header(), content)
}

func (w *Writer) count(m Member, size int64) {
	w.contents.DataSize += size
	if m.Name != Root {
		w.contents.DataMembers++
	}
}

func (w *Writer) add(h *tar.Header, content io.Reader) error {
	if err := w.listMember(h); err != nil {
		return err
	}
	if err := w.tar.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
		return err
	}
	w.hash.Reset()
	if err := w.copy(content, h.Size); err != nil {
		return err
	}
	return w.listChecksum(h.Name)
}

func (w *Writer) listMember(h *tar.Header) error {
	if err := w.tar.Flush(); err != nil { // pads the member before
		return err
	}
	_, err := w.memberLines.Write(memberLine(w.blocks.tarOffset, h))
	return err
}

func (w *Writer) listChecksum(name string) error {
	_, err := w.checksums.Write(checksumLine(w.hash.Sum(nil), name))
	return err
}

func (w *Writer) copy(content io.Reader, size int64) error {
	for size > 0 {
		chunk := w.buffer[:min(size, int64(len(w.buffer)))]
		if _, err := io.ReadFull(content, chunk); err != nil {
			if errors.Is(err, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return err
		}
		w.hash.Write(chunk)
		if _, err := w.tar.Write(chunk); err != nil {
			return err
		}
		if size -= int64(len(chunk)); w.progress != nil {
			w.progress(len(chunk))
		}
	}
	return nil
}

func (w *Writer) addClosingMembers() (err error) {
	if err := w.endBlock(); err != nil {
		return err
	}
	w.blocks.onBlock = nil
	if w.contents.Index, err = w.addClosing(indexName, w.memberLines, w.blockLines); err != nil {
		return err
	}
	if err := w.listChecksum(indexName); err != nil {
		return err
	}
	if w.contents.Checksums, err = w.addClosing(checksumsName, w.checksums); err != nil {
		return err
	}
	if err := w.tar.Close(); err != nil {
		return err
	}
	return w.blocks.flush()
}

func (w *Writer) addClosing(name string, lists ...*spill) (ClosingMember, error) {
	member := ClosingMember{Offset: w.blocks.offset}
	var readers []io.Reader
	for _, list := range lists {
		reader, err := list.open()
		if err != nil {
			return member, err
		}
		readers, member.Size = append(readers, reader), member.Size+list.size
	}
	if err := w.tar.WriteHeader(w.ownHeader(name, member.Size)); err != nil {
		return member, err
	}
	w.hash.Reset()
	if err := w.copy(io.MultiReader(readers...), member.Size); err != nil {
		return member, err
	}
	err := w.endBlock()
	member.Length, member.SHA256 = w.blocks.offset-member.Offset, digest.SHA256(fmt.Sprintf("%x", w.hash.Sum(nil)))
	return member, err
}

func (w *Writer) endBlock() error {
	padErr := w.tar.Flush()
	if err := w.blocks.flush(); err != nil {
		return err
	}
	return padErr
}
