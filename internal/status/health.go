package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The default max_age gives a due backup half an interval, within these bounds, to get its turn and be retried.
const (
	leastGrace = time.Minute
	mostGrace  = 12 * time.Hour
)

// NeedsPerson reports whether a schedule in this state has a problem.
func (s State) NeedsPerson() bool { return slices.Contains(troubles, s) }

// overdueAt returns when a schedule becomes overdue, or nil for never. since is
// the start of its last good backup, and took how long a backup takes.
func overdueAt(s spec.Schedule, since time.Time, took time.Duration, seed string) *time.Time {
	if s.MaxAge != "" {
		return wholeSecond(since.Add(s.MaxAge.Or(0)))
	}
	if s.IsPaused() {
		return nil
	}
	due := s.Cadence(since, seed)
	next := due.Next(since)
	grace := min(max(due.Next(next).Sub(next)/2, leastGrace), mostGrace)
	return wholeSecond(next.Add(grace + took))
}

func wholeSecond(t time.Time) *time.Time {
	return new(t.Add(time.Second - 1).Truncate(time.Second).UTC())
}

// Judge returns the report of a moment. It is a pure function.
func (f *Facts) Judge(now time.Time) Report {
	r := f.rest
	r.Schedules, r.Problems = make([]Schedule, 0, len(f.schedules)), []Problem{}
	r.Notices = append([]string{}, r.Notices...)
	for _, facts := range f.schedules {
		s, findings := facts.judge(now, f.copies[facts.Name])
		r.Schedules = append(r.Schedules, s)
		for _, found := range findings {
			r.add(found.Problem)
		}
	}
	r.Problems = append(r.Problems, f.rest.Problems...)
	return r
}

// finding is a problem of a schedule, and the state that it puts the schedule in.
type finding struct {
	State
	Problem
}

func about(schedule string, state State, event spec.Event, message string) finding {
	return finding{state, Problem{Event: event, Kind: spec.KindSchedule, Name: schedule, Message: message}}
}

func (f scheduleFacts) judge(now time.Time, ofCopies []finding) (Schedule, []finding) {
	s, findings := f.Schedule, slices.Concat(f.findings, ofCopies)
	s.Destinations = slices.Clone(s.Destinations)
	var late []string
	for i, d := range s.Destinations {
		if d.OverdueAt == nil || now.Before(*d.OverdueAt) {
			continue
		}
		s.Destinations[i].Overdue = true
		last := "has no good backup"
		if d.LastGood != nil {
			last += " since " + d.LastGood.Format(time.RFC3339)
		}
		late = append(late, fmt.Sprintf("destination %q %s, and needed one by %s", d.Name, last, d.OverdueAt.Format(time.RFC3339)))
	}
	if len(late) > 0 {
		overdue := about(s.Name, Overdue, spec.EventOverdue, "overdue: "+strings.Join(late, "; "))
		overdue.Count = len(late)
		findings = append(findings, overdue)
	}
	slices.SortStableFunc(findings, func(a, b finding) int {
		return cmp.Compare(slices.Index(troubles, a.State), slices.Index(troubles, b.State))
	})
	if len(findings) > 0 {
		s.State, s.Problem = findings[0].State, findings[0].Message
	}
	return s, findings
}

// overdueBetween reports whether a destination becomes overdue after one moment, and by another.
func (f scheduleFacts) overdueBetween(after, by time.Time) bool {
	return slices.ContainsFunc(f.Destinations, func(d Destination) bool {
		return d.OverdueAt != nil && d.OverdueAt.After(after) && !d.OverdueAt.After(by)
	})
}

// nextDeadline returns the first moment after now at which the clock alone changes the report, or zero.
func (f *Facts) nextDeadline(now time.Time) (next time.Time) {
	consider := func(t *time.Time) {
		if t != nil && t.After(now) && (next.IsZero() || t.Before(next)) {
			next = *t
		}
	}
	for _, s := range f.schedules {
		for _, d := range s.Destinations {
			consider(d.OverdueAt)
		}
	}
	for _, d := range f.rest.Drills {
		consider(&d.changesAt)
	}
	return next
}
