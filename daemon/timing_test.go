package daemon

import (
	"os"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

func TestRestartsEveryTenMinutesStillGiveHourlyBackups(t *testing.T) {
	t.Parallel()
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		pass(3 * time.Minute)
		for range 12 {
			stop := f.serve()
			pass(10 * time.Minute)
			stop()
		}
		f.expectStarts("hourly", 3*time.Minute, time.Hour, 2*time.Hour)
	})
}

func TestWithoutRunOnCreateTheFirstBackupWaitsForItsTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("later", every("2m"), func(s *spec.Schedule) { s.RunOnCreate = new(false) })
		f.serve()
		pass(5 * time.Minute)
		f.expectStarts("later", 2*time.Minute, 4*time.Minute)
	})
}

func TestCronRunsOnceOnEachDayThatTheClocksChange(t *testing.T) {
	for _, change := range []time.Time{time.Date(2027, 3, 28, 0, 0, 0, 0, time.UTC), time.Date(2027, 10, 31, 0, 0, 0, 0, time.UTC)} {
		fixtureAt(t, change.Add(-2*time.Hour), func(f *fixture) {
			f.schedule("nightly", func(s *spec.Schedule) {
				s.Timing, s.RunOnCreate = spec.Timing{Cron: "30 2 * * *", Timezone: "Europe/Berlin"}, new(false)
			})
			for range 12 {
				pass(30 * time.Minute)
				f.once()
			}
			f.expectStatuses("nightly", queue.Succeeded)
		})
	}
}

func TestAClockThatGoesBackRepeatsABackupOnlyPastADay(t *testing.T) {
	f := fixtureAt(t, year(2030), func(f *fixture) { f.schedule("hourly") })
	for _, step := range []struct {
		at   time.Duration
		want int
	}{{0, 1}, {-23 * time.Hour, 1}, {-25 * time.Hour, 2}, {-25*time.Hour + time.Minute, 2}} {
		f.at(year(2031).Add(step.at), func() {
			f.once()
			made := len(f.backups("hourly"))
			f.expect(made == step.want, "%d backups at %s, and should be %d", made, step.at, step.want)
		})
	}
}

func TestJitterIsTheSameAfterARestart(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("spread", every("2m"), func(s *spec.Schedule) { s.Jitter, s.RunOnCreate = "1m", new(false) })
		pass(time.Minute)
		for range 2 {
			stop := f.serve()
			pass(2*time.Minute + tick)
			stop()
		}
		runs := f.backups("spread")
		f.expect(len(runs) == 2 && runs[1].StartedAt.Sub(runs[0].StartedAt) == 2*time.Minute, "the runs are %+v", runs)
		f.expect(runs[0].StartedAt.After(year(2000).Add(2*time.Minute)), "the run was not delayed")
	})
}

func TestPausedScheduleRunsOnlyWhenAsked(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("often", every("1m"), paused)
		f.serve()
		pass(150 * time.Second)
		f.askBackup("often")
		pass(time.Minute)
		f.schedule("often", every("1m"))
		pass(40 * time.Second)
		f.expectStarts("often", 150*time.Second, 210*time.Second, 4*time.Minute)
	})
}

func TestMissedRunsCoalesceIntoOne(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		f.once()
		pass(50*time.Hour + 58*time.Minute)
		f.serve()
		pass(3 * time.Minute)
		f.expectStarts("hourly", 0, 50*time.Hour+58*time.Minute, 51*time.Hour)
	})
}

func TestChangeOfTimingCountsFromTheChange(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("changing")
		f.serve()
		pass(3 * time.Minute)
		f.schedule("changing", every("2m"))
		pass(3 * time.Minute)
		f.schedule("changing", every("120s"), keepLast(5)) // no change of timing
		pass(90 * time.Second)
		f.expectStarts("changing", 0, 5*time.Minute, 7*time.Minute)
	})
}

func TestFailedRunIsRetriedWithBackoffButNeverAfterTheNextDueTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("failing", every("5m"))
		f.must(os.RemoveAll(f.path("app")))
		f.serve()
		pass(4 * time.Minute)
		f.fill("app", 100)
		pass(7 * time.Minute)
		f.expectStarts("failing", 0, 30*time.Second, 90*time.Second, 210*time.Second, 5*time.Minute, 10*time.Minute)
		f.expectStatuses("failing", queue.Failed, queue.Failed, queue.Failed, queue.Failed, queue.Succeeded, queue.Succeeded)
	})
}

func TestCorrectedDeclarationDoesNotWaitOutTheBackoff(t *testing.T) {
	simulate(t, func(f *fixture) {
		declare(f, spec.Source{Name: "app", Runner: "one", Files: &spec.Files{Path: f.path("mistyped")}})
		f.schedule("hourly")
		f.serve()
		pass(5 * time.Second)
		f.expectRun(f.lastBackup("hourly"), queue.Failed, "mistyped")
		f.source("app")
		pass(time.Second)
		f.expectStatuses("hourly", queue.Failed, queue.Succeeded)
	})
}

func TestSuccessAndFailureBothSurviveARestart(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		f.schedule("never", paused)
		made := f.hourly(1)[0]
		f.must(os.RemoveAll(f.path("app")))
		f.onceFails()
		f.serve()
		pass(time.Second)
		schedules := f.status().Schedules
		f.expect(len(schedules) == 2 && schedules[1].LastRun == nil, "the schedule that never ran is not shown as such: %+v", schedules)
		s := schedules[0]
		f.expect(s.State == status.Failing && s.LastRun.Status == queue.Failed && s.Latest.ID == made, "status says %+v", s)
		slot, err := queue.LoadSlot(ctx, f.w, "hourly")
		f.expect(err == nil && slot.LastSuccess.Artifact == made, "the slot is %+v: %v", slot, err)
	})
}

func TestScheduleWithADanglingReferenceIsSkippedAndOthersRun(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("dangling", to("main", "gone"))
		f.schedule("hourly")
		f.onceFails()
		f.expectStatuses("dangling")
		f.expectStatuses("hourly", queue.Succeeded)
	})
}

func TestTwoProcessesRunEachDueTimeOnce(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("often", every("10s"))
		f.serve()
		f.serve()
		pass(35 * time.Second)
		f.expectStarts("often", 0, 10*time.Second, 20*time.Second, 30*time.Second)
	})
}

func TestStuckRunDoesNotPileUpAndOtherSourcesRun(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.source("other")
		f.schedule("stuck", every("1m"))
		f.schedule("healthy", every("1m"), from("other"))
		uploads := f.gate("main", "Upload", "/stuck/")
		f.serve()
		f.serve()
		pass(210 * time.Second)
		f.expectStatuses("stuck", queue.Running)
		f.expectStarts("healthy", 0, time.Minute, 2*time.Minute, 3*time.Minute)
		uploads.open()
		pass(10 * time.Second)
		f.expectStatuses("stuck", queue.Succeeded, queue.Succeeded)
	})
}
