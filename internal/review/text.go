package review

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Text is the review for a person to read, one fact on each line.
func (r Review) Text() string {
	a, o := r.Artifact, r.Options
	var lines []string
	add := func(label, fact string) {
		if fact != "" {
			lines = append(lines, fmt.Sprintf("%-11s %s", label, strings.ReplaceAll(fact, "\n", `\n`)))
		}
	}
	proof := "proven"
	if r.Unverified != "" {
		proof = "UNVERIFIED"
	}
	add("Backup", fmt.Sprintf("%s (%s, %s)", a.ID, a.Engine, proof))
	add("Of", fmt.Sprintf("source %s, schedule %s", a.Source, a.Schedule))
	add("Made", fmt.Sprintf("%s, %s ago", a.CreatedAt.UTC().Format(time.RFC3339), r.Age()))
	add("Size", humanize.IBytes(uint64(a.Size)))
	add("SHA-256", string(a.SHA256))
	add("Covers", strings.Join(a.Covers, "; "))
	add("Leaves out", strings.Join(a.LeavesOut, "; "))
	if r.Target.Name != "" {
		add("Target", fmt.Sprintf("source %s (%s), by runner %s", r.Target.Name, r.Target.Location, r.Target.Runner))
	} else if r.Target.Location != o.Into {
		add("Target", r.Target.Location)
	}
	add("Into", r.RestoredTo())
	if o.Swap {
		add("Old data", o.Into)
	}
	add("Only", strings.Join(o.Only, ", "))
	for _, warning := range r.Warnings {
		add("Warning", warning)
	}
	return strings.Join(lines, "\n")
}
