package web

import (
	"fmt"
	"html/template"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

var functions = template.FuncMap{
	"size": size, "took": took, "moment": moment, "age": age, "join": strings.Join, "sentence": sentence,
	"count":     count,
	"past":      func(t time.Time) bool { return !t.After(time.Now()) },
	"timing":    timing,
	"retention": retention,
	"strip":     newStrip,
	"version":   func() string { return version.Number },
}

func count(n int, noun string) string { return english.Plural(n, noun, "") }

func size(bytes int64) string { return humanize.IBytes(uint64(max(bytes, 0))) }

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

func age(t time.Time) string {
	text := humanize.RelTime(t, time.Now(), "ago", "ahead")
	if span, ahead := strings.CutSuffix(text, " ahead"); ahead {
		return "in " + span
	}
	return text
}

func took(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < 10*time.Second:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func sentence(text string) string {
	first, width := utf8.DecodeRuneInString(text)
	if width == 0 {
		return ""
	}
	return string(unicode.ToUpper(first)) + text[width:]
}

func timing(t spec.Timing) string {
	if t.Cron == "" {
		return "every " + string(t.Every)
	}
	return strings.TrimSpace(t.Cron + " " + t.Timezone)
}

func retention(r *spec.Retention) string {
	if r == nil {
		return "everything"
	}
	var rules []string
	for _, rule := range []struct {
		format string
		count  *int
	}{{"the last %d", r.Last}, {"%d hourly", r.Hourly}, {"%d daily", r.Daily}, {"%d weekly", r.Weekly}, {"%d monthly", r.Monthly}, {"%d yearly", r.Yearly}} {
		if rule.count != nil && *rule.count > 0 {
			rules = append(rules, fmt.Sprintf(rule.format, *rule.count))
		}
	}
	if r.Within != "" {
		rules = append(rules, "all within "+string(r.Within))
	}
	return strings.Join(rules, ", ")
}
