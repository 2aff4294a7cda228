package daemon

import (
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

func TestSchedulesThatShareAPrefixPruneOnlyTheirOwn(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("app", keepLast(1))
		f.schedule("app-2", keepLast(2))
		f.hourly(1)
		foreign := []string{f.path("main", "notes.txt"), f.path("main", "default", "app", "notes.txt")}
		for _, name := range foreign {
			f.must(os.WriteFile(name, []byte("mine"), 0o600))
		}
		f.hourly(3)
		f.expect(len(f.artifacts("app")) == 1 && len(f.artifacts("app-2")) == 2, "the catalogue has %v", f.kept())
		f.expect(len(f.events(audit.BackupDeleted)) == 5, "the trail has %d deletions", len(f.events(audit.BackupDeleted)))
		f.expectSound()
		for _, name := range foreign {
			_, err := os.Stat(name)
			f.must(err)
		}
	})
}

func TestWithoutRetentionEverythingIsKept(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		f.expectKept(f.hourly(4)...)
	})
}

func TestLongOutageAgesNothingOut(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", func(s *spec.Schedule) { s.Retention = &spec.Retention{Within: "30d"} })
		ids := f.hourly(3)
		pass(45 * day)
		f.must(os.RemoveAll(f.path("app")))
		prune := f.ask(queue.Request{Kind: queue.Prune, Schedule: "hourly"})
		f.onceFails()
		f.expectRun(f.run(prune), queue.Succeeded, "")
		f.expectKept(ids...)
		f.fill("app", 4<<10)
		f.expectKept(append(ids, f.hourly(2)...)...)
	})
}

func TestRunnerWhoseClockJumpsAheadAgesNothingOut(t *testing.T) {
	var ids []string
	f := fixtureAt(t, year(2027), func(f *fixture) {
		f.schedule("hourly", func(s *spec.Schedule) { s.Retention = &spec.Retention{Within: "30d"} })
		ids = f.hourly(3)
	})
	f.at(year(2099), func() { f.expectKept(append(ids, f.hourly(2)...)...) })
}

func TestBackupsOfAClockThatJumpedAheadDisplaceNone(t *testing.T) {
	var ids []string
	f := fixtureAt(t, year(2027), func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		ids = f.hourly(1)
	})
	f.at(year(2099), func() { f.expectKept(ids[0], f.hourly(2)[1]) })
	f.at(year(2028), func() { f.expect(f.latest() == ids[0], "the latest is %s", f.latest()) })
}

func TestOutageOfDaysAgesNothingOut(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", func(s *spec.Schedule) { s.Retention = &spec.Retention{Within: "7d"} })
		ids := f.hourly(3)
		pass(10 * day)
		f.expectKept(append(ids, f.hourly(1)...)...)
	})
}

func TestIncludingOtherDataAgesNothingOut(t *testing.T) {
	simulate(t, func(f *fixture) {
		var before *spec.Source
		backUp := func(warning string, include ...string) string {
			after := spec.Source{Name: "app", Runner: "one", Files: &spec.Files{Path: f.path("app"), Include: include}}
			warnings, err := change.Source(ctx, f.w, before, &after)
			said := strings.Join(warnings, " ")
			f.expect(err == nil && strings.Contains(said, warning) && (said == "") == (warning == ""), "for %q the plan says %q, %v", include, said, err)
			declare(f, after)
			before = &after
			return f.hourly(1)[0]
		}
		f.fill("app/shop", 100)
		f.fill("app/mail", 100)
		f.schedule("hourly", keepLast(1))
		backUp("", "shop/")
		shop := backUp("", "shop")
		f.expectKept(shop, backUp("1 of its backups hold. They stay restorable, and leave retention", "mail"))
		f.expectKept(shop, backUp("", "mail", "data"))
		f.expectKept(backUp("1 of its earlier backups hold. They return to retention"))
	})
}

func TestEveryTierIsFilledWhenEachRunPrunes(t *testing.T) {
	t.Parallel()
	simulate(t, func(f *fixture) {
		f.schedule("daily", every("1d"), func(s *spec.Schedule) {
			s.Retention = &spec.Retention{Daily: new(3), Weekly: new(3), Monthly: new(3)}
		})
		for range 70 {
			f.once()
			pass(day)
		}
		var days []string
		for _, a := range f.artifacts("") {
			days = append(days, a.Facts.CreatedAt.Format("01-02"))
		}
		want := []string{"03-10", "03-09", "03-08", "03-05", "02-29", "02-27", "01-31"}
		f.expect(slices.Equal(days, want), "kept are %v, and should be %v", days, want)
		f.expectSound()
	})
}

