package archive

import (
	"bufio"
	"errors"
	"io"
	"os"

	"filippo.io/age"
)

// spill is a nameless file under a throwaway key, for what is too large for
// memory and must not lie on disk in clear. It is written, then read.
type spill struct {
	file     *os.File
	identity age.Identity
	sealer   io.WriteCloser
	size     int64
}

func newSpill(dir string) (*spill, error) {
	identity, err := age.GenerateHybridIdentity()
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "spill-")
	if err != nil {
		return nil, err
	}
	sealer, err := age.Encrypt(file, identity.Recipient())
	if err = errors.Join(err, os.Remove(file.Name())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &spill{file: file, identity: identity, sealer: sealer}, nil
}

func (s *spill) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	return s.sealer.Write(p)
}

// open ends the writing, and reads from the start.
func (s *spill) open() (io.Reader, error) {
	if s.sealer != nil {
		if err := s.sealer.Close(); err != nil {
			return nil, err
		}
		s.sealer = nil
	}
	return age.Decrypt(bufio.NewReader(io.NewSectionReader(s.file, 0, 1<<62)), s.identity)
}

// discard needs no error: whatever was read back was authenticated.
func (s *spill) discard() {
	if s != nil {
		_ = s.file.Close()
	}
}
