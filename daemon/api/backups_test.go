package api

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func (s *site) expectEvents(actor string, want ...audit.Type) {
	s.Helper()
	var got []audit.Type
	for _, r := range slices.Backward(s.events(s.home, audit.Query{Actor: actor})) {
		got = append(got, r.Type)
	}
	s.expect(slices.Equal(got, want), "the trail has %v by %s, and should have %v", got, actor, want)
}

func TestLifeOfABackupIsRecordedUnderTheToken(t *testing.T) {
	s := newSite(t)
	c := s.admin
	b := c.backUp("orders")
	path := "/v1/backups/" + b.ID
	s.expect(digest.Of(c.do("GET "+path+"/download", nil).is(http.StatusOK).text) == b.SHA256, "the download is not the backup")
	whole, err := os.ReadFile(s.path("vault", b.Copies[0].Key))
	s.expect(err == nil && c.do("GET "+path+"/download?offset=5&length=7", nil).text == string(whole[5:12]), "the part is not the object's: %v", err)
	c.do(fmt.Sprintf("GET %s/download?offset=1&length=%d", path, b.Size), nil).is(http.StatusBadRequest, "must lie within")
	must(t, c.served("POST "+path+"/verify", nil).Err())
	must(t, c.served("PUT "+path+"/hold", holdWish{"audit"}).Err())
	c.do("PUT "+path+"/hold", holdWish{strings.Repeat("x", 1001)}).is(http.StatusUnprocessableEntity, "at most 1000")
	c.do("DELETE "+path, nil).is(http.StatusUnprocessableEntity, "cannot be deleted")
	must(t, c.served("DELETE "+path+"/hold", nil).Err())
	must(t, c.served("DELETE "+path, nil).Err())
	c.do("GET "+path, nil).is(http.StatusNotFound)

	run := "/v1/runs/" + decode[queue.Run](c.do("POST /v1/backups", backupWish{"orders"})).ID
	c.do("POST "+run+"/cancel", nil).is(http.StatusAccepted)
	c.do("GET "+run+"?wait=1s", nil).is(http.StatusOK, `"queued"`)
	s.work()
	c.do("GET "+run+"?wait=60s", nil).is(http.StatusOK, "cancelled by "+c.Actor())
	c.do("POST "+run+"/cancel", nil).is(http.StatusUnprocessableEntity, "has ended already")

	made := decode[token.Issued](c.do("POST /v1/tokens", token.Wish{Role: token.Reader}))
	client{site: s, secret: made.Secret}.do("GET /v1/whoami", nil).is(http.StatusOK, made.ID)
	c.do("POST /v1/tokens/"+made.ID+"/revoke", nil).is(http.StatusOK)
	c.do("DELETE /v1/schedules/orders?revision=1", nil).is(http.StatusOK)
	s.work()
	asked := audit.RunRequested
	s.expectEvents(c.Actor(), asked, audit.BackupCompleted, audit.BackupDownloaded, audit.BackupDownloaded, audit.BackupDownloaded, asked, asked, audit.HoldPlaced, asked, audit.HoldReleased,
		asked, audit.BackupDeleted, asked, audit.RunCancelled, audit.DeclarationDeleted, audit.TokenCreated, audit.TokenRevoked)
}

func (s *site) damage(destination string, b catalog.Summary) {
	name := s.path(destination, b.Copies[0].Key)
	data, err := os.ReadFile(name)
	must(s, err)
	data[len(data)/2] ^= 1
	must(s, os.WriteFile(name, data, 0o600))
}

func TestDamagedDownloadEndsShortAndTheNextTakesAnotherCopy(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"second", "third"} {
		declare(s, s.home, spec.Destination{Name: name, Directory: &spec.Directory{Path: s.path(name)}})
	}
	declare(s, s.home, s.schedule("mirrored", "orders", "vault", "second", "third"))
	b := s.admin.backUp("mirrored")
	line := "GET /v1/backups/" + b.ID + "/download"
	must(t, os.Remove(s.path("vault", b.Copies[0].Key)))
	s.damage("second", b)
	_, got, err := s.admin.exchange(s.admin.request(line, nil))
	s.expect(errors.Is(err, io.ErrUnexpectedEOF) && int64(len(got)) < b.Size, "a damaged copy gave %d of %d bytes, and %v", len(got), b.Size, err)
	s.expect(digest.Of(s.admin.do(line, nil).is(http.StatusOK).text) == b.SHA256, "the second download is not the backup")
	s.admin.do("GET /v1/backups/"+b.ID, nil).is(http.StatusOK, "missing", "damaged", "good")
	must(t, os.Truncate(s.path("third", b.Copies[0].Key), 10))
	s.admin.do(line, nil).is(http.StatusUnprocessableEntity, "no good copy")
}

