package audit

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Cursor is the next record to read of each chain that has one left. It is a flag's value too.
type Cursor []position

func (c Cursor) String() string {
	parts := make([]string, len(c))
	for i, at := range c {
		parts[i] = fmt.Sprintf("%s.%d", at.Runner, at.Sequence)
	}
	return strings.Join(parts, ",")
}

// Set is the reverse of String.
func (c *Cursor) Set(text string) error {
	if *c = nil; text == "" {
		return nil
	}
	for part := range strings.SplitSeq(text, ",") {
		runner, number, _ := strings.Cut(part, ".")
		sequence, err := strconv.ParseInt(number, 10, 64)
		repeats := slices.ContainsFunc(*c, func(at position) bool { return at.Runner == runner })
		if err != nil || sequence < 1 || spec.CheckName(runner) != nil || repeats {
			return errors.New("this is not a cursor of the trail")
		}
		*c = append(*c, position{runner, sequence})
	}
	return nil
}

// Type names the value in a flag's help.
func (Cursor) Type() string { return "cursor" }
