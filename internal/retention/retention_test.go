package retention

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"

	"github.com/agecask/terraform-provider-agecask/internal/cadence"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const day = 24 * time.Hour

var now = time.Date(2027, 1, 2, 23, 30, 0, 0, time.UTC)

// aged returns a backup whose recipients are the letters of to.
func aged(age time.Duration, to string) Backup {
	b := Backup{Time: now.Add(-age)}
	for _, letter := range to {
		b.Recipients = append(b.Recipients, digest.Of(string(letter)))
	}
	return b
}

const nightly = "30 23 * * *"

func within(age time.Duration, cron string) Policy {
	due, err := cadence.Cron(cron, time.UTC)
	if err != nil {
		panic(err)
	}
	return Policy{Within: age, Due: due}
}

func prune(p Policy, backups []Backup) (kept []Backup) {
	for i, verdict := range Decide(p, backups) {
		if verdict.Keep() {
			kept = append(kept, backups[i])
		}
	}
	return kept
}

func TestFourHundredDaysFillEveryTier(t *testing.T) {
	policy := Policy{Last: 2, Hourly: 3, Daily: 4, Weekly: 3, Monthly: 5, Yearly: 3}
	var backups []Backup
	for age := 400 * day; age >= 0; age -= 30 * time.Minute {
		backups = prune(policy, slices.Insert(backups, 0, aged(age, "a")))
	}
	want := `2027-01-02 23:30: the newest good backup, last 1 of 2, hourly 2027-01-02 23h UTC, daily 2027-01-02, weekly 2026-W53, monthly 2027-01, yearly 2027
2027-01-02 23:00: last 2 of 2
2027-01-02 22:30: hourly 2027-01-02 22h UTC
2027-01-02 21:30: hourly 2027-01-02 21h UTC
2027-01-01 23:30: daily 2027-01-01
2026-12-31 23:30: daily 2026-12-31, monthly 2026-12, yearly 2026
2026-12-30 23:30: daily 2026-12-30
2026-12-27 23:30: weekly 2026-W52
2026-12-20 23:30: weekly 2026-W51
2026-11-30 23:30: monthly 2026-11
2026-10-31 23:30: monthly 2026-10
2026-09-30 23:30: monthly 2026-09
2025-12-31 23:30: yearly 2025
`
	var got strings.Builder
	for i, verdict := range Decide(policy, backups) {
		got.WriteString(backups[i].Time.Format("2006-01-02 15:04: ") + strings.Join(verdict, ", ") + "\n")
	}
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", got.String(), want)
	}
}

