package spec

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/cadence"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/retention"
)

// Schedule says what is backed up, where to, for whom and when.
type Schedule struct {
	Name         string   `json:"name"`
	Source       string   `json:"source"`
	Destinations []string `json:"destinations"`
	Recipients   []string `json:"recipients"`
	Timing
	Paused           *bool      `json:"paused,omitzero"`
	RunOnCreate      *bool      `json:"run_on_create,omitzero"`
	Timeout          Duration   `json:"timeout,omitzero"`
	MaxAge           Duration   `json:"max_age,omitzero"`
	CompressionLevel *int       `json:"compression_level,omitzero"`
	BandwidthLimit   Size       `json:"bandwidth_limit,omitzero"`
	MaxSize          Size       `json:"max_size,omitzero"`
	ShrinkLimit      *float64   `json:"shrink_limit,omitzero"`
	Retention        *Retention `json:"retention,omitzero"`
}

// Timing is when a schedule is due. Exactly one of Every and Cron is set.
type Timing struct {
	Every    Duration `json:"every,omitzero"`
	Cron     string   `json:"cron,omitzero"`
	Timezone string   `json:"timezone,omitzero"`
	Jitter   Duration `json:"jitter,omitzero"`
}

// Retention says which backups stay. Each field keeps backups of its own.
type Retention struct {
	Last    *int     `json:"last,omitzero"`
	Hourly  *int     `json:"hourly,omitzero"`
	Daily   *int     `json:"daily,omitzero"`
	Weekly  *int     `json:"weekly,omitzero"`
	Monthly *int     `json:"monthly,omitzero"`
	Yearly  *int     `json:"yearly,omitzero"`
	Within  Duration `json:"within,omitzero"`
}

// Kind implements Declaration.
func (Schedule) Kind() Kind { return KindSchedule }

// DeclaredName implements Declaration.
func (s Schedule) DeclaredName() string { return s.Name }

// Keys returns the distinct recipients.
func (s Schedule) Keys() []keys.Recipient { return parsedRecipients(s.Recipients) }

// IsPaused reports whether only manual backups run.
func (s Schedule) IsPaused() bool { return valueOr(s.Paused, false) }

// RunsOnCreate reports whether the first backup is due at once.
func (s Schedule) RunsOnCreate() bool { return valueOr(s.RunOnCreate, true) }

// TimeLimit is how long one run may take.
func (s Schedule) TimeLimit() time.Duration { return s.Timeout.Or(day) }

// Level is the gzip level.
func (s Schedule) Level() int { return valueOr(s.CompressionLevel, 1) }

// ShrinkFraction is the share of the last accepted size under which a backup is suspect.
func (s Schedule) ShrinkFraction() float64 { return valueOr(s.ShrinkLimit, 0.5) }

// Policy is the schedule's retention, which keeps everything when none is declared.
func (s Schedule) Policy() retention.Policy {
	r := valueOr(s.Retention, Retention{})
	policy := retention.Policy{
		Last: valueOr(r.Last, 0), Hourly: valueOr(r.Hourly, 0), Daily: valueOr(r.Daily, 0),
		Weekly: valueOr(r.Weekly, 0), Monthly: valueOr(r.Monthly, 0), Yearly: valueOr(r.Yearly, 0),
		Within: r.Within.Or(0), Zone: s.zone(),
	}
	if policy.Within > 0 {
		policy.Due = s.Cadence(time.Unix(0, 0), "") // only the spacing matters
	}
	return policy
}

func (t Timing) zone() *time.Location {
	if zone, err := cadence.Zone(t.Timezone); err == nil {
		return zone
	}
	return time.UTC
}

// Cadence returns the due times of a validated timing that was set at start.
// seed fixes its share of the jitter.
func (t Timing) Cadence(start time.Time, seed string) cadence.Cadence {
	due := cadence.Every(t.Every.Or(day), start)
	if t.Cron != "" {
		due, _ = cadence.Cron(t.Cron, t.zone())
	}
	return cadence.Jittered(due, t.Jitter.Or(0), seed)
}

