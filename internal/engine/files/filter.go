package files

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// filter applies include and exclude to names that are relative to the root.
type filter struct {
	include, exclude []string
	// matched says which of include have matched something.
	matched []bool
}

func newFilter(settings spec.Files) filter {
	return filter{spec.CleanPatterns(settings.Include), spec.CleanPatterns(settings.Exclude), make([]bool, len(settings.Include))}
}

// matches also takes a pattern literally, for a name with brackets in it.
func matches(pattern, name string) bool {
	return pattern == name || doublestar.MatchUnvalidated(pattern, name)
}

func (f filter) excludes(name string) bool {
	return slices.ContainsFunc(f.exclude, func(p string) bool { return matches(p, name) })
}

// includes reports whether a pattern names this entry, and counts that as a match.
func (f filter) includes(name string) bool {
	included := false
	for i, pattern := range f.include {
		if matches(pattern, name) {
			included, f.matched[i] = true, true
		}
	}
	return included
}

// mayIncludeBelow reports whether a directory must be searched.
func (f filter) mayIncludeBelow(dir string) bool {
	depth := strings.Count(dir, "/") + 1
	return slices.ContainsFunc(f.include, func(pattern string) bool {
		elements := strings.Split(pattern, "/")
		if len(elements) <= depth && !strings.Contains(pattern, "**") {
			return false
		}
		head := elements[:min(depth, len(elements))]
		if deep := slices.IndexFunc(head, func(e string) bool { return strings.Contains(e, "**") }); deep >= 0 {
			head = append(head[:deep:deep], "**")
		}
		start := strings.Join(head, "/")
		// Braces with a slash in them cannot be judged an element at a time.
		return strings.Contains(start, "{") && slices.ContainsFunc(elements, unbalanced) || matches(start, dir)
	})
}

func unbalanced(element string) bool {
	return strings.Count(element, "{") != strings.Count(element, "}")
}

func (f filter) unmatched() []string {
	var patterns []string
	for i, pattern := range f.include {
		if !f.matched[i] {
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}
