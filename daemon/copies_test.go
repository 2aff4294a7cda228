package daemon

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
)

// mirrored declares an hourly schedule to "main" and "spare".
func (f *fixture) mirrored(options ...option) {
	f.destination("spare", nil)
	f.schedule("hourly", append(options, to("main", "spare"))...)
}

func TestDestinationThatFailsOrStallsStopsNoOtherAndGetsItsCopyLater(t *testing.T) {
	for name, trouble := range map[string]fault{
		"upload fails":     failing("spare", "Upload", "/hourly/"),
		"upload stalls":    hanging("spare", "Upload", "/hourly/"),
		"read-back fails":  failing("spare", "Get", "/hourly/"),
		"read-back stalls": hanging("spare", "Get", "/hourly/"),
		"sidecar fails":    failing("spare", "Put", "/hourly/"),
		"sidecar stalls":   hanging("spare", "Put", "/hourly/"),
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.fill("app", 2<<20)
				f.mirrored()
				f.fault, f.identities = trouble, keys.Identities{}
				stop := f.serve()
				pass(time.Minute)
				stop()
				run := f.lastBackup("hourly")
				f.expectRun(run, queue.Partial, `destination "spare"`)
				f.expectCopies(run.Artifact, catalog.Good, catalog.Pending)
				f.must(os.RemoveAll(f.path("app")))
				f.fault = nil
				f.once()
				f.expectCopies(run.Artifact, catalog.Good, catalog.Good)
				f.expectKept(run.Artifact)
			})
		})
	}
}

func TestDestinationThatIgnoresCancellationIsLeftBehind(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored()
		mounted := make(chan struct{})
		f.fault = func(c call, proceed func() error) error {
			if c.is("spare", "Stat", "/hourly/") {
				<-mounted
			}
			return proceed()
		}
		f.serve()
		pass(time.Minute)
		run := f.lastBackup("hourly")
		close(mounted)
		f.expectRun(run, queue.Partial, "stalled")
		pass(time.Minute)
		f.expectKept(run.Artifact)
	})
}

func TestSlowReadBackIsNotTakenForAStall(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored()
		f.fault = func(c call, proceed func() error) error {
			if c.is("spare", "Get", "/hourly/") {
				time.Sleep(25 * time.Second)
			}
			return proceed()
		}
		f.fill("app", 25<<20) // one range more than are fetched at once
		f.once()
		run := f.lastBackup("hourly")
		f.expect(run.FinishedAt.Sub(run.StartedAt) > 45*time.Second, "the read-back was too quick to show anything")
		f.expectCopies(run.Artifact, catalog.Good, catalog.Good)
	})
}

func TestDestinationThatIsDownDoesNotHoldUpPruningElsewhere(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored(keepLast(3))
		first := f.hourly(1)[0]
		f.must(os.Rename(f.path("spare"), f.path("unmounted")))
		// A repair pins its backup, which a prune at that moment leaves for the next. So upkeep goes second.
		f.fault = func(c call, proceed func() error) error {
			if c.is(theStore, "Put", queue.UpkeepSlot("one")) {
				time.Sleep(time.Second)
			}
			return proceed()
		}
		for _, last := range []int{3, 3, 1} {
			f.schedule("hourly", to("main", "spare"), keepLast(last))
			f.onceFails()
			pass(time.Hour)
		}
		f.expect(len(f.stored(f.path("main"))) == 3, "main has %v", f.stored(f.path("main")))
		f.expectCopies(first, catalog.Good) // the only one in spare
		f.must(os.Rename(f.path("unmounted"), f.path("spare")))
		f.expectKept(f.hourly(2)[1])
	})
}

func TestPruneThatOvertakesAnInspectionIsNoFailure(t *testing.T) {
	for name, deleting := range map[string]time.Duration{"and has ended": 0, "and is under way": 2 * time.Second} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly", keepLast(1))
				first := f.hourly(1)[0]
				pass(day)
				var inspecting, overtaken atomic.Bool
				f.fault = func(c call, proceed func() error) error {
					switch {
					case c.is("main", "Upload", "hourly"):
						time.Sleep(time.Second)
					case c.is("main", "Delete", first+".tar"):
						time.Sleep(deleting)
					case c.is("main", "Stat", first+".json.sig") && !inspecting.Swap(true):
						time.Sleep(2 * time.Second)
						err := proceed()
						overtaken.Store(err != nil)
						return err
					}
					return proceed()
				}
				f.once()
				f.expect(overtaken.Load(), "the prune did not overtake the inspection")
				f.expect(len(f.events(audit.CopyDamaged)) == 0, "a pruned copy was called damaged")
				f.expectKept(f.lastBackup("hourly").Artifact)
			})
		})
	}
}

