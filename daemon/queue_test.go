package daemon

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func TestTimeoutEndsARunAndLeavesNothing(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("slow", func(s *spec.Schedule) { s.Timeout = "90s" })
		f.fault = hanging("main", "Get", "/slow/")
		f.onceFails()
		run := f.lastBackup("slow")
		f.expectRun(run, queue.Failed, "longer than its timeout")
		f.expect(run.FinishedAt.Sub(run.StartedAt) == 90*time.Second, "it took %s", run.FinishedAt.Sub(run.StartedAt))
		f.expectKept()
	})
}

func TestCancelledRunEndsWithinTwoSecondsAndIsNotRetried(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("slow")
		f.fault = hanging("main", "Get", "/slow/")
		f.serve()
		pass(10 * time.Second)
		f.must(ask.Cancel(ctx, f.w, "slow", "ann"))
		pass(2 * time.Second)
		f.expectRun(f.lastBackup("slow"), queue.Aborted, "cancelled by ann")
		pass(2 * time.Minute)
		f.expectStatuses("slow", queue.Aborted)
		f.expectKept()
	})
}

func TestCancelledRequestLeavesTheQueueWithinTwoSeconds(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.config.Concurrency = 1
		f.schedule("slow")
		f.schedule("other", paused)
		uploads := f.gate("main", "Upload", "/slow/")
		f.serve()
		pass(time.Second)
		forNoDaemon, err := queue.Submit(ctx, f.w, queue.Request{Kind: queue.Check, Runner: "retired", Actor: actor})
		f.must(err)
		ids := []string{f.askBackup("slow"), f.askBackup("other"), forNoDaemon.ID}
		pass(5 * time.Second)
		for _, id := range ids {
			f.expectRun(f.run(id), queue.Queued, "")
			f.must(ask.Cancel(ctx, f.w, id, "ann"))
			pass(2 * time.Second)
			f.expectRun(f.run(id), queue.Aborted, "cancelled by ann")
		}
		uploads.open()
		pass(5 * time.Second)
		f.expect(len(f.kept()) == 1, "a cancelled backup was made")
	})
}

func TestRunningRequestIsNotFailedWhenItsScheduleIsDestroyed(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("doomed", paused)
		uploads := f.gate("main", "Upload", "/doomed/")
		f.serve()
		running := f.askBackup("doomed")
		pass(time.Second)
		waiting := f.askBackup("doomed")
		undeclare[spec.Schedule](f, "doomed")
		pass(5 * time.Second)
		f.expectRun(f.run(running), queue.Running, "")
		f.expectRun(f.run(waiting), queue.Failed, "is not declared")
		uploads.open()
		pass(time.Second)
		f.expectRun(f.run(running), queue.Succeeded, "")
	})
}

func TestTwoProcessesServeARequestOnceAndInOrder(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", every("1h"))
		ids := f.hourly(2)
		f.schedule("hourly", paused)
		var requests []string
		for _, kind := range []queue.Kind{queue.Hold, queue.Release, queue.Delete} {
			requests = append(requests, f.ask(queue.Request{Kind: kind, Artifact: ids[0]}))
			pass(time.Millisecond)
		}
		f.fault = func(c call, proceed func() error) error { // long enough for the other process to look
			if c.is(theStore, "Put", "/catalog/") {
				time.Sleep(3 * time.Second)
			}
			return proceed()
		}
		f.serve()
		f.serve()
		pass(time.Minute)
		for _, id := range requests {
			f.expectRun(f.run(id), queue.Succeeded, "")
		}
		f.expectKept(ids[1])
	})
}

func TestRequestOfADeadProcessIsServedByTheNext(t *testing.T) {
	for name, crash := range map[string]call{"while serving": {method: "Put", key: "/catalog/"}, "before dequeuing": {method: "Delete", key: "/request/"}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("daily", every("1d"))
				id := f.hourly(1)[0]
				request := f.ask(queue.Request{Kind: queue.Hold, Artifact: id})
				f.fault = crashAt(theStore, crash.method, crash.key)
				f.expect(f.tryOnce() != nil, "the crashed pass succeeded")
				f.fault = nil
				f.once()
				f.expectRun(f.run(request), queue.Succeeded, "")
				waiting, err := queue.Requests(ctx, f.w)
				f.expect(err == nil && len(waiting) == 0 && len(f.artifact(id).Holds) == 1, "still waiting: %v, %v", waiting, err)
			})
		})
	}
}

