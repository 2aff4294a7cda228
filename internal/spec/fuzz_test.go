package spec

import (
	"encoding/json"
	"slices"
	"testing"
	"time"
)

func FuzzAValidTimingMovesForward(f *testing.F) {
	f.Add("1h30m", "", "", "5m")
	f.Add("", "30 2 * * *", "Europe/Berlin", "")
	f.Add("99999999999999999999w", "0 3 31 4 *", "Local", "1")
	f.Fuzz(func(t *testing.T, every, cron, zone, jitter string) {
		timing, start := Timing{Duration(every), cron, zone, Duration(jitter)}, time.Date(2027, 3, 27, 12, 0, 0, 0, time.UTC)
		if timing.Validate() != nil || slices.Contains([]string{every, cron}, Unknown) {
			return
		}
		due := timing.Cadence(start, "seed")
		if first := due.Next(start); !first.After(start) || !due.Next(first).After(first) {
			t.Errorf("%+v stands still at %s", timing, first)
		}
	})
}

func FuzzAValidDeclarationCanBeAskedAnything(f *testing.F) {
	f.Add(`{"name":"a","runner":"b","postgres":{"host":"db","database":"d","user":"u","password":{"env":"P"}}}`)
	f.Add(`{"name":"a","runner":"b","files":{"path":"/a","exclude":["**/*.log"]}}`)
	f.Add(`{"name":"a","s3":{"bucket":"backups","prefix":"/p/","part_size":"16MiB"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var source Source
		if json.Unmarshal([]byte(text), &source) == nil && source.Validate() == nil && source.Place() == "" {
			t.Errorf("%s has no place, and needs %+v", text, source.Needs())
		}
		var d Destination
		if json.Unmarshal([]byte(text), &d) == nil && d.Validate() == nil && d.Location().URL == "" {
			t.Errorf("%s has no location, and needs %+v", text, d.Needs())
		}
		if d, err := ParseDestinationURL(text); err == nil && d.Location().URL == "" {
			t.Errorf("%q has no location", text)
		}
	})
}
