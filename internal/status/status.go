// Package status says how every schedule and runner of a workspace stands. It
// is the one home of health: Facts are read from the store, and judged by the
// clock without further reading. It never writes.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// State is the one word that sums up a schedule.
type State string

// The states of a schedule.
const (
	Blocked State = "blocked"
	Failing State = "failing"
	Suspect State = "suspect"
	Damaged State = "damaged"
	Overdue State = "overdue"
	Running State = "running"
	Paused  State = "paused"
	Waiting State = "waiting"
	OK      State = "ok"
)

// troubles are the states that need a person. A schedule that has several shows the first.
var troubles = []State{Blocked, Failing, Suspect, Damaged, Overdue}

// Schedule is how one schedule stands.
type Schedule struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Runner string `json:"runner"`
	State  State  `json:"state"`
	// Problem is the cause of a state that needs a person.
	Problem      string           `json:"problem,omitzero"`
	Latest       *catalog.Summary `json:"latest"`
	Destinations []Destination    `json:"destinations"`
	Running      *queue.Run       `json:"running"`
	LastRun      *queue.Run       `json:"last_run"`
	LastSuccess  *queue.Run       `json:"last_success"`
	LastFailure  *queue.Run       `json:"last_failure"`
	NextDue      *time.Time       `json:"next_due"`

	Totals map[queue.Status]int `json:"-"`
	// Recent is oldest first.
	Recent []queue.Outcome `json:"-"`
}

// Destination is how one schedule stands on one destination.
type Destination struct {
	Name string `json:"name"`
	// LastGood is when the newest proven, unsuspected backup with a good copy here was started.
	LastGood *time.Time `json:"last_good"`
	// OverdueAt is nil for a paused schedule without a max_age.
	OverdueAt *time.Time `json:"overdue_at"`
	Overdue   bool       `json:"overdue"`
}

// Runner is how one runner stands.
type Runner struct {
	Name string `json:"name"`
	// Hosts has an entry for each running daemon.
	Hosts []string `json:"hosts"`
	// Stopped is set when it has none, and should. One that makes single passes need not.
	Stopped bool `json:"stopped"`
}

// Problem is something that needs a person. It is the same problem for as long as its Subject is.
type Problem struct {
	Subject
	// Count is how many copies or destinations have it, where several can.
	Count   int    `json:"count,omitzero"`
	Message string `json:"message"`
}

// Subject says what is wrong with which declaration. Kind and Name are empty for the store's own records.
type Subject struct {
	Event       spec.Event `json:"event"`
	Kind        spec.Kind  `json:"kind,omitzero"`
	Name        string     `json:"name,omitzero"`
	Destination string     `json:"destination,omitzero"`
	// Drilled is the schedule of a drill.
	Drilled string `json:"schedule,omitzero"`
}

// Concerns returns the schedule that the subject is, or is a drill of, if any.
func (s Subject) Concerns() string { return cmp.Or(s.Schedule(), s.Drilled) }

// Schedule is empty unless the subject is one.
func (s Subject) Schedule() string {
	if s.Kind != spec.KindSchedule {
		return ""
	}
	return s.Name
}

func (p Problem) String() string {
	if p.Kind == "" {
		return p.Message
	}
	return fmt.Sprintf("%s %q: %s", p.Kind, p.Name, p.Message)
}

// Report is how a workspace stands.
type Report struct {
	Schedules []Schedule  `json:"schedules"`
	Drills    []Drill     `json:"drills"`
	Runners   []Runner    `json:"runners"`
	Uncovered []Uncovered `json:"uncovered"`
	// Problems need a person. Notices may not.
	Problems []Problem `json:"problems"`
	Notices  []string  `json:"notices"`
	// Partial is set when there were too many bad copies to read, so the problems about copies may not be all.
	Partial bool `json:"-"`
}

// Healthy reports whether nothing needs a person.
func (r Report) Healthy() bool { return len(r.Problems) == 0 }

func (r *Report) add(p Problem) { r.Problems = append(r.Problems, p) }

// Read returns a workspace's report. Its cost follows the number of declarations, and not of backups.
func Read(ctx context.Context, w store.Workspace) (Report, error) {
	facts, err := readFacts(ctx, w)
	if err != nil {
		return Report{}, err
	}
	r := facts.Judge(time.Now())
	r.noteStates(facts.sifted)
	return r, r.readNotices(ctx, w, facts.set)
}

// Of narrows a report to one schedule, its drills and runner, and the problems of the store itself.
func (r Report) Of(schedule string) Report {
	r.Schedules = slices.DeleteFunc(slices.Clone(r.Schedules), func(s Schedule) bool { return s.Name != schedule })
	r.Drills = slices.DeleteFunc(slices.Clone(r.Drills), func(d Drill) bool { return d.Schedule != schedule })
	runner := ""
	if len(r.Schedules) > 0 {
		runner = r.Schedules[0].Runner
	}
	r.Runners = slices.DeleteFunc(slices.Clone(r.Runners), func(other Runner) bool { return other.Name != runner })
	r.Problems = slices.DeleteFunc(slices.Clone(r.Problems), func(p Problem) bool {
		return p.Kind != "" && p.Concerns() != schedule && (p.Kind != spec.KindRunner || p.Name != runner)
	})
	if len(r.Schedules) == 0 {
		r.add(Problem{Message: declared.Undeclared{Kind: spec.KindSchedule, Name: schedule}.Error()})
	}
	return r
}
