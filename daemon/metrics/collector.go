package metrics

import (
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("agecask_"+name, help, append([]string{"workspace"}, labels...), nil)
}

var (
	buildInfo = describe("build_info", "The daemon's version.", "version", "goversion")
	problems  = describe("problems", "How many problems need a person.", "event")
	problem   = describe("problem", "1 for each problem, while it lasts.", "event", "kind", "name", "destination")
	daemons   = describe("runner_daemons", "How many daemons the runner has.", "runner")

	lastSuccess = describe("last_success_timestamp_seconds", "When the newest good backup on the destination was started, or 0.", "schedule", "destination")
	overdueAt   = describe("overdue_timestamp_seconds", "When the destination needs a newer backup. Absent if it never does.", "schedule", "destination")
	overdue     = describe("overdue", "Whether that time has passed.", "schedule", "destination")

	drillHealthy = describe("drill_healthy", "Whether the drill needs no one.", "drill", "schedule")
	drillSuccess = describe("drill_last_success_timestamp_seconds", "When the drill last succeeded, or 0.", "drill", "schedule")

	healthy      = describe("schedule_healthy", "Whether the schedule needs no one.", "schedule")
	lastFailure  = describe("last_failure_timestamp_seconds", "When the last failed run ended, or 0.", "schedule")
	lastDuration = describe("last_success_duration_seconds", "How long the last run that made a backup took, or 0.", "schedule")
	latestSize   = describe("latest_size_bytes", "The stored size of the latest backup, or 0.", "schedule")
	runs         = describe("runs_total", "The backup runs that have ended since the schedule was declared.", "schedule", "status")
)

var outcomes = []queue.Status{queue.Succeeded, queue.Partial, queue.Failed, queue.Interrupted, queue.Aborted}

// collector is one workspace's report.
type collector struct {
	workspace string
	report    status.Report
}

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{c.workspace}, labels...)...)
	}
	gauge(buildInfo, 1, version.Number, runtime.Version())

	counts, seen := map[spec.Event]float64{}, map[status.Subject]bool{}
	for _, p := range c.report.Problems {
		if counts[p.Event]++; !seen[p.Subject] {
			gauge(problem, 1, string(p.Event), string(p.Kind), p.Name, p.Destination)
		}
		seen[p.Subject] = true
	}
	for _, event := range spec.Events {
		if event.IsProblem() {
			gauge(problems, counts[event], string(event))
		}
	}
	for _, r := range c.report.Runners {
		gauge(daemons, float64(len(r.Hosts)), r.Name)
	}

	for _, d := range c.report.Drills {
		var passedAt float64
		if d.LastSuccess != nil {
			passedAt = seconds(&d.LastSuccess.FinishedAt)
		}
		gauge(drillHealthy, truth(!d.State.NeedsPerson()), d.Name, d.Schedule)
		gauge(drillSuccess, passedAt, d.Name, d.Schedule)
	}
	for _, s := range c.report.Schedules {
		gauge(healthy, truth(!s.State.NeedsPerson()), s.Name)
		var failedAt, took, size float64
		if s.LastFailure != nil {
			failedAt = seconds(&s.LastFailure.FinishedAt)
		}
		if s.LastSuccess != nil {
			took = s.LastSuccess.FinishedAt.Sub(s.LastSuccess.StartedAt).Seconds()
		}
		if s.Latest != nil {
			size = float64(s.Latest.Size)
		}
		gauge(lastFailure, failedAt, s.Name)
		gauge(lastDuration, took, s.Name)
		gauge(latestSize, size, s.Name)
		for _, outcome := range outcomes {
			out <- prometheus.MustNewConstMetric(runs, prometheus.CounterValue, float64(s.Totals[outcome]), c.workspace, s.Name, string(outcome))
		}
		for _, d := range s.Destinations {
			gauge(lastSuccess, seconds(d.LastGood), s.Name, d.Name)
			if gauge(overdue, truth(d.Overdue), s.Name, d.Name); d.OverdueAt != nil {
				gauge(overdueAt, seconds(d.OverdueAt), s.Name, d.Name)
			}
		}
	}
}

func truth(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func seconds(t *time.Time) float64 {
	if t == nil {
		return 0
	}
	return float64(t.Unix())
}
