package spec

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// ScratchPrefix starts the name of each database that a drill makes.
const ScratchPrefix = "agecask_drill_"

// Drill restores a schedule's backups under a scratch name, to prove that they load.
type Drill struct {
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	Target   string `json:"target"`
	Pick     string `json:"pick,omitzero"`
	Timing
	Paused      *bool        `json:"paused,omitzero"`
	RunOnCreate *bool        `json:"run_on_create,omitzero"`
	Timeout     Duration     `json:"timeout,omitzero"`
	Checks      []DrillCheck `json:"check,omitempty"`
}

// DrillCheck is a question that the restored database must answer as expected.
type DrillCheck struct {
	Name   string  `json:"name,omitzero"`
	Query  string  `json:"query,omitzero"`
	Expect *string `json:"expect,omitzero"`
}

// Kind implements Declaration.
func (Drill) Kind() Kind { return KindDrill }

// DeclaredName implements Declaration.
func (d Drill) DeclaredName() string { return d.Name }

// PicksAtRandom reports whether any good backup may be drilled, and not only the latest.
func (d Drill) PicksAtRandom() bool { return d.Pick == "random" }

// IsPaused reports whether it runs only when asked.
func (d Drill) IsPaused() bool { return valueOr(d.Paused, false) }

// RunsOnCreate reports whether it is first due as soon as there is a backup.
func (d Drill) RunsOnCreate() bool { return valueOr(d.RunOnCreate, true) }

// TimeLimit is how long one run may take.
func (d Drill) TimeLimit() time.Duration { return d.Timeout.Or(day) }

// Judge refuses an answer. Without Expect it takes only what the engines print for true, or a count above zero.
func (c DrillCheck) Judge(answer string) error {
	if c.Expect != nil {
		if answer != *c.Expect {
			return fmt.Errorf("it answered %.100q, and should answer %.100q", answer, *c.Expect)
		}
		return nil
	}
	if number, _ := strconv.ParseFloat(answer, 64); number > 0 || slices.Contains([]string{"t", "true"}, answer) {
		return nil
	}
	return fmt.Errorf("it answered %.100q, which is neither true nor a number above zero", answer)
}

// Validate implements Declaration.
func (d Drill) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", d.Name, CheckName)
		c.required("schedule", d.Schedule, CheckName)
		c.required("target", d.Target, CheckName)
		c.optional("pick", d.Pick, oneOf("latest", "random"))
		d.check(c)
		c.optional("timeout", string(d.Timeout), lasting("1s", "366d"))
		if len(d.Checks) > 100 {
			c.at("check").failf("a drill takes up to 100 checks")
		}
		for _, check := range d.Checks {
			if check.Name == "" || check.Query == "" {
				c.at("check").failf("each needs a name and a query")
			}
			c.optional("check", check.Name, plainText)
			c.optional("check", check.Query, plainText)
		}
	})
}
