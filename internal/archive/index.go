package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

// maxIndexLine allows for a name and a link that fill a PAX header and need escaping.
const maxIndexLine = 4 << 20

// memberInfo is a member's line in the index.
type memberInfo struct {
	// tarOffset is where the member's first header starts.
	tarOffset  int64
	kind       Type
	mode       uint32
	size       int64
	modTime    time.Time
	name, link string
}

func memberLine(tarOffset int64, h *tar.Header) []byte {
	line := fmt.Appendf(nil, "member %d %c %o %d %d ", tarOffset, h.Typeflag, h.Mode, h.Size, h.ModTime.Unix())
	line = appendEscaped(line, h.Name)
	if h.Linkname != "" {
		line = appendEscaped(append(line, ' '), h.Linkname)
	}
	return append(line, '\n')
}

func appendEscaped(line []byte, name string) []byte {
	for _, c := range []byte(name) {
		if c <= ' ' || c == '%' || c >= 0x7f {
			line = fmt.Appendf(line, "%%%02X", c)
		} else {
			line = append(line, c)
		}
	}
	return line
}

func (b blockInfo) line() []byte {
	return fmt.Appendf(nil, "block %d %d %d %s\n", b.offset, b.length, b.tarLength, b.sum)
}

// fields reads the fields of one line, and remembers the first error.
type fields struct {
	rest []string
	err  error
}

func (f *fields) text() string {
	if len(f.rest) == 0 {
		f.err = errors.New("too few fields")
		return ""
	}
	text, err := url.PathUnescape(f.rest[0])
	f.rest, f.err = f.rest[1:], errors.Join(f.err, err)
	return text
}

func (f *fields) number(base int) int64 {
	n, err := strconv.ParseInt(f.text(), base, 64)
	f.err = errors.Join(f.err, err)
	return n
}

// scanIndex calls onMember for each member and then onBlock for each block. Either may be nil.
func scanIndex(index io.Reader, onMember func(memberInfo) error, onBlock func(blockInfo)) error {
	lines := bufio.NewScanner(index)
	lines.Buffer(nil, maxIndexLine)
	for number := 1; lines.Scan(); number++ {
		f := fields{rest: strings.Split(lines.Text(), " ")}
		switch kind := f.text(); {
		case kind == "member" && onMember != nil:
			if m := parseMemberInfo(&f); f.err == nil {
				if err := onMember(m); err != nil {
					return err
				}
			}
		case kind == "block" && onBlock != nil:
			if b := (blockInfo{f.number(10), f.number(10), f.number(10), digest.SHA256(f.text())}); f.err == nil {
				onBlock(b)
			}
		}
		if f.err != nil {
			return fmt.Errorf("line %d of the index is malformed", number)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("a line of the index is over the limit of %d MiB", maxIndexLine>>20)
	}
	return lines.Err()
}

func parseMemberInfo(f *fields) memberInfo {
	m := memberInfo{tarOffset: f.number(10)}
	if kind := f.text(); len(kind) == 1 {
		m.kind = Type(kind[0])
	}
	m.mode, m.size, m.modTime, m.name = uint32(f.number(8)), f.number(10), time.Unix(f.number(10), 0), f.text()
	if len(f.rest) > 0 {
		m.link = f.text()
	}
	return m
}