func TestUnmountedDestinationIsAnErrorAndIsNotMadeAnew(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly", keepLast(1))
		id := f.hourly(1)[0]
		f.must(errors.Join(os.Rename(f.path("main"), f.path("volume")), os.Mkdir(f.path("main"), 0o700)))
		pass(day)
		f.askCheck()
		f.onceFails()
		f.expectRun(f.lastBackup("hourly"), queue.Failed, "mounted")
		entries, err := os.ReadDir(f.path("main"))
		f.expect(err == nil && len(entries) == 0, "the mount point has %v: %v", entries, err)
		f.expectCopies(id, catalog.Good)
		f.must(errors.Join(os.Remove(f.path("main")), os.Rename(f.path("volume"), f.path("main"))))
		f.expectKept(f.hourly(1)...)
	})
}

func TestAlteredObjectIsCaughtBeforeItsSidecarIsWritten(t *testing.T) {
	addFraming := func(name string) error {
		data, err := os.ReadFile(name)
		return errors.Join(err, os.WriteFile(name, fmt.Appendf(nil, "%x\r\n%s\r\n0\r\n\r\n", len(data), data), 0o600))
	}
	for name, c := range map[string]struct {
		alter    func(string) error
		readBack bool
	}{"framing": {addFraming, true}, "framing without read-back": {addFraming, false}, "one bit": {flipByte, true}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.destination("main", func(d *spec.Destination) { d.ReadBack = &c.readBack })
				f.schedule("hourly", keepLast(1))
				good := f.hourly(1)[0]
				var published atomic.Bool
				f.fault = func(call call, proceed func() error) error {
					published.CompareAndSwap(false, call.is("main", "Put", "/hourly/"))
					if err := proceed(); err != nil || !call.is("main", "Upload", "/hourly/") {
						return err
					}
					return c.alter(f.path("main", call.key))
				}
				f.onceFails()
				f.expectRun(f.lastBackup("hourly"), queue.Failed, "damaged")
				f.expect(!published.Load(), "a sidecar was written")
				f.expectKept(good)
			})
		})
	}
}

func TestCopyIsReadBackOnceUnlessThatIsTurnedOff(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored(every("1w"))
		f.destination("spare", func(d *spec.Destination) { d.ReadBack = new(false) })
		var reads, forbidden atomic.Int32
		f.fault = func(c call, proceed func() error) error {
			if c.is("main", "Get", ".age") {
				reads.Add(1)
			} else if c.is("spare", "Get", "") {
				forbidden.Add(1)
			}
			return proceed()
		}
		f.once()
		pass(day)
		f.once()
		copies := f.artifact(f.latest()).Copies
		f.expect(reads.Load() == 1 && forbidden.Load() == 0, "main was read %d times and spare %d", reads.Load(), forbidden.Load())
		f.expect(!copies[0].ReadBackAt.IsZero() && copies[1].ReadBackAt.IsZero(), "the copies are %+v", copies)
	})
}

func TestBadCopyIsFlaggedAndRepairedFromAGoodOne(t *testing.T) {
	for name, c := range map[string]struct {
		harm  func(string) error
		scrub spec.Duration
		want  catalog.Status
	}{
		"missing":   {os.Remove, "", catalog.Missing},
		"cut short": {func(name string) error { return os.Truncate(name, 10) }, "", catalog.Damaged},
		"one bit":   {flipByte, "1d", catalog.Damaged},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.mirrored(every("1w"))
				f.destination("main", func(d *spec.Destination) { d.ScrubEvery = c.scrub })
				f.once()
				id := f.latest()
				f.must(c.harm(f.object("main", id)))
				pass(23 * time.Hour)
				f.once()
				f.expectCopies(id, catalog.Good, catalog.Good)
				pass(time.Hour)
				f.fault = failing("main", "Upload", "/hourly/")
				f.onceFails()
				f.expectCopies(id, c.want, catalog.Good)
				f.fault = nil
				f.once()
				f.expectKept(id)
				f.expect(len(f.events(audit.CopyDamaged)) == 1 && len(f.events(audit.CopyMade)) == 1, "the trail lacks the damage or the repair")
			})
		})
	}
}

func TestScrubSkipsNoTurnWhenHashingTakesTime(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.destination("main", func(d *spec.Destination) { d.ScrubEvery = "1m" })
		f.schedule("hourly")
		var reads atomic.Int32
		f.fault = func(c call, proceed func() error) error {
			if c.is("main", "Get", ".age") {
				reads.Add(1)
				time.Sleep(time.Second)
			}
			return proceed()
		}
		f.serve()
		pass(270 * time.Second)
		f.expect(reads.Load() == 5, "a read-back and four scrubs took %d reads", reads.Load())
	})
}

