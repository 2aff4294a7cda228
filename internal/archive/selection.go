package archive

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"path"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

// span is a range of the tar that holds whole members.
type span struct{ start, end int64 }

// placedBlock is a block and where its contents lie in the tar.
type placedBlock struct {
	blockInfo
	span
}

// Choice is a set of members that can be fetched.
type Choice struct {
	// DataSize is the room that the members take in the tar.
	DataSize int64
	// spans are in the order in which they are restored.
	spans  []span
	blocks []placedBlock
	// moved maps a file that was not chosen to the chosen hard link that takes its place.
	moved map[string]string
}

// Choose finds the named paths, all below them and the directories above them.
func (r *Remote) Choose(paths []string) (Choice, error) {
	c := Choice{moved: map[string]string{}}
	wanted := newPathSet(paths)
	// standIns maps a file that was not chosen to the place in spans of the link that it replaces.
	standIns := map[string]int{}
	open := false
	err := r.scan(func(m memberInfo) error {
		if open {
			c.spans[len(c.spans)-1].end = m.tarOffset
		}
		name, _ := dataName(m.name)
		first, _ := dataName(m.link)
		switch chosen := m.name == manifestName || wanted.admit(name); {
		case chosen && m.kind == HardLink && !wanted.covers(first) && c.moved[m.link] == "":
			c.moved[m.link], standIns[m.link] = m.name, len(c.spans)
			c.spans, open = append(c.spans, span{}), false
		case chosen && open:
			c.spans[len(c.spans)-1].end = math.MaxInt64
		case chosen:
			c.spans, open = append(c.spans, span{m.tarOffset, math.MaxInt64}), true
		default:
			open = false
		}
		return nil
	}, nil)
	if err != nil {
		return c, err
	}
	if len(wanted.missing) > 0 {
		return c, fmt.Errorf("the backup holds no %q; see what it holds with: agecask ls", slices.Sorted(maps.Keys(wanted.missing)))
	}
	if err := r.placeStandIns(c.spans, standIns); err != nil {
		return c, err
	}
	err = r.findBlocks(&c)
	return c, err
}

func (r *Remote) placeStandIns(spans []span, standIns map[string]int) error {
	if len(standIns) == 0 {
		return nil
	}
	var open *span
	return r.scan(func(m memberInfo) error {
		if open != nil {
			open.end, open = m.tarOffset, nil
		}
		if at, ok := standIns[m.name]; ok {
			open = &spans[at]
			open.start = m.tarOffset
		}
		return nil
	}, nil)
}

// findBlocks keeps only the blocks that the spans touch, and closes a span that runs to the end.
func (r *Remote) findBlocks(c *Choice) error {
	ahead := slices.SortedFunc(slices.Values(c.spans), func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var tarSize int64
	err := r.scan(nil, func(b blockInfo) {
		placed := placedBlock{b, span{tarSize, tarSize + b.tarLength}}
		tarSize = placed.end
		for len(ahead) > 0 && ahead[0].end <= placed.start {
			ahead = ahead[1:]
		}
		if len(ahead) > 0 && ahead[0].start < placed.end {
			c.blocks = append(c.blocks, placed)
		}
	})
	for i := range c.spans {
		s := &c.spans[i]
		if s.end = min(s.end, tarSize); s.start < 0 || s.start >= s.end {
			return cmp.Or(err, errors.New("the index places a member outside the archive"))
		}
		c.DataSize += s.end - s.start
	}
	return err
}

func (c Choice) blockAt(tarOffset int64) int {
	at, _ := slices.BinarySearchFunc(c.blocks, tarOffset+1, func(b placedBlock, end int64) int { return cmp.Compare(b.end, end) })
	return at
}

// Selection is the chosen members, fetched, checked and staged under a throwaway key.
type Selection struct {
	staged *spill
	moved  map[string]string
}

// Fetch reads only the blocks that a choice needs. The caller must Close the result.
func (r *Remote) Fetch(c Choice) (*Selection, error) {
	staged, err := newSpill(r.scratch)
	if err != nil {
		return nil, err
	}
	out := newBlockWriter(staged, 1)
	for spans := c.spans; err == nil && len(spans) > 0; {
		// Spans that follow each other through neighbouring blocks share one request.
		n := 1
		for n < len(spans) && spans[n].start >= spans[n-1].end && c.adjoin(spans[n-1].end-1, spans[n].start) {
			n++
		}
		err, spans = r.copySpans(out, c, spans[:n]), spans[n:]
	}
	err = cmp.Or(err, out.flush())
	out.stop()
	if err != nil {
		staged.discard()
		return nil, err
	}
	return &Selection{staged, c.moved}, nil
}

func (c Choice) adjoin(earlier, later int64) bool {
	return c.blocks[c.blockAt(later)].start <= c.blocks[c.blockAt(earlier)].end
}

func (r *Remote) copySpans(out io.Writer, c Choice, spans []span) error {
	blocks := c.blocks[c.blockAt(spans[0].start) : c.blockAt(spans[len(spans)-1].end-1)+1]
	first, last := blocks[0], blocks[len(blocks)-1]
	in := r.blocks(first.offset, last.offset+last.length-first.offset, func(packed []byte) error {
		if len(blocks) == 0 || digest.Of(packed) != blocks[0].sum {
			return fmt.Errorf("%w: a block is not the one in the signed index", ErrDamaged)
		}
		blocks = blocks[1:]
		return nil
	})
	position := first.start
	for _, s := range spans {
		if _, err := io.CopyN(io.Discard, in, s.start-position); err != nil {
			return err
		}
		if _, err := io.CopyN(out, in, s.end-s.start); err != nil {
			return err
		}
		position = s.end
	}
	return nil
}

// Open reads the selection like a whole archive.
func (s *Selection) Open() (*Reader, error) {
	blocks, err := s.staged.open()
	if err != nil {
		return nil, err
	}
	r, err := openBlocks(blocks)
	if err != nil {
		return nil, err
	}
	r.moved = s.moved
	return r, nil
}

// Close removes the staged members.
func (s *Selection) Close() { s.staged.discard() }

// pathSet is the paths that a person chose.
type pathSet struct{ chosen, parents, missing map[string]bool }

func newPathSet(paths []string) pathSet {
	s := pathSet{map[string]bool{}, map[string]bool{Root: true}, map[string]bool{}}
	for _, p := range paths {
		p = path.Clean(p)
		s.chosen[p], s.missing[p] = true, true
		for p = path.Dir(p); p != Root && p != "/"; p = path.Dir(p) {
			s.parents[p] = true
		}
	}
	return s
}

func (s pathSet) covers(name string) bool {
	for ; name != Root && name != "/"; name = path.Dir(name) {
		if s.chosen[name] {
			return true
		}
	}
	return s.chosen[Root]
}

// admit reports whether a member is needed, and notes that it was seen.
func (s pathSet) admit(name string) bool {
	delete(s.missing, name)
	return s.parents[name] || s.covers(name)
}
