package cadence

import (
	"flag"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

func cronIn(t rapid.TB, expression, name string) (Cadence, *time.Location) {
	zone, err := Zone(name)
	if err != nil {
		t.Fatal(err)
	}
	c, err := Cron(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return c, zone
}

func TestCronDueTimes(t *testing.T) {
	const berlin, newYork, lordHowe = "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"
	for name, c := range map[string]struct{ cron, zone, from, want string }{
		"skipped time":           {"30 2 * * *", berlin, "2027-03-27 00:00", "03-27 02:30 +0100, 03-28 03:00 +0200, 03-29 02:30 +0200"},
		"repeated time":          {"30 2 * * *", berlin, "2027-10-30 00:00", "10-30 02:30 +0200, 10-31 02:30 +0200, 11-01 02:30 +0100"},
		"skipped in the west":    {"30 2 * * *", newYork, "2027-03-14 00:00", "03-14 03:00 -0400, 03-15 02:30 -0400"},
		"repeated in the west":   {"30 1 * * *", newYork, "2027-11-07 00:00", "11-07 01:30 -0400, 11-08 01:30 -0500"},
		"skipped times coalesce": {"0,30 2,3 * * *", berlin, "2027-03-28 00:00", "03-28 03:00 +0200, 03-28 03:30 +0200, 03-29 02:00 +0200"},
		"half an hour skipped":   {"15,40 2 * * *", lordHowe, "2027-10-03 00:00", "10-03 02:30 +1100, 10-03 02:40 +1100, 10-04 02:15 +1100"},
		"half an hour repeated":  {"45 1 * * *", lordHowe, "2027-04-04 00:00", "04-04 01:45 +1100, 04-05 01:45 +1030"},
		"midnight skipped":       {"0 0 * * *", "America/Havana", "2024-03-09 12:00", "03-10 01:00 -0400, 03-11 00:00 -0400"},
		"midnight repeated":      {"0 0 * * *", "America/Havana", "2024-11-02 12:00", "11-03 00:00 -0400, 11-04 00:00 -0500"},
		"a whole day skipped":    {"0 12 * * *", "Pacific/Apia", "2011-12-29 13:00", "12-31 00:00 +1400, 12-31 12:00 +1400"},
		"hourly in spring":       {"30 * * * *", berlin, "2027-03-28 01:00", "03-28 01:30 +0100, 03-28 03:30 +0200, 03-28 04:30 +0200"},
		"hourly in autumn":       {"0 * * * *", berlin, "2027-10-31 00:30", "10-31 01:00 +0200, 10-31 02:00 +0200, 10-31 02:00 +0100, 10-31 03:00 +0100"},
		"hourly past two shifts": {"0 * 25 12 *", berlin, "2027-01-02 00:00", "12-25 00:00 +0100, 12-25 01:00 +0100"},
		"hourly, leap year ends": {"0 * * * *", berlin, "2040-12-31 22:30", "12-31 23:00 +0100, 01-01 00:00 +0100, 01-01 01:00 +0100, 01-01 02:00 +0100"},
		"day of month or week":   {"0 0 13 * 5", "", "2027-01-02 00:00", "01-08 00:00 +0000, 01-13 00:00 +0000, 01-15 00:00 +0000"},
		"Sunday as 7":            {"0 0 * * 7", "", "2027-01-02 00:00", "01-03 00:00 +0000, 01-10 00:00 +0000"},
		"a range up to 7":        {"0 0 * * 6-7", "", "2027-01-01 00:00", "01-02 00:00 +0000, 01-03 00:00 +0000, 01-09 00:00 +0000"},
		"29 February past 2100":  {"0 0 29 2 *", "", "2096-03-01 00:00", "02-29 00:00 +0000"},
	} {
		t.Run(name, func(t *testing.T) {
			cadence, zone := cronIn(t, c.cron, c.zone)
			due, err := time.ParseInLocation("2006-01-02 15:04", c.from, zone)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for range strings.SplitSeq(c.want, ", ") {
				due = cadence.Next(due)
				got = append(got, due.In(zone).Format("01-02 15:04 -0700"))
			}
			if strings.Join(got, ", ") != c.want {
				t.Errorf("got %q, want %s", got, c.want)
			}
		})
	}
}

func TestBadCronSaysWhy(t *testing.T) {
	for expression, want := range map[string]string{
		"0 3 31 4 *":       "never due",
		"0 3 30 2 *":       "never due",
		"0 30 2 * * *":     "has 6 fields",
		"@daily":           "has 1 fields",
		"60 * * * *":       "not a cron expression",
		"*/0 * * * *":      "not a cron expression",
		"0 0 * * 8":        "not a cron expression",
		"TZ=UTC 0 3 * *":   "not a cron expression",
		"TZ=UTC 0 3 * * *": "has 6 fields",
	} {
		if _, err := Cron(expression, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expression, err, want)
		}
	}
}

func TestZonesThatDependOnTheHostAreRefused(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "Europe/Berln", "/etc/localtime"} {
		if _, err := Zone(name); err == nil {
			t.Errorf("%q is accepted", name)
		}
	}
}