func TestEarlierBackupsAreNotAgedOutByThoseOfOtherData(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"source is pointed elsewhere": func(f *fixture) {
			f.fill("elsewhere", 100)
			declare(f, spec.Source{Name: "app", Runner: "one", Files: &spec.Files{Path: f.path("elsewhere")}})
		},
		"name is used again": func(f *fixture) {
			undeclare[spec.Schedule](f, "hourly")
			f.schedule("hourly", keepLast(1))
		},
		"recipients are replaced": func(f *fixture) {
			f.newRecipient("successor")
			f.schedule("hourly", keepLast(1))
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", keepLast(1))
				before := f.hourly(2)
				change(f)
				f.expectKept(before[1], f.hourly(3)[2])
			})
		})
	}
}

func TestArtifactFromTheFutureIsFlaggedAndDisplacesNothing(t *testing.T) {
	f := fixtureAt(t, year(2027), func(f *fixture) { f.schedule("hourly", keepLast(2)) })
	var future string
	f.at(year(2099), func() { future = f.hourly(1)[0] })
	f.at(year(2028), func() {
		f.hourly(3)
		runs := f.backups("hourly")
		f.expectKept(runs[1].Artifact, runs[2].Artifact, future)
		f.expect(f.latest() == runs[2].Artifact, "the latest is %s", f.latest())
		f.expect(f.artifact(future).Summary().Suspect, "it is not flagged")
	})
}

func TestManualBackupStaysAndFillsNoSlot(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		f.once()
		scheduled := f.latest()
		pass(time.Minute)
		request := f.askBackup("hourly")
		f.once()
		manual := f.run(request).Artifact
		f.expectKept(scheduled, manual)
		pass(time.Hour)
		f.expectKept(manual, f.hourly(2)[1])
	})
}

func TestHeldBackupStaysUntilItIsReleased(t *testing.T) {
	type holder struct{ place, release func(f *fixture, id string) }
	for name, by := range map[string]holder{
		"command": {
			func(f *fixture, id string) { f.ask(queue.Request{Kind: queue.Hold, Artifact: id, Reason: "audit"}) },
			func(f *fixture, id string) { f.ask(queue.Request{Kind: queue.Release, Artifact: id}) },
		},
		"declaration": {
			func(f *fixture, id string) { declare(f, spec.Hold{Name: "audit", Artifact: id}) },
			func(f *fixture, _ string) { undeclare[spec.Hold](f, "audit") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", keepLast(1))
				f.once()
				held := f.latest()
				by.place(f, held)
				f.once()
				f.expect(len(f.artifact(held).Holds) == 1, "the hold is not in force")
				deletion, err := queue.Submit(ctx, f.w, queue.Request{Kind: queue.Delete, Artifact: held, Actor: actor})
				f.must(err)
				f.onceFails()
				f.expectRun(f.run(deletion.ID), queue.Failed, "audit")
				pass(time.Hour)
				f.expectKept(held, f.hourly(2)[1])
				by.release(f, held)
				f.expectKept(f.hourly(2)[1])
				f.expect(len(f.events(audit.HoldPlaced)) == 1 && len(f.events(audit.HoldReleased)) == 1, "the trail lacks the hold")
			})
		})
	}
}

func TestDeclaredHoldProtectsBeforeItIsInForce(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		held := f.hourly(1)[0]
		declare(f, spec.Hold{Name: "audit", Artifact: held})
		f.fault = failing(theStore, "Put", "/catalog-held/")
		f.onceFails()
		f.expectKept(held, f.lastBackup("hourly").Artifact)
	})
}

func TestRetentionThatIsLengthenedDuringARunHolds(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		first := f.hourly(1)[0]
		uploads := f.gate("main", "Upload", "/hourly/")
		f.serve()
		pass(time.Second)
		f.schedule("hourly", keepLast(5))
		uploads.open()
		pass(time.Second)
		f.expectKept(first, f.lastBackup("hourly").Artifact)
	})
}

func TestEmptiedSourceIsSuspectAndStopsPruning(t *testing.T) {
	// suspects leaves three full backups, two suspect ones, and a retention that would keep one.
	suspects := func(f *fixture, shrink func()) (full, suspect []string) {
		f.schedule("hourly", keepLast(3))
		full = f.hourly(3)
		shrink()
		f.schedule("hourly", keepLast(1))
		suspect = f.hourly(2)
		f.schedule("hourly", keepLast(1), paused)
		f.ask(queue.Request{Kind: queue.Prune, Schedule: "hourly"})
		f.once()
		f.expectKept(slices.Concat(full, suspect)...)
		f.expect(f.latest() == full[2], "the latest is %s", f.latest())
		f.expect(f.status().Schedules[0].State == status.Suspect && len(f.events(audit.BackupSuspect)) == 2, "no one is told")
		return full, suspect
	}
	t.Run("until it recovers", func(t *testing.T) {
		simulate(t, func(f *fixture) {
			_, suspect := suspects(f, func() { f.must(os.Remove(f.path("app", "data"))) })
			f.fill("app", 4<<10)
			f.schedule("hourly", keepLast(1))
			f.expectKept(append(suspect, f.hourly(1)...)...)
		})
	})
	t.Run("until the backup that it names is accepted", func(t *testing.T) {
		simulate(t, func(f *fixture) {
			_, suspect := suspects(f, func() { f.fill("app", 1<<10) })
			verdict := f.verdicts("hourly")[4].Reasons
			f.expect(strings.HasSuffix(verdict[0], "agecask accept "+suspect[1]), "the oldest is kept because: %v", verdict)
			f.ask(queue.Request{Kind: queue.Accept, Artifact: suspect[1]})
			f.once()
			f.expect(f.latest() == suspect[1], "the latest is %s", f.latest())
			f.schedule("hourly", keepLast(1))
			f.expectKept(suspect[0], f.hourly(1)[0])
		})
	})
}