func TestWhatStays(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	daily := func(recipients ...string) (backups []Backup) {
		for i, to := range recipients {
			backups = append(backups, aged(time.Duration(i)*day, to))
		}
		return backups
	}
	exempt, protected := aged(0, "a"), aged(day, "a")
	exempt.Exempt, protected.Protected = "suspect", "locked"
	repeatedHour := now.Sub(time.Date(2026, 10, 25, 1, 30, 0, 0, time.UTC))
	for name, c := range map[string]struct {
		policy  Policy
		backups []Backup
		want    string // K stays, - goes
	}{
		"no policy keeps all":             {Policy{Zone: berlin}, daily("a", "a", "a"), "KKK"},
		"within counts from the newest":   {within(30*day, nightly), []Backup{aged(45*day, "a"), aged(75*day, "a"), aged(76*day, "a")}, "KK-"},
		"an outage ages nothing out":      {within(30*day, nightly), []Backup{aged(0, "a"), aged(45*day, "a"), aged(75*day, "a"), aged(76*day, "a")}, "KKK-"},
		"ageing goes on after an outage":  {within(30*day, nightly), []Backup{aged(0, "a"), aged(20*day, "a"), aged(65*day, "a"), aged(76*day, "a")}, "KKK-"},
		"only one pause is an outage":     {within(day, nightly), []Backup{aged(0, "a"), aged(90*day, "a"), aged(180*day, "a")}, "KK-"},
		"a short outage ages nothing out": {within(7*day, nightly), []Backup{aged(0, "a"), aged(10*day, "a"), aged(17*day, "a"), aged(18*day, "a")}, "KKK-"},
		"a month is no outage if monthly": {within(day, "30 23 2 * *"), []Backup{aged(0, "a"), aged(31*day, "a")}, "K-"},
		"a late month is an outage":       {within(45*day, "30 2 2 * *"), []Backup{aged(12*day, "a"), aged(61*day, "a"), aged(92*day, "a")}, "KKK"},
		"a weekend is none on weekdays":   {within(day, "30 23 * * 1-5"), []Backup{aged(5*day, "a"), aged(8*day, "a")}, "K-"},
		"a restart is no outage":          {within(time.Minute, "* * * * *"), []Backup{aged(0, "a"), aged(5*time.Minute, "a")}, "K-"},
		"a leap of years displaces none":  {Policy{Last: 1}, []Backup{aged(0, "a"), aged(day, "a"), aged(4000*day, "a"), aged(4001*day, "a")}, "K-KK"},
		"days without a backup are free":  {Policy{Daily: 2}, []Backup{aged(0, "a"), aged(90*day, "a"), aged(91*day, "a")}, "KK-"},
		"days begin in UTC":               {Policy{Daily: 2}, []Backup{aged(0, "a"), aged(time.Hour, "a"), aged(day, "a")}, "K-K"},
		"days begin in the zone":          {Policy{Daily: 2, Zone: berlin}, []Backup{aged(0, "a"), aged(time.Hour, "a"), aged(day, "a")}, "KK-"},
		"a repeated hour is two":          {Policy{Hourly: 2, Zone: berlin}, []Backup{aged(repeatedHour, "a"), aged(repeatedHour+time.Hour, "a"), aged(repeatedHour+2*time.Hour, "a")}, "KK-"},
		"exempt fills no slot":            {Policy{Last: 1}, []Backup{exempt, aged(day, "a"), aged(2*day, "a")}, "KK-"},
		"exempt does not move within":     {within(day, nightly), []Backup{exempt, aged(9*day, "a"), aged(10*day, "a")}, "KKK"},
		"protected stays":                 {Policy{Last: 1}, []Backup{aged(0, "a"), protected, aged(2*day, "a")}, "KK-"},
		"protected fills a slot":          {Policy{Last: 2}, []Backup{aged(0, "a"), protected, aged(2*day, "a")}, "KK-"},
		"the last to former recipients":   {Policy{Last: 1}, daily("c", "c", "b", "b", "a", "a"), "K-K-K-"},
		"one recipient in common will do": {Policy{Last: 1}, daily("bc", "ab", "ab"), "K--"},
		"a go-between must itself stay":   {Policy{Last: 1}, daily("c", "bc", "ab"), "K-K"},
	} {
		got := ""
		for _, verdict := range Decide(c.policy, c.backups) {
			got += map[bool]string{true: "K", false: "-"}[verdict.Keep()]
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestPruningSparesWhatItMustAndIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count := func() int { return rapid.IntRange(0, 3).Draw(t, "count") }
		policy := Policy{count(), count(), count(), count(), count(), count(), time.Duration(count()) * day, nil, cadence.Every(day, time.Unix(0, 0))}
		var backups []Backup
		var age time.Duration
		for range rapid.IntRange(1, 60).Draw(t, "backups") {
			age += rapid.SampledFrom([]time.Duration{0, time.Minute, 5 * time.Hour, 3 * day, 100 * day}).Draw(t, "gap")
			b := aged(age, rapid.SampledFrom([]string{"a", "b", "ab", "bc", "c"}).Draw(t, "recipients"))
			b.Exempt = rapid.SampledFrom([]string{"", "", "", "manual"}).Draw(t, "exempt")
			b.Protected = rapid.SampledFrom([]string{"", "", "", "held"}).Draw(t, "protected")
			backups = append(backups, b)
		}
		newest := slices.IndexFunc(backups, func(b Backup) bool { return b.Exempt == "" })
		for i, verdict := range Decide(policy, backups) {
			if b := backups[i]; !verdict.Keep() && (i == newest || b.Exempt != "" || b.Protected != "") {
				t.Fatalf("backup %d is removed", i)
			}
		}
		once := prune(policy, backups)
		if twice := prune(policy, once); len(twice) != len(once) {
			t.Fatalf("pruning again takes %d more", len(once)-len(twice))
		}
	})
}