func TestDamageIsNeverCopied(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored(every("1w"))
		f.once()
		id := f.latest()
		f.must(errors.Join(flipByte(f.object("main", id)), os.Remove(f.object("spare", id))))
		pass(day)
		f.onceFails()
		f.expectCopies(id, catalog.Damaged, catalog.Missing)
		f.expect(len(f.stored(f.path("spare"))) == 2, "spare has %v", f.stored(f.path("spare")))
		f.must(flipByte(f.object("main", id))) // someone puts it right
		f.once()
		f.once()
		f.expectKept(id)
	})
}

func TestLostSidecarOrSignatureIsWrittenAnew(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		ids := f.hourly(2)
		f.schedule("hourly", paused)
		f.must(os.Remove(f.path("main", f.artifact(ids[0]).Facts.Stem().Sidecar())))
		f.must(flipByte(f.path("main", f.artifact(ids[1]).Facts.Stem().Signature())))
		pass(day)
		f.once()
		f.expectKept(ids...)
	})
}

func TestCopyThatIsLackingIsNotForgottenWhenUpkeepLooksTooEarly(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored()
		var failed atomic.Bool
		f.fault = func(c call, proceed func() error) error {
			if c.is("spare", "Upload", "/hourly/") && !failed.Swap(true) {
				return errInjected
			}
			if c.is(theStore, "Put", "/catalog/") {
				f.w.Announce(ctx) // so that the daemon looks between the mark and the entry
				time.Sleep(5 * time.Second)
			}
			return proceed()
		}
		f.serve()
		pass(2 * time.Minute)
		f.expectRun(f.lastBackup("hourly"), queue.Partial, "")
		f.expectKept(f.latest())
	})
}

func TestEachNewRevisionIsProbed(t *testing.T) {
	simulate(t, func(f *fixture) {
		expectProbe := func(kind spec.Kind, name string, revision int, wantError bool) {
			t.Helper()
			pass(time.Second)
			probes, err := queue.Probes(ctx, f.w, kind, name, revision)
			f.expect(err == nil && len(probes) == 1 && probes[0].Error != "" == wantError, "revision %d of %s has the probes %+v: %v", revision, name, probes, err)
		}
		f.serve()
		expectProbe(spec.KindSource, "app", 1, false)
		expectProbe(spec.KindDestination, "main", 1, false)
		f.expect(len(f.stored(f.path("main"))) == 0, "the probe left %v", f.stored(f.path("main")))
		declare(f, spec.Source{Name: "app", Runner: "one", Files: &spec.Files{Path: f.path("later")}})
		expectProbe(spec.KindSource, "app", 2, true)
		f.destination("main", func(d *spec.Destination) { d.Directory.Path = f.path("no", "volume") })
		expectProbe(spec.KindDestination, "main", 2, true)
		f.fill("later", 1)
		f.askCheck()
		expectProbe(spec.KindSource, "app", 2, false)
	})
}

func (f *fixture) askCheck() {
	_, err := queue.Submit(ctx, f.w, queue.Request{Kind: queue.Check, Runner: "one", Actor: actor})
	f.must(err)
}

func TestDeletionsThatAreRefusedAreReportedAndHoldUpNoRepair(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.mirrored(keepLast(1))
		f.hourly(1)
		f.fault = failing("spare", "Delete", "/hourly/")
		for range 4 {
			f.onceFails()
			pass(time.Hour)
		}
		told := slices.ContainsFunc(f.status().Problems, func(p status.Problem) bool { return strings.Contains(p.Message, "marked for deletion") })
		f.expect(told, "status has %+v", f.status().Problems)
		id := f.latest()
		f.must(os.Remove(f.object("spare", id)))
		f.mirrored(keepLast(1), paused)
		pass(day)
		f.onceFails()
		f.expectCopies(id, catalog.Good, catalog.Good)
		f.expect(len(f.events(audit.CopyMade)) == 1, "the lost copy was not made anew")
	})
}

func TestCopyThatCannotBeLookedAtHidesNoOlderOnesLoss(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		ids := f.hourly(2)
		f.schedule("hourly", paused)
		f.must(os.Remove(f.object("main", ids[0])))
		f.fault = failing("main", "Stat", ids[1])
		pass(day)
		f.onceFails()
		f.expectCopies(ids[0], catalog.Missing)
		f.expectCopies(ids[1], catalog.Good)
	})
}
