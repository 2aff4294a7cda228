// Package cadence says when a schedule is due. It does no I/O and reads no clock.
package cadence

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a schedule must mean the same on a host without a zone database

	cron "github.com/netresearch/go-cron"
)

// Cadence is an endless series of due times.
type Cadence interface {
	// Next returns the first due time after t.
	Next(t time.Time) time.Time
}

// Every is due at each whole interval after start.
func Every(interval time.Duration, start time.Time) Cadence { return every{interval, start} }

type every struct {
	interval time.Duration
	start    time.Time
}

func (e every) Next(t time.Time) time.Time {
	if t.Before(e.start) {
		t = e.start
	}
	return t.Add(e.interval - t.Sub(e.start)%e.interval)
}

// Zone loads an IANA time zone. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not an IANA time zone, such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom)

// Cron follows a five-field expression on the wall clock of zone. A time that
// a change of clocks skips is due at the change, and one that it repeats is due
// the first time. An expression that names every hour keeps its rhythm instead.
func Cron(expression string, zone *time.Location) (Cadence, error) {
	fields := strings.Fields(expression)
	if len(fields) != 5 {
		return nil, fmt.Errorf("%q has %d fields, and cron takes five: minute, hour, day of month, month, day of week", expression, len(fields))
	}
	parsed, err := cronParser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("%q is not a cron expression: %w", expression, err)
	}
	schedule, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, errors.New("only five-field cron expressions are supported")
	}
	schedule.Location = time.UTC
	schedule.MaxSearchYears = 9 // 29 February can be eight years away
	if schedule.Next(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%q is never due: no such day exists in that month", expression)
	}
	const allHours = 1<<24 - 1
	return wallClock{schedule, zone, schedule.Hour&allHours == allHours}, nil
}

// wallClock evaluates its schedule on clock readings, written as UTC, so that
// the rules for changes of clocks are the ones here and not the parser's.
type wallClock struct {
	schedule *cron.SpecSchedule
	zone     *time.Location
	hourly   bool
}

func (w wallClock) Next(t time.Time) time.Time {
	t = t.UTC()
	offset, end := w.period(t)
	if w.hourly {
		for {
			if next := w.schedule.Next(t.Add(offset)).Add(-offset); end.IsZero() || next.Before(end) {
				return next
			}
			t = end.Add(-time.Second)
			offset, end = w.period(end)
		}
	}
	// A reading after t's is already past when the clocks are repeating it.
	for reading := t.Add(offset); ; {
		reading = w.schedule.Next(reading)
		if next := w.reaches(reading); next.After(t) {
			return next
		}
	}
}

// reaches returns the first moment at which the clock shows reading or later.
// time.Date would answer differently east and west of Greenwich.
func (w wallClock) reaches(reading time.Time) time.Time {
	for start := reading.Add(-24 * time.Hour); ; {
		offset, end := w.period(start)
		moment := reading.Add(-offset)
		if moment.Before(start) {
			return start
		}
		if end.IsZero() || moment.Before(end) {
			return moment
		}
		start = end
	}
}

// period returns the zone's offset at t, and a later time until which it holds, or zero for ever.
func (w wallClock) period(t time.Time) (time.Duration, time.Time) {
	_, seconds := t.In(w.zone).Zone()
	_, end := t.In(w.zone).ZoneBounds()
	if !end.IsZero() && !end.After(t) { // ZoneBounds ends a leap year a day early
		end = end.Add(24 * time.Hour)
	}
	return time.Duration(seconds) * time.Second, end.UTC()
}

// Jittered delays every due time by the same amount below limit, fixed by seed.
func Jittered(c Cadence, limit time.Duration, seed string) Cadence {
	if limit <= 0 {
		return c
	}
	hash := sha256.Sum256([]byte(seed))
	return delayed{c, time.Duration(binary.BigEndian.Uint64(hash[:]) % uint64(limit))}
}

type delayed struct {
	Cadence
	delay time.Duration
}

func (d delayed) Next(t time.Time) time.Time { return d.Cadence.Next(t.Add(-d.delay)).Add(d.delay) }
