// Package retention decides which backups to keep, and says why. It does no
// I/O and reads no clock: ages count from the newest backup, and leave out
// the latest outage, which is also how a clock that jumped ahead looks.
package retention

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/cadence"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

const (
	// shortestOutage is longer than a restart takes, and sureOutage than the pause of a monthly schedule.
	shortestOutage = time.Hour
	sureOutage     = 32 * 24 * time.Hour
	// longestPause is what no schedule or hold leaves between the backups that stay, unless a clock was wrong.
	longestPause = 10 * 366 * 24 * time.Hour
)

// Policy is a declared retention. The zero Policy keeps everything.
type Policy struct {
	Last, Hourly, Daily, Weekly, Monthly, Yearly int
	Within                                       time.Duration
	// Zone is where hours, days and weeks begin. Nil is UTC.
	Zone *time.Location
	// Due tells an outage from the schedule's own pauses. It is set with Within, and only then.
	Due cadence.Cadence
}

// isOutage reports whether a pause is not the schedule's own, and would age out every backup before it at once.
func (p Policy) isOutage(from, to time.Time) bool {
	pause := to.Sub(from)
	if p.Within == 0 || pause <= max(p.Within, shortestOutage) {
		return false
	}
	skippedOne := !p.Due.Next(p.Due.Next(from)).After(to)
	return skippedOne || pause > sureOutage
}

// Backup is one backup of one series, on one destination.
type Backup struct {
	Time       time.Time
	Recipients []digest.SHA256
	// Exempt says why the backup is outside retention: it stays and fills no slot.
	Exempt string
	// Protected says why the backup cannot go now. It fills a slot like any other.
	Protected string
}

// Verdict holds the reasons to keep one backup. With none, it is removed.
type Verdict []string

// Keep reports whether the backup stays.
func (v Verdict) Keep() bool { return len(v) > 0 }

// tier keeps the newest backup in each of its newest periods.
type tier struct {
	name   string
	left   int
	period func(time.Time) string
	filled string
}

func (p Policy) tiers() []tier {
	zone := cmp.Or(p.Zone, time.UTC)
	layout := func(l string) func(time.Time) string {
		return func(t time.Time) string { return t.In(zone).Format(l) }
	}
	week := func(t time.Time) string {
		year, week := t.In(zone).ISOWeek()
		return fmt.Sprintf("%d-W%02d", year, week)
	}
	return []tier{
		{name: "hourly", left: p.Hourly, period: layout("2006-01-02 15h MST")},
		{name: "daily", left: p.Daily, period: layout("2006-01-02")},
		{name: "weekly", left: p.Weekly, period: week},
		{name: "monthly", left: p.Monthly, period: layout("2006-01")},
		{name: "yearly", left: p.Yearly, period: layout("2006")},
	}
}

// Decide returns a verdict for each backup. They must be given newest first.
func Decide(p Policy, backups []Backup) []Verdict {
	verdicts := make([]Verdict, len(backups))
	tiers := p.tiers()
	var counted []Backup
	var outage time.Duration // the latest
	clockJumped := false
	// served holds the recipients that can open a newer backup which stays.
	served := map[digest.SHA256]bool{}
	for i, b := range backups {
		keep := func(reason string) { verdicts[i] = append(verdicts[i], reason) }
		if b.Exempt != "" {
			keep(b.Exempt)
			continue
		}
		if p == (Policy{Zone: p.Zone}) {
			keep("no retention is declared")
			continue
		}
		if len(counted) > 0 {
			next := counted[len(counted)-1].Time
			if outage == 0 && p.isOutage(b.Time, next) {
				outage = next.Sub(b.Time)
			}
			clockJumped = clockJumped || next.Sub(b.Time) > longestPause
		}
		if clockJumped {
			keep("made before a pause of over ten years: a clock may have been wrong")
		}
		counted = append(counted, b)
		if len(counted) == 1 {
			keep("the newest good backup")
		} else if !slices.ContainsFunc(b.Recipients, func(r digest.SHA256) bool { return served[r] }) {
			keep("the last backup that its recipients can open")
		}
		if len(counted) <= p.Last {
			keep(fmt.Sprintf("last %d of %d", len(counted), p.Last))
		}
		if p.Within > 0 && counted[0].Time.Sub(b.Time)-outage <= p.Within {
			keep("within")
		}
		for t := range tiers {
			if tier := &tiers[t]; tier.left > 0 && tier.period(b.Time) != tier.filled {
				tier.left, tier.filled = tier.left-1, tier.period(b.Time)
				keep(tier.name + " " + tier.filled)
			}
		}
		if b.Protected != "" {
			keep(b.Protected)
		}
		for _, r := range b.Recipients {
			served[r] = served[r] || verdicts[i].Keep()
		}
	}
	return verdicts
}