func TestDownloadsAreLimitedAndEndWithTheirToken(t *testing.T) {
	s := newSite(t)
	id := s.admin.backUp("orders").ID
	session, err := access.NewGate(s.processes, s.processes[0].Log).Open(ctx, s.admin.secret)
	must(t, err)
	open := 0
	var nest func(access.Download) error
	nest = func(access.Download) error { open++; return session.Download(ctx, id, nest) }
	err = session.Download(ctx, id, nest)
	s.expect(errors.Is(err, access.ErrBusy) && open == access.MaxDownloads, "%d downloads were open, and then: %v", open, err)
	s.expectError(session.Download(ctx, id, func(d access.Download) error {
		_, err := token.Revoke(ctx, s.home, s.admin.ID, "ann")
		must(t, err)
		return d.Stream(ctx, io.Discard)
	}), "who revoked")
}

func TestVerifyAndDestinationTestFailWithTheReason(t *testing.T) {
	s := newSite(t)
	b := s.admin.backUp("orders")
	s.damage("vault", b)
	s.expectError(s.admin.served("POST /v1/backups/"+b.ID+"/verify", nil).Err(), `the copy in destination "vault"`)
	s.expect(len(decode[apistore.Page[catalog.Summary]](s.admin.do("GET /v1/backups", nil)).Items) == 0, "the damaged backup is still listed")
	s.admin.do("GET /v1/backups?all=true", nil).is(http.StatusOK, b.ID, "damaged")

	zoo := s.client(s.zoo, token.Admin)
	must(t, zoo.served("POST /v1/destinations/cage/test", nil).Err())
	zoo.do("POST /v1/destinations", spec.Destination{Name: "theirs", Directory: &spec.Directory{Path: s.path("vault")}}).is(http.StatusCreated)
	s.expectError(zoo.served("POST /v1/destinations/theirs/test", nil).Err(), "has not been granted")
}

func TestRestoreNeedsItsNameAndItsActorAndRunsOnce(t *testing.T) {
	s := newSite(t)
	c, id := s.client(s.home, token.Operator), s.admin.backUp("orders").ID
	r := c.review(id, "copy")
	c.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm + "/"}).is(http.StatusUnprocessableEntity, "not confirmed")
	s.admin.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusUnprocessableEntity, "cannot be applied by")
	c.do("POST /v1/reviews", object{"artifact": id, "target": "orders", "allow_unverified": true, "recipients": []string{s.recipient}}).is(http.StatusForbidden, "without its proof")
	for range 2 {
		c.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusAccepted, `"pending"`)
	}
	s.work()
	c.do("GET /v1/restores/INC-1?wait=60s", nil).is(http.StatusOK, `"succeeded"`)
	restored, err := os.ReadFile(s.path("copy", "data"))
	original, _ := os.ReadFile(s.path("orders", "data"))
	s.expect(err == nil && slices.Equal(restored, original), "the data is not restored: %v", err)

	must(t, os.RemoveAll(s.path("copy")))
	c.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusAccepted, `"succeeded"`)
	s.admin.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusUnprocessableEntity, "belongs to another restore")
	c.do("POST /v1/restores", acceptance{"INC-2", r.Token, r.Confirm}).is(http.StatusUnprocessableEntity, "a review serves one request")
	other := c.review(id, "elsewhere")
	c.do("POST /v1/restores", acceptance{"INC-1", other.Token, other.Confirm}).is(http.StatusUnprocessableEntity, "belongs to another restore")
	s.work()
	s.expectEvents(c.Actor(), audit.RestoreRequested, audit.RestoreStarted, audit.RestoreCompleted)
}

func TestDeclarationsNeedTheirRevisionAndKeepWhatIsReferredTo(t *testing.T) {
	s := newSite(t)
	c := s.admin
	c.backUp("orders")
	schedule := s.schedule("orders", "orders", "vault")
	c.do("POST /v1/schedules", schedule).is(http.StatusConflict, "exists already")
	c.do("PUT /v1/schedules/orders?revision=1", schedule).is(http.StatusOK, `"revision":2`)
	for _, revision := range []string{"1", "3"} {
		c.do("PUT /v1/schedules/orders?revision="+revision, schedule).is(http.StatusConflict, "against revision "+revision)
		c.do("DELETE /v1/schedules/orders?revision="+revision, nil).is(http.StatusConflict, "against revision "+revision)
	}
	c.do("PUT /v1/schedules/orders?revision=2", s.schedule("renamed", "orders", "vault")).is(http.StatusUnprocessableEntity, "cannot be named")
	c.do("PUT /v1/destinations/vault?revision=1", spec.Destination{Name: "vault", Directory: &spec.Directory{Path: "/srv/moved"}}).is(http.StatusUnprocessableEntity, "cannot move")
	for _, name := range []string{"sources/orders", "destinations/vault", "recipients/orders"} {
		c.do("DELETE /v1/"+name+"?revision=1", nil).is(http.StatusConflict, "still referred to by schedule default/orders")
	}
	c.do("DELETE /v1/schedules/orders?revision=2", nil).is(http.StatusOK, "stay listed and restorable")
	c.do("DELETE /v1/sources/orders?revision=1", nil).is(http.StatusOK)
	c.do("DELETE /v1/runners/one?revision=1", nil).is(http.StatusConflict, "source zoo/animals")

	const password = "correct horse"
	secret := &spec.Secret{Value: password, ValueVersion: new(1), Runners: []string{"one"}}
	c.do("POST /v1/sources", spec.Source{Name: "db", Runner: "one", Postgres: &spec.Postgres{Host: "127.0.0.1", Database: "db", User: "u", Password: secret}}).is(http.StatusCreated)
	shown := c.do("GET /v1/sources/db", nil).is(http.StatusOK, c.Actor()).text
	s.expect(!strings.Contains(shown+s.files(""), password) && !strings.Contains(shown, "ciphertext"), "the secret is kept or shown: %s", shown)
}