func TestConcurrencyLimitsBackupsAndNoRestoreWaitsForThem(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.config.Concurrency = 2
		f.schedule("first", every("1d"))
		id := f.hourly(1)[0]
		for _, name := range []string{"slow-a", "slow-b", "slow-c"} {
			f.schedule(name)
		}
		uploads := f.gate("main", "Upload", "/slow-")
		f.serve()
		pass(5 * time.Second)
		f.must(f.askRestore("urgent", id))
		pass(time.Second)
		f.must(f.receipt("urgent").Err())
		f.expect(uploads.waiting.Load() == 2, "%d backups run at once", uploads.waiting.Load())
		uploads.open()
		pass(time.Second)
		f.expect(len(f.kept()) == 4, "the backup that waited was not made")
	})
}

func TestBackupWaitsWhileARestoreHasTheOnlyWorker(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.config.Concurrency = 1
		f.schedule("hourly")
		id := f.hourly(1)[0]
		f.must(f.askRestore("urgent", id))
		downloads := f.gate("main", "Get", id)
		f.serve()
		pass(time.Minute)
		f.expectStatuses("hourly", queue.Succeeded)
		downloads.open()
		pass(time.Second)
		f.must(f.receipt("urgent").Err())
		f.expectStatuses("hourly", queue.Succeeded, queue.Succeeded)
	})
}

func TestBandwidthLimitPacesTheUpload(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.fill("app", 1_000_000)
		f.schedule("paced", func(s *spec.Schedule) { s.BandwidthLimit = "10KB" })
		f.once()
		run := f.lastBackup("paced")
		rate := float64(run.Size) / run.FinishedAt.Sub(run.StartedAt).Seconds()
		f.expect(rate > 9_900 && rate < 10_100, "it wrote %.0f bytes a second", rate)
	})
}

func TestBackupOverMaxSizeFailsAndLeavesNothing(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.fill("app", 3<<20)
		f.schedule("capped", func(s *spec.Schedule) { s.MaxSize = "1MiB" })
		f.onceFails()
		f.expectRun(f.lastBackup("capped"), queue.Failed, "max_size")
		f.expectKept()
	})
}

func TestShutdownLetsWorkFinishWithinTheGraceAndInterruptsTheRest(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("quick", every("5s"))
		f.schedule("stuck")
		f.fault = func(c call, proceed func() error) error {
			if c.is("main", "Upload", "/quick/") {
				time.Sleep(10 * time.Second)
			}
			return hanging("main", "Get", "/stuck/")(c, proceed)
		}
		stop := f.serve()
		pass(time.Second)
		asked := time.Now()
		stop()
		f.expect(time.Since(asked) == f.config.Grace(), "stopping took %s", time.Since(asked))
		f.expectStatuses("quick", queue.Succeeded)
		f.expectStatuses("stuck", queue.Interrupted)
		f.expectKept(f.lastBackup("quick").Artifact)
		f.fault = nil
		f.serve()
		pass(time.Second)
		f.expectStatuses("stuck", queue.Interrupted, queue.Succeeded)
	})
}

func TestShutdownDoesNotWaitForEverOnADeadMount(t *testing.T) {
	simulate(t, func(f *fixture) {
		mounted := make(chan struct{})
		f.fault = func(c call, proceed func() error) error {
			if c.on == "main" {
				<-mounted
			}
			return proceed()
		}
		stop := f.serve()
		pass(time.Second)
		mount := time.AfterFunc(time.Hour, func() { close(mounted) })
		stop()
		f.expect(mount.Reset(0), "the daemon waited for the mount")
		pass(time.Second)
	})
}

func TestAbortInterruptsAtOnce(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("stuck")
		f.fault = hanging("main", "Get", "/stuck/")
		p := f.process()
		abort, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		stop, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		f.must(errors.Join(Run(stop, abort, p), p.Stop(ctx)))
		f.expect(time.Since(year(2000)) == time.Second, "the daemon ran for %s", time.Since(year(2000)))
		f.expectStatuses("stuck", queue.Interrupted)
	})
}

func TestQueueTakesAThousandRequestsAndNoMore(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	request := queue.Request{Kind: queue.Check, Actor: actor}
	for range 1000 {
		_, err := queue.Submit(ctx, f.w, request)
		f.must(err)
	}
	_, err := queue.Submit(ctx, f.w, request)
	f.expect(err != nil && strings.Contains(err.Error(), "1000 requests are waiting"), "the next one got: %v", err)
}

func TestRunHistoryIsKeptNinetyDays(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("rare", every("80d"))
		f.once()
		pass(89 * day)
		f.once()
		f.expectStarts("rare", 0, 89*day)
		pass(2 * day)
		f.once()
		f.expectStarts("rare", 89*day)
		f.expect(len(f.kept()) == 2, "a backup went with its run")
	})
}
