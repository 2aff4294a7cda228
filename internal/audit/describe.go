package audit

import (
	"fmt"
	"slices"
	"strings"
)

// Describe says in one line what an event is about.
func (e Event) Describe() string {
	parts := []string{e.Schedule, e.Artifact, e.Destination}
	if d := e.Declaration; d != nil {
		parts = append(parts, fmt.Sprintf("%s %s, revision %d", d.Kind, d.Name, d.Revision))
	}
	if r := e.Restore; r != nil {
		parts = append(parts, fmt.Sprintf("request %q into %s", r.RequestID, r.Into))
		if r.Unverified != "" {
			parts = append(parts, "UNVERIFIED: "+r.Unverified)
		}
	}
	return strings.Join(slices.DeleteFunc(append(parts, e.Detail), func(p string) bool { return p == "" }), ", ")
}
