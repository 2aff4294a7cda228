package catalog

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Cursor is a place in the order of All, which outlasts the artifact that was there. The zero Cursor is the start.
type Cursor struct {
	id string
	// nanosecond orders the artifacts of one second.
	nanosecond int
}

// Cursor returns the place just after the artifact.
func (a Artifact) Cursor() Cursor { return Cursor{a.ID, a.Facts.CreatedAt.Nanosecond()} }

func (c Cursor) String() string { return c.id + "." + strconv.Itoa(c.nanosecond) }

// ParseCursor is the reverse of String. The empty text is the start.
func ParseCursor(text string) (Cursor, error) {
	id, digits, _ := strings.Cut(text, ".")
	nanosecond, err := strconv.Atoi(digits)
	if text != "" && (err != nil || spec.CheckID(id) != nil) {
		return Cursor{}, errors.New("this is not a cursor of the list of backups")
	}
	return Cursor{id, nanosecond}, nil
}

func (c Cursor) compare(other Cursor) int {
	return cmp.Or(cmp.Compare(store.IDSecond(c.id), store.IDSecond(other.id)), cmp.Compare(c.nanosecond, other.nanosecond), cmp.Compare(c.id, other.id))
}

// After is All from a cursor on. It does not read the artifacts of later seconds.
func (c *Catalog) After(ctx context.Context, s spec.Selector, cursor Cursor) iter.Seq2[Artifact, error] {
	if second, ok := store.IDTime(cursor.id); ok && (s.Before == "" || second.Add(time.Second).Before(s.Cutoff())) {
		s.Before = second.Add(time.Second).Format(time.RFC3339)
	}
	return func(yield func(Artifact, error) bool) {
		for a, err := range c.All(ctx, s) {
			if (err != nil || cursor == Cursor{} || a.Cursor().compare(cursor) < 0) && !yield(a, err) {
				return
			}
		}
	}
}
