package web

import (
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
)

// bar is one run in a strip or a plot. Its measures are percentages, since the policy allows no inline style.
type bar struct {
	Run, Class, Label string
	X, Y, Height      float64
}

// plot has a place for each of a slot's recent runs, with the newest at the right.
type plot struct {
	Name string
	// Summary is for those who cannot see it.
	Summary     string
	Top, Latest string
	From, To    time.Time
	Bars        []bar
}

// BarWidth leaves a gap between bars.
func (plot) BarWidth() float64 { return 72.0 / queue.MaxRecent }

func newBar(runs []queue.Outcome, i int, height float64, detail string) bar {
	run := runs[i]
	class := string(run.Status)
	if run.Suspect {
		class = "suspect"
	}
	place := queue.MaxRecent - len(runs) + i
	return bar{run.Run, class, fmt.Sprintf("%s: %s, %s", moment(run.StartedAt), class, detail), float64(place) * 100 / queue.MaxRecent, 100 - height, height}
}

// newStrip draws trouble taller, so that colour is not the only sign of it.
func newStrip(runs []queue.Outcome) plot {
	var p plot
	clean := 0
	for i, run := range runs {
		height := 100.0
		if run.Status == queue.Succeeded && !run.Suspect {
			height, clean = 60, clean+1
		}
		p.Bars = append(p.Bars, newBar(runs, i, height, took(run.Took)))
	}
	p.Summary = fmt.Sprintf("%d of the last %d runs went well", clean, len(runs))
	return p
}

// newPlot starts at zero. It needs at least one run.
func newPlot[T ~int64](name string, runs []queue.Outcome, measure func(queue.Outcome) T, format func(T) string) plot {
	var top T
	latest := "none"
	for _, run := range runs {
		if top = max(top, measure(run)); run.Size > 0 {
			latest = format(measure(run))
		}
	}
	p := plot{Name: name, Top: format(top), Latest: latest, From: runs[0].StartedAt, To: runs[len(runs)-1].StartedAt}
	p.Summary = fmt.Sprintf("%s of the last %d runs: at most %s, and %s for the latest backup", name, len(runs), p.Top, p.Latest)
	for i, run := range runs {
		const leastHeight = 3 // a failure has no size, and must still show
		p.Bars = append(p.Bars, newBar(runs, i, max(leastHeight, 100*float64(measure(run))/float64(max(top, 1))), format(measure(run))))
	}
	return p
}
