package spec

import (
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/agecask/terraform-provider-agecask/internal/retention"
)

func TestDurations(t *testing.T) {
	const invalid = -1
	for text, want := range map[Duration]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "1440m": 24 * time.Hour, "2w1d": 15 * 24 * time.Hour, "0s": 0,
		"": invalid, "10": invalid, "1.5h": invalid, "-1h": invalid, "1y": invalid, "1M": invalid, "5ms": invalid, "1h\n": invalid,
		"99999999999999999999s": invalid, "30600w": invalid, "36000d36000d36000d": invalid,
	} {
		if got := text.Or(invalid); got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[Size]int64{"16MiB": 16 << 20, "2 TB": 2e12, "1048576": 1 << 20, "1.5kb": 1500, "": -1, "-1": -1, "16EiB": -1, "MiB": -1} {
		if got := text.Or(-1); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestEachRetentionFieldReachesThePolicy(t *testing.T) {
	got := changed[Schedule](t, `"timezone":"Europe/Berlin"`, `"retention":{"last":1,"hourly":2,"daily":3,"weekly":4,"monthly":5,"yearly":6,"within":"7h"}`).Policy()
	want := retention.Policy{Last: 1, Hourly: 2, Daily: 3, Weekly: 4, Monthly: 5, Yearly: 6, Within: 7 * time.Hour, Zone: got.Zone, Due: got.Due}
	if got != want || got.Zone.String() != "Europe/Berlin" {
		t.Errorf("got %+v", got)
	}
}

func TestSpellingDoesNotChangeATiming(t *testing.T) {
	for _, c := range []struct {
		a, b Timing
		same bool
	}{
		{Timing{Every: "24h"}, Timing{Every: "1440m", Jitter: "0s", Timezone: "Europe/Berlin"}, true},
		{Timing{Cron: "0 3 * * *"}, Timing{Cron: " 0  3 * * *", Timezone: "UTC"}, true},
		{Timing{Cron: "0 3 * * *"}, Timing{Cron: "0 3 * * *", Timezone: "Europe/Berlin"}, false},
		{Timing{Cron: "0 3 * * *"}, Timing{Cron: "0 4 * * *"}, false},
		{Timing{Every: "24h"}, Timing{Every: "23h"}, false},
		{Timing{Every: "24h"}, Timing{Every: "24h", Jitter: "1m"}, false},
	} {
		if c.a.SameAs(c.b) != c.same {
			t.Errorf("%+v", c)
		}
	}
}

func TestSpellingDoesNotChangeALocation(t *testing.T) {
	for change, want := range map[string]string{
		`"s3":{"bucket":"b", "prefix":"prod"}`:                   "s3://b/prod",
		`"s3":{"bucket":"b", "prefix":"/prod/"}`:                 "s3://b/prod",
		`"s3":{"bucket":"b", "prefix":"/"}`:                      "s3://b",
		`"s3":{"bucket":"b", "endpoint":"https://s3.test:900/"}`: "s3://b at https://s3.test:900",
		`"directory":{"path":"/srv//backups/"}`:                  "/srv/backups",
	} {
		if got := changed[Destination](t, "", change).Location().String(); got != want {
			t.Errorf("%s: got %s, want %s", change, got, want)
		}
	}
}

func TestDestinationURLs(t *testing.T) {
	for text, want := range map[string]string{"s3://backups/prod/": "s3://backups/prod", "s3://backups": "s3://backups", "/srv/a@b/": "/srv/a@b"} {
		if d, err := ParseDestinationURL(text); err != nil || d.Location().URL != want {
			t.Errorf("%s: got %+v, %v", text, d, err)
		}
	}
	for text, hasPassword := range map[string]bool{
		"s3://id:hunter2@backups": true, "s3://id:hunter2/x@backups": true, "https://id:hunter2@backups": true,
		"s3://id:1/hunter2@backups": false, "s3://": false, "gs://backups": false, "s3://backups/a/../b": false,
	} {
		if _, err := ParseDestinationURL(text); err == nil || errors.Is(err, ErrPasswordInURL) != hasPassword || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestReviewOfRestoreOptions(t *testing.T) {
	files, database := Files{Path: "/srv/app"}, Postgres{Host: "db", Database: "shop", User: "backup"}
	for _, c := range []struct {
		target  Settings
		options RestoreOptions
		refused bool
		want    string
	}{
		{files, RestoreOptions{Into: "copy"}, true, "not an absolute path"},
		{files, RestoreOptions{Into: "/copy", Only: []string{"../etc"}}, true, "only:"},
		{files, RestoreOptions{Into: "/copy", KeepOwners: true}, true, "keep_owners"},
		{files, RestoreOptions{Into: "/srv/app/", Swap: true}, true, "itself"},
		{files, RestoreOptions{Into: "/srv/app/old", Swap: true}, true, "cannot lie inside"},
		{files, RestoreOptions{Into: "/srv/app.old", Swap: true}, false, "stay only in /srv/app.old: cache"},
		{SQLite{Path: "/a.db"}, RestoreOptions{Into: "/b.db", Swap: true}, false, "replaces the live /a.db"},
		{database, RestoreOptions{Into: "copy", Swap: true}, true, "swap is for files"},
		{database, RestoreOptions{Into: strings.Repeat("x", 64)}, true, "63 bytes"},
		{database, RestoreOptions{Into: "copy"}, false, `will belong to "backup"`},
	} {
		said, err := c.target.ReviewRestore(c.options, Files{Exclude: []string{"cache"}})
		if err != nil {
			said = []string{err.Error()}
		}
		if (err != nil) != c.refused || !strings.Contains(strings.Join(said, "\n"), c.want) {
			t.Errorf("%+v: got %q, want %q", c.options, said, c.want)
		}
	}
}

func TestProposedNamesPassTheReview(t *testing.T) {
	for _, target := range []Settings{Files{Path: "/srv/app/"}, SQLite{Path: "/a.db"}, Postgres{Database: "x" + strings.Repeat("é", 31)}, Postgres{Database: strings.Repeat("é", 31)}} {
		name := target.NewName(RestoreOptions{}, time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC))
		if _, err := target.ReviewRestore(RestoreOptions{Into: name}, nil); err != nil || !utf8.ValidString(name) || Within(target.Location(), name) {
			t.Errorf("%q: %v", name, err)
		}
	}
}