// SameAs reports whether two timings differ in spelling at most.
func (t Timing) SameAs(other Timing) bool {
	return t.Every.Or(0) == other.Every.Or(0) && slices.Equal(strings.Fields(t.Cron), strings.Fields(other.Cron)) &&
		t.Jitter.Or(0) == other.Jitter.Or(0) && (t.Cron == "" || cmp.Or(t.Timezone, "UTC") == cmp.Or(other.Timezone, "UTC"))
}

// Validate returns the problems of the timing alone.
func (t Timing) Validate() Problems { return validate(t.check) }

func (t Timing) check(c checker) {
	if notExactlyOne(string(t.Every), t.Cron) {
		c.failf("a timing needs exactly one of every and cron")
	}
	c.optional("every", string(t.Every), lasting("1s", "366d"))
	c.optional("cron", t.Cron, func(expression string) error {
		_, err := cadence.Cron(expression, time.UTC)
		return err
	})
	c.optional("timezone", t.Timezone, parses(cadence.Zone))
	c.optional("jitter", string(t.Jitter), lasting("0s", "366d"))
}

// Validate implements Declaration.
func (s Schedule) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", s.Name, CheckName)
		c.required("source", s.Source, CheckName)
		c.each("destinations", s.Destinations, CheckName)
		if len(s.Destinations) == 0 || len(s.Destinations) > 16 {
			c.at("destinations").failf("a schedule needs 1 to 16 destinations")
		}
		for i, name := range s.Destinations {
			if name != Unknown && slices.Contains(s.Destinations[:i], name) {
				c.at("destinations").failf("%q is named twice", name)
			}
		}
		c.each("recipients", s.Recipients, parses(keys.ParseRecipient))
		if len(s.Recipients) == 0 || len(s.Recipients) > 100 {
			c.at("recipients").failf("a schedule needs 1 to 100 recipients")
		}
		c.at("recipients").report(keys.CheckMix(s.Keys()))
		s.check(c)
		c.optional("timeout", string(s.Timeout), lasting("1s", "366d"))
		c.optional("max_age", string(s.MaxAge), lasting("1s", "3660d"))
		c.between("compression_level", s.CompressionLevel, 0, 9)
		c.optional("bandwidth_limit", string(s.BandwidthLimit), sized("1KB", "1EB"))
		c.optional("max_size", string(s.MaxSize), sized("1KB", "1EB"))
		if limit := s.ShrinkFraction(); limit < 0 || limit > 1 {
			c.at("shrink_limit").failf("%v is not a fraction between 0 and 1", limit)
		}
		if s.Retention != nil {
			s.Retention.check(c.at("retention"))
		}
	})
}

func (r Retention) check(c checker) {
	keepsSome := r.Within != ""
	for _, tier := range []struct {
		field string
		count *int
	}{{"last", r.Last}, {"hourly", r.Hourly}, {"daily", r.Daily}, {"weekly", r.Weekly}, {"monthly", r.Monthly}, {"yearly", r.Yearly}} {
		c.between(tier.field, tier.count, 0, 1_000_000)
		keepsSome = keepsSome || valueOr(tier.count, 0) != 0
	}
	c.optional("within", string(r.Within), lasting("1s", "36500d"))
	if !keepsSome {
		c.failf("this retention keeps nothing: set a count or within, or remove the block to keep everything")
	}
}

// Advice returns what is allowed but seldom meant.
func (s Schedule) Advice() Problems {
	return validate(func(c checker) {
		if !slices.Contains(s.Recipients, Unknown) && len(s.Keys()) == 1 {
			c.at("recipients").failf("schedule %q has only one recipient: if its identity is lost, so is every backup; add a second one that is kept offline", s.Name)
		}
		if age := s.MaxAge.Or(0); age > 0 && age <= s.Every.Or(0) {
			c.at("max_age").failf("schedule %q runs every %s, so with a max_age of %s it is overdue before each backup", s.Name, s.Every, s.MaxAge)
		}
		if s.Every.Or(time.Minute) < time.Minute {
			c.at("every").failf("schedule %q makes a full backup every %s, which is under a minute", s.Name, s.Every)
		}
	})
}