func (f *fixture) verdicts(schedule string) []catalog.Decision {
	job := f.job(schedule)
	c, err := catalog.Open(ctx, f.w)
	f.must(err)
	decisions, err := c.Decide(ctx, job, job.Schedule.Policy())
	f.must(err)
	return decisions
}

func TestPruningStopsWhenAKeptCopyIsMissing(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(2))
		ids := f.hourly(2)
		f.must(os.Remove(f.object("main", ids[1])))
		f.hourly(1)
		f.expectRun(f.lastBackup("hourly"), queue.Succeeded, "nothing was pruned")
		f.expectCopies(ids[0], catalog.Good)
		f.expectCopies(ids[1], catalog.Missing)
	})
}

func TestFailedDeletionIsMarkedAndRetriedAndFailsNoBackup(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		old := f.hourly(1)[0]
		var refusing atomic.Bool
		refusing.Store(true)
		f.fault = func(c call, proceed func() error) error {
			if refusing.Load() && c.is("main", "Delete", ".age") {
				return errInjected
			}
			return proceed()
		}
		f.serve()
		pass(time.Minute)
		f.expectRun(f.lastBackup("hourly"), queue.Succeeded, "pruning failed")
		f.expectCopies(old, catalog.Deleting)
		f.expect(f.askRestore("too-late", old) != nil, "a restore was accepted against a marked backup")
		hold := f.ask(queue.Request{Kind: queue.Hold, Artifact: old})
		refusing.Store(false)
		pass(5 * time.Minute)
		f.expectRun(f.run(hold), queue.Failed, "being deleted")
		f.expectKept(f.lastBackup("hourly").Artifact)
	})
}

func TestSlowDeletionIsNotDoneAgainByUpkeep(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		f.hourly(1)
		deletions := f.gate("main", "Delete", ".age")
		f.serve()
		pass(time.Minute)
		deletions.open()
		pass(time.Minute)
		f.expectKept(f.lastBackup("hourly").Artifact)
		f.expect(len(f.events(audit.BackupDeleted)) == 1, "the trail has %d deletions", len(f.events(audit.BackupDeleted)))
	})
}

func TestBackupThatIsBeingRestoredStays(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1), every("15m"))
		f.once()
		wanted := f.latest()
		downloads := f.gate("main", "Get", wanted)
		f.must(f.askRestore("slow", wanted))
		f.serve()
		pass(16 * time.Minute) // its review has expired, so only the pin keeps it
		f.expectRun(f.lastBackup("hourly"), queue.Succeeded, `in use by restore "slow"`)
		downloads.open()
		pass(15 * time.Minute)
		f.must(f.receipt("slow").Err())
		f.expectKept(f.lastBackup("hourly").Artifact)
	})
}

func TestRestoreWaitsForAProcessWithTheIdentityAndKeepsItsBackup(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		wanted := f.hourly(1)[0]
		f.must(f.askRestore("offline-key", wanted))
		identities := f.identities
		f.identities = keys.Identities{}
		f.onceFails()
		f.expectKept(wanted, f.lastBackup("hourly").Artifact)
		f.identities = identities
		f.once()
		f.must(f.receipt("offline-key").Err())
	})
}

func TestStatusFollowsTheLastOfSeveralBackupsInOneSecond(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", paused)
		for range 8 { // their ids are in a random order
			request := f.askBackup("hourly")
			f.once()
			got, want := f.status().Schedules[0].Latest.ID, f.run(request).Artifact
			f.expect(got == want, "status shows %s, and the last backup is %s", got, want)
			pass(time.Millisecond)
		}
	})
}

func TestDeletionWhoseMarkGetsNoReplyIsFinishedAtOnce(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		ids := f.hourly(2)
		f.schedule("hourly", keepLast(1), paused)
		f.ask(queue.Request{Kind: queue.Prune, Schedule: "hourly"})
		f.fault = func(c call, proceed func() error) error {
			if !c.is(theStore, "Put", "/catalog/") {
				return proceed()
			}
			// As upkeep does, which finds nothing unsettled before the write.
			return errors.Join(catalog.Settle(ctx, f.w, ids[0]), proceed(), errInjected)
		}
		f.onceFails()
		f.fault = nil
		f.once()
		f.expectKept(ids[1])
	})
}
