package status

import (
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func TestWhenAScheduleIsOverdue(t *testing.T) {
	friday := time.Date(2027, 3, 26, 2, 30, 0, 0, time.UTC)
	every := func(d spec.Duration) spec.Schedule { return spec.Schedule{Every: d} }
	cron := func(expression, zone string) spec.Schedule {
		return spec.Schedule{Cron: expression, Timezone: zone}
	}
	for name, c := range map[string]struct {
		schedule    spec.Schedule
		took, after time.Duration
	}{
		"hourly":               {every("1h"), 0, 90 * time.Minute},
		"every second":         {every("1s"), 0, 61 * time.Second},
		"weekly":               {every("1w"), 0, (7*24 + 12) * time.Hour},
		"a slow backup":        {every("1d"), 14 * time.Hour, (24 + 12 + 14) * time.Hour},
		"over a weekend":       {cron("30 2 * * 1-5", ""), 0, (72 + 12) * time.Hour},
		"as the clocks change": {cron("30 3 * * 1,5", "Europe/Berlin"), 0, (71 + 12) * time.Hour},
		"max_age":              {spec.Schedule{Every: "1h", MaxAge: "1d"}, time.Hour, 24 * time.Hour},
		"paused, with max_age": {spec.Schedule{Paused: new(true), MaxAge: "2h"}, 0, 2 * time.Hour},
	} {
		if got := overdueAt(c.schedule, friday, c.took, "").Sub(friday); got != c.after {
			t.Errorf("%s: overdue after %s, want %s", name, got, c.after)
		}
	}
	if at := overdueAt(spec.Schedule{Paused: new(true), Every: "1h"}, friday, 0, ""); at != nil {
		t.Errorf("a paused schedule is overdue at %s", at)
	}
}

func TestJitterNeverMakesAScheduleOverdue(t *testing.T) {
	start := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, timing := range []spec.Timing{{Every: "1h", Jitter: "5h"}, {Cron: "0 * * * *", Jitter: "5h"}} {
		for _, seed := range []string{"a", "b", "c", "d"} {
			due, last := timing.Cadence(start, seed), start
			for range 10 {
				next := due.Next(last)
				if at := overdueAt(spec.Schedule{Timing: timing}, last, 0, seed); !at.After(next) {
					t.Fatalf("%+v is overdue at %s, and due only at %s", timing, at, next)
				}
				last = next
			}
		}
	}
}