var start = time.Date(2027, 1, 2, 3, 4, 5, 0, time.UTC)

func TestEveryCountsFromItsStart(t *testing.T) {
	for from, want := range map[time.Duration]time.Duration{-5 * time.Hour: time.Hour, 0: time.Hour, time.Hour - 1: time.Hour, time.Hour: 2 * time.Hour, 1000*time.Hour + 1: 1001 * time.Hour} {
		if got := Every(time.Hour, start).Next(start.Add(from)).Sub(start); got != want {
			t.Errorf("after %s: got %s, want %s", from, got, want)
		}
	}
}

func TestJitterIsFixedByItsSeed(t *testing.T) {
	delays := map[time.Duration]bool{}
	for _, seed := range []string{"shop", "shop-2", "mail"} {
		jittered := func() Cadence { return Jittered(Every(time.Hour, start), 10*time.Minute, seed) }
		first := jittered().Next(start)
		delay := first.Sub(start) - time.Hour
		if gap := jittered().Next(first).Sub(first); delay < 0 || delay >= 10*time.Minute || gap != time.Hour {
			t.Errorf("%s: delay %s, then a gap of %s", seed, delay, gap)
		}
		delays[delay.Truncate(time.Second)] = true
	}
	if len(delays) != 3 {
		t.Errorf("seeds share a delay: %v", delays)
	}
}

func TestSeriesIsTheSameFromAnyStartingPoint(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Africa/Casablanca", "Antarctica/Troll"} {
		rapid.Check(t, func(t *rapid.T) {
			pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "field") }
			c, zone := cronIn(t, pick("0", "30", "15,40", "*/20")+" "+pick("*", "0", "2", "23", "1-3", "*/2")+" "+pick("* * *", "* * 0", "1 1 *"), name)
			c = Jittered(c, time.Duration(rapid.IntRange(0, 90).Draw(t, "jitter"))*time.Minute, name)
			// Start shortly before a change of clocks.
			_, change := time.Date(rapid.IntRange(2024, 2060).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, zone).ZoneBounds()
			if change.IsZero() {
				change = start
			}
			from := change.Add(-time.Duration(rapid.IntRange(0, 4*3600).Draw(t, "lead")) * time.Second)
			for range 12 {
				next := c.Next(from)
				if !next.After(from) {
					t.Fatalf("after %s comes %s", from, next)
				}
				for _, between := range []time.Time{next.Add(-1), from.Add(time.Duration(rapid.Int64Range(0, int64(next.Sub(from))-1).Draw(t, "between")))} {
					if got := c.Next(between); !got.Equal(next) {
						t.Fatalf("after %s comes %s, but after %s comes %s", from, next, between, got)
					}
				}
				from = next
			}
		})
	}
}
