package daemon

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/status"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func (f *fixture) token() token.Token {
	t, _, err := token.Create(ctx, f.w, token.Wish{Role: token.Admin}, actor)
	f.must(err)
	return t
}

func (f *fixture) revoke(t token.Token) {
	_, err := token.Revoke(ctx, f.w, t.ID, "ann")
	f.must(err)
}

// rewrite makes an actor the author of a declaration, and changes nothing else.
func rewrite[T spec.Declaration](f *fixture, name, author string) {
	d, record, err := declared.Find[T](ctx, f.w, name)
	f.must(err)
	_, err = declared.Update(ctx, f.w, d, record.Revision(), author)
	f.must(err)
}

func TestRevocationStopsTheTokensJobsWithinTwoSecondsAndNoOthers(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("first")
		f.once()
		t := f.token()
		f.schedule("slow-written")
		f.schedule("slow-asked", paused)
		f.schedule("slow-other")
		rewrite[spec.Schedule](f, "slow-written", t.Actor())
		asked, err := ask.Submit(ctx, f.w, queue.Request{Kind: queue.Backup, Schedule: "slow-asked", Actor: t.Actor()})
		f.must(err)
		reads := f.gate("main", "Get", ".tar.gz.age")
		f.serve()
		pass(time.Second)
		who := review.NewActor(t.Actor())
		r, err := review.Make(ctx, f.w, spec.Restore{Artifact: f.latest(), Target: "app", Into: f.path("copy")}, who)
		f.must(err)
		_, err = review.Submit(ctx, f.w, "incident", r, who)
		f.must(err)
		pass(5 * time.Second)
		f.expect(reads.waiting.Load() == 4, "%d jobs are under way", reads.waiting.Load())

		f.revoke(t)
		pass(2 * time.Second)
		reason := "cancelled by ann, who revoked " + t.Actor()
		f.expectRun(f.lastBackup("slow-written"), queue.Aborted, reason)
		f.expectRun(f.run(asked.ID), queue.Aborted, reason)
		receipt, _, err := review.Find(ctx, f.w, "incident")
		f.expect(err == nil && receipt.Status == review.Failed && receipt.Error == reason && !receipt.Touched, "the restore is %+v: %v", receipt, err)
		f.expectStatuses("slow-other", queue.Running)
		reads.open()
		pass(time.Second)
		f.expectStatuses("slow-other", queue.Succeeded)

		rewrite[spec.Schedule](f, "slow-written", actor)
		pass(2 * time.Second)
		f.expectStatuses("slow-written", queue.Aborted, queue.Succeeded)
	})
}

func TestWhatARevokedTokenLeftInTheQueueIsNotDone(t *testing.T) {
	simulate(t, func(f *fixture) {
		f.schedule("hourly")
		f.once()
		t, id := f.token(), f.latest()
		deletion, err := ask.Submit(ctx, f.w, queue.Request{Kind: queue.Delete, Artifact: id, Actor: t.Actor()})
		f.must(err)
		f.revoke(t)
		f.onceFails()
		f.expectRun(f.run(deletion.ID), queue.Aborted, "revoked")
		f.expectKept(id)
	})
}

func TestRevokedTokensSchedulesAndDrillsAreSuspendedUntilAnotherWritesThem(t *testing.T) {
	simulate(t, func(f *fixture) {
		t := f.token()
		f.schedule("hourly")
		f.schedule("other")
		declare(f, spec.Drill{Name: "weekly", Schedule: "other", Target: "app", Every: "1w", RunOnCreate: new(false)})
		rewrite[spec.Schedule](f, "hourly", t.Actor())
		rewrite[spec.Drill](f, "weekly", t.Actor())
		stop := f.serve()
		pass(time.Minute)
		f.revoke(t)
		pass(2 * time.Second)
		for kind, count := range map[audit.Type]int{audit.TokenCreated: 1, audit.TokenRevoked: 1, audit.DeclarationSuspended: 2} {
			f.expect(len(f.events(kind)) == count, "the trail has %v", f.events(kind))
		}
		f.expect(f.events(audit.TokenCreated)[0].Actor == actor && f.events(audit.TokenRevoked)[0].Actor == "ann", "the trail names other actors")
		report, err := status.Read(ctx, f.w)
		f.must(err)
		for _, name := range []string{"hourly", "weekly"} {
			named := slices.ContainsFunc(report.Problems, func(p status.Problem) bool {
				return strings.Contains(p.String(), name) && strings.Contains(p.String(), "it is suspended")
			})
			f.expect(named, "status does not say that %s is suspended: %v", name, report.Problems)
		}
		stop()

		pass(time.Hour)
		f.onceFails()
		f.expectStatuses("hourly", queue.Succeeded)
		f.expectStatuses("other", queue.Succeeded, queue.Succeeded)
		_, err = ask.Submit(ctx, f.w, queue.Request{Kind: queue.Backup, Schedule: "hourly", Actor: actor})
		f.expect(err != nil && strings.Contains(err.Error(), "suspended"), "a request was answered with %v", err)

		rewrite[spec.Schedule](f, "hourly", f.token().Actor())
		f.once()
		f.expectStatuses("hourly", queue.Succeeded, queue.Succeeded)
		f.expect(len(f.events(audit.DeclarationSuspended)) == 2, "a suspension was recorded again")
	})
}