// walk follows a list's cursors, and calls between after each page.
func walk[T any](c client, path string, id func(T) string, between func(last T)) (ids []string) {
	c.Helper()
	for cursor := ""; ; {
		p := decode[apistore.Page[T]](c.do(fmt.Sprintf("GET %slimit=2%s", path, cursor), nil))
		c.expect(len(p.Items) == 2 || p.Next == "" && len(p.Items) == 1, "%s has a page of %d, then %q", path, len(p.Items), p.Next)
		for _, item := range p.Items {
			ids = append(ids, id(item))
		}
		if p.Next == "" {
			return ids
		}
		if cursor = "&cursor=" + url.QueryEscape(p.Next); between != nil {
			between(p.Items[1])
		}
	}
}

func TestPagesAreFullAndMissNothingWhateverOthersHaveOrDo(t *testing.T) {
	s := newSite(t)
	c, zoo := s.admin, s.client(s.zoo, token.Admin)
	declare(s, s.home, s.schedule("noise", "orders", "vault"))
	var backups, runs, restores []string
	for i := range 5 {
		zoo.do("POST /v1/backups", backupWish{"animals"}).is(http.StatusAccepted)
		c.do("POST /v1/backups", backupWish{"noise"}).is(http.StatusAccepted)
		run := c.served("POST /v1/backups", backupWish{"orders"})
		backups, runs, restores = slices.Insert(backups, 0, run.Artifact), append(runs, run.ID), append(restores, fmt.Sprint("INC-", i))
	}
	same := func(what string, got, want []string) {
		s.Helper()
		s.expect(slices.Equal(got, want), "%s: got %v, want %v", what, got, want)
	}
	sorted := func(list []string) []string { return slices.Sorted(slices.Values(list)) }
	same("trail", walk(c, "/v1/audit?type=backup.completed&schedule=orders&", func(r audit.Record) string { return r.Artifact }, nil), backups)
	runs = append(runs, decode[queue.Run](c.do("POST /v1/backups", backupWish{"orders"})).ID)
	same("runs", sorted(walk(c, "/v1/runs?schedule=orders&", func(r queue.Run) string { return r.ID }, nil)), sorted(runs))
	for _, id := range restores {
		r := c.review(backups[0], id)
		c.do("POST /v1/restores", acceptance{id, r.Token, r.Confirm}).is(http.StatusAccepted)
	}
	same("restores", sorted(walk(c, "/v1/restores?", func(r review.Receipt) string { return r.ID }, nil)), restores)
	declare(s, s.home, s.schedule("third", "orders", "vault"))
	type schedule struct{ Spec spec.Schedule }
	same("schedules", walk(c, "/v1/schedules?", func(d schedule) string { return d.Spec.Name }, nil), []string{"noise", "orders", "third"})
	// Between two pages, the backup at the cursor goes and a new one comes.
	same("backups", walk(c, "/v1/backups?schedule=orders&", func(b catalog.Summary) string { return b.ID }, func(last catalog.Summary) {
		must(t, c.served("DELETE /v1/backups/"+last.ID, nil).Err())
	}), backups)
}

func TestFullQueuesRefuseAtOnceAndOnlyTheirWorkspace(t *testing.T) {
	s := newSite(t)
	id, zoo := s.admin.backUp("orders").ID, s.client(s.zoo, token.Operator)
	for range 2 {
		zoo.do("POST /v1/backups", backupWish{"animals"}).is(http.StatusAccepted)
	}
	zoo.do("POST /v1/backups", backupWish{"animals"}).is(http.StatusTooManyRequests, "may have 2")
	request := queue.Request{ID: store.NewID(time.Now()), Kind: queue.Backup, Schedule: "animals"}
	s.expectError(store.Save(ctx, zoo.remote(), s.zoo.Client("request").Child(request.ID), queue.Waiting{Request: request}, store.Absent), "may have 2")
	s.admin.do("POST /v1/backups", backupWish{"orders"}).is(http.StatusAccepted)

	r := s.admin.review(id, "copy")
	must(t, os.MkdirAll(s.path("store/default/client/restore"), 0o700))
	for i := range review.MaxRequests {
		must(t, os.WriteFile(s.path("store/default/client/restore", fmt.Sprint(i, ".json")), nil, 0o600))
	}
	s.admin.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusTooManyRequests, "100 restores")
}
