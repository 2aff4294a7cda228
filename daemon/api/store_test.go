package api

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/ask"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// keys returns that of every record in the store.
func (s *site) keys() (all []store.Key) {
	must(s, filepath.WalkDir(s.path("store"), func(name string, _ fs.DirEntry, err error) error {
		if key, isRecord := strings.CutSuffix(strings.TrimPrefix(name, s.path("store")+"/"), ".json"); isRecord {
			all = append(all, store.Key(key))
		}
		return err
	}))
	return all
}

func TestNoKeyOfTheStoreShowsAnotherWorkspaceOrAHashOrTakesARawWrite(t *testing.T) {
	s := newSite(t)
	zoo := s.client(s.zoo, token.Admin)
	backup := s.admin.backUp("orders")
	zoo.backUp("animals")
	r := s.admin.review(backup.ID, "copy")
	s.admin.do("POST /v1/restores", acceptance{"INC-1", r.Token, r.Confirm}).is(http.StatusAccepted)
	s.work()
	stored, _, err := store.Load[token.Record](ctx, s.zoo, token.Key(s.zoo).Child(zoo.ID))
	must(t, err)

	remote, before, seen := zoo.remote(), s.files(""), ""
	for _, key := range s.keys() {
		data, _, err := remote.Get(ctx, key)
		siblings, listErr := store.GetAll(ctx, remote, store.Key(filepath.Dir(string(key))))
		if strings.HasPrefix(string(key), "default/") {
			s.expectError(err, "reaches the records of workspace")
			s.expectError(listErr, "reaches the records of workspace")
		} else if !strings.HasSuffix(string(key), "/changed") && !strings.HasSuffix(string(key), "/redeclared") {
			must(t, err)
		}
		for _, sibling := range append(siblings, store.Record{Data: data}) {
			seen += string(sibling.Data)
		}
		raw, version, err := s.home.Get(ctx, key)
		must(t, err)
		for _, expected := range []store.Version{version, store.Absent, store.Any} {
			s.expect(remote.Put(ctx, key, raw, expected) != nil, "%s was written, expecting %q", key, expected)
		}
	}
	s.expect(strings.Contains(seen, "animals") && strings.Contains(seen, "withheld"), "the token did not see its own records and the others' links")
	for _, word := range []string{"orders", "vault", "INC-1", backup.ID, s.admin.ID, "default", string(stored.SHA256)} {
		s.expect(!strings.Contains(seen, word), "the token has learnt %q", word)
	}
	for _, key := range []store.Key{".", "zoo", "_installation", "_installation/client", "zoo/client/../../default/client/source", "zoo/client/TOKEN", "zoo2/client/source", "/etc/passwd"} {
		_, err := remote.List(ctx, key)
		s.expectError(err, "reaches the records of workspace")
	}
	s.expectError(store.Save(ctx, remote, s.zoo.Runner("catalog").Dated(backup.ID), catalog.Entry{}, store.Absent), "no token may write")
	s.expect(before == s.files(""), "the store has changed")
	_, err = token.List(ctx, s.client(s.zoo, token.Operator).remote())
	s.expectError(err, "may not manage tokens")
}

func TestDeclarationsThroughTheStoreOnlyGrowAndCarryTheToken(t *testing.T) {
	s := newSite(t)
	remote := s.admin.remote()
	key := declared.Parent[spec.Schedule](remote).Child("orders")
	forge := func(w store.Workspace, change func(*declared.Record[spec.Schedule])) error {
		_, err := store.Update(ctx, w, key, func(r *declared.Record[spec.Schedule]) error {
			r.History = append(r.History, declared.Revision[spec.Schedule]{Revision: 7, Actor: "the boss", Spec: new(s.schedule("orders", "orders", "vault"))})
			change(r)
			return nil
		})
		return err
	}
	type record = declared.Record[spec.Schedule]
	s.expectError(forge(remote, func(r *record) { r.History[0].Actor = "eve" }), "only grows")
	s.expectError(forge(remote, func(r *record) { r.History = r.History[1:] }), "only grows")
	s.expectError(forge(remote, func(r *record) { r.History = append(r.History, r.History[1]) }), "only grows")
	s.expectError(forge(remote, func(r *record) { r.History[1].Spec.Every = "never" }), "not a duration")
	s.expectError(forge(remote, func(r *record) { r.History[1].Spec.Name = "other" }), "cannot be named")
	s.expectError(forge(s.client(s.home, token.Operator).remote(), func(*record) {}), "that takes admin")
	must(t, forge(remote, func(*record) {}))
	stored, err := declared.Get[spec.Schedule](ctx, s.home, "orders")
	last := stored.Last()
	s.expect(err == nil && last.Revision == 2 && last.Actor == s.admin.Actor() && last.At.After(stored.History[0].At), "the store has %+v, %v", last, err)

	_, public, err := keys.NewRunnerKey()
	must(t, err)
	_, err = declared.Create(ctx, s.client(s.zoo, token.Admin).remote(), spec.Runner{Name: "mine", PublicKey: string(public)}, "")
	s.expectError(err, "belong to the whole installation")
	password := &spec.Secret{Value: "correct horse", ValueVersion: new(1), Runners: []string{"one"}}
	_, err = declared.Create(ctx, remote, spec.Source{Name: "db", Runner: "one", Postgres: &spec.Postgres{Host: "127.0.0.1", Database: "db", User: "u", Password: password}}, "")
	must(t, err)
	sealed, _, err := declared.Find[spec.Source](ctx, s.home, "db")
	must(t, err)
	opened, err := declared.Unseal(s.home, sealed, &s.key)
	s.expect(err == nil && opened.Postgres.Password.Value == password.Value, "the runner cannot open what the client sealed: %v", err)
	// Terraform deletes before it updates what refers to it.
	must(t, declared.Delete[spec.Source](ctx, remote, "orders", 1, ""))

	var writers sync.WaitGroup
	errs := make([]error, 8)
	for i := range errs {
		writers.Go(func() {
			_, errs[i] = declared.Update(ctx, remote, s.schedule("orders", fmt.Sprint("source", i), "vault"), 2, "")
		})
	}
	writers.Wait()
	stored, err = declared.Get[spec.Schedule](ctx, s.home, "orders")
	must(t, err)
	for i, err := range errs {
		won := stored.Revision() == 3 && stored.History[2].Spec.Source == fmt.Sprint("source", i)
		s.expect(won && err == nil || !won && errors.Is(err, declared.ErrStale), "writer %d got %v, and the store has %+v", i, err, stored)
	}
}

func TestRequestsThroughTheStoreAreCheckedAndCarryTheToken(t *testing.T) {
	s := newSite(t)
	id, c := s.admin.backUp("orders").ID, s.client(s.home, token.Operator)
	remote := c.remote()
	for phrase, r := range map[string]queue.Request{
		"that takes admin":    {Kind: queue.Delete, Artifact: id},
		"does not take":       {Kind: queue.Backup, Schedule: "orders", Artifact: id},
		"is not declared":     {Kind: queue.Backup, Schedule: "gone"},
		"start with the time": {Kind: queue.Backup, Schedule: "orders", ID: store.NewID(time.Now().Add(time.Hour))},
	} {
		_, err := queue.Submit(ctx, remote, r)
		s.expectError(err, phrase)
	}
	_, err := queue.Submit(ctx, s.admin.remote(), queue.Request{Kind: queue.Upkeep})
	s.expectError(err, "not a kind of run")
	r, err := queue.Submit(ctx, remote, queue.Request{Kind: queue.Backup, Schedule: "orders", Runner: "another", Actor: "the boss"})
	must(t, err)
	run, err := queue.FindRun(ctx, s.home, r.ID)
	s.expect(err == nil && run.Actor == c.Actor() && run.Runner == "one", "the store has %+v, %v", run, err)
	must(t, ask.Cancel(ctx, remote, r.ID, "the boss"))

	restore := func(requestID string, actor review.Actor, o spec.RestoreOptions) error {
		o.Into = s.path(requestID)
		reviewed, err := review.Make(ctx, remote, spec.Restore{Artifact: id, Target: "orders", RestoreOptions: o}, actor)
		must(t, err)
		_, err = review.Submit(ctx, remote, requestID, reviewed, actor)
		return err
	}
	self := review.NewActor(c.Actor())
	s.expectError(restore("forged", review.NewActor("the boss"), spec.RestoreOptions{}), "cannot be applied by")
	s.expectError(restore("override", self, spec.RestoreOptions{AllowUnverified: true, Recipients: []string{s.recipient}}), "without its proof")
	once, err := review.Make(ctx, remote, spec.Restore{Artifact: id, Target: "orders", Into: s.path("dropped")}, self)
	must(t, err)
	padded := once
	padded.Warnings = []string{strings.Repeat("x", access.MaxWish)}
	_, err = review.Submit(ctx, remote, "padded", padded, self)
	s.expectError(err, "over the limit of 1 MiB")
	_, err = review.Submit(ctx, remote, "dropped", once, self)
	must(t, err)
	_, err = review.Submit(ctx, remote, "again", once, self)
	s.expectError(err, "a review serves one request")
	s.expectError(store.Save(ctx, remote, remote.Client("review-use").Child("any"), "INC-1", store.Absent), "no token may write")
	_, err = store.Update(ctx, remote, remote.Client("restore").Child(review.Name("dropped")), func(r *review.Request) error { r.Review.Options.Swap = true; return nil })
	s.expectError(err, "not changed")
	must(t, ask.Cancel(ctx, remote, "dropped", "the boss"))
	s.work()
	c.do("GET /v1/runs/"+r.ID, nil).is(http.StatusOK, "cancelled by "+c.Actor())
	c.do("GET /v1/restores/dropped", nil).is(http.StatusOK, `"status":"withdrawn"`)
	s.expectEvents(c.Actor(), audit.RunRequested, audit.RunCancelled, audit.RestoreRequested, audit.RunCancelled, audit.RestoreWithdrawn)

	made, secret, err := token.Create(ctx, s.admin.remote(), token.Wish{Role: token.Reader}, "the boss")
	must(t, err)
	client{site: s, secret: secret}.do("GET /v1/whoami", nil).is(http.StatusOK, `"created_by":"`+s.admin.Actor())
	_, err = token.Revoke(ctx, s.admin.remote(), made.ID, "the boss")
	must(t, err)
	client{site: s, secret: secret}.do("GET /v1/whoami", nil).is(http.StatusUnauthorized, "revoked by "+s.admin.Actor())
}

func (s *site) standing(w store.Workspace, id string) catalog.Standing {
	s.Helper()
	artifacts, err := catalog.Open(ctx, w)
	must(s, err)
	a, err := artifacts.Judged(ctx, id)
	must(s, err)
	return a.Proof.Standing
}

func (s *site) findings(w store.Workspace) string {
	s.Helper()
	checker, err := audit.NewChecker(ctx, w)
	must(s, err)
	chains, err := checker.VerifyChains(ctx, func(audit.Record) {})
	must(s, err)
	return strings.Join(chains.Findings, "\n")
}

func TestClientChecksProofAndKeyRevocationsItselfAcrossWithheldRecords(t *testing.T) {
	s := newSite(t)
	zoo := s.client(s.zoo, token.Operator)
	remote := zoo.remote()
	early := zoo.backUp("animals").ID
	lastTrusted := s.events(s.home, audit.Query{Artifact: s.admin.backUp("orders").ID})[0]
	late := zoo.backUp("animals").ID
	s.expect(s.standing(remote, late) == catalog.Proven && s.findings(remote) == "", "a sound trail is doubted: %s", s.findings(remote))
	s.expect(reflect.DeepEqual(s.events(remote, audit.Query{}), s.events(s.zoo, audit.Query{})), "the log differs through the API")

	// Whoever writes the store changes another workspace's record, or puts the API's link in its place.
	key := store.InstallationRunner.Child(fmt.Sprintf("trail/one/%012d", lastTrusted.Sequence))
	original, _, err := s.home.Get(ctx, key)
	must(t, err)
	link, _, err := remote.Get(ctx, key)
	must(t, err)
	for _, forged := range [][]byte{[]byte(strings.ReplaceAll(string(original), "orders", "others")), link} {
		must(t, s.home.Put(ctx, key, forged, store.Any))
		for _, w := range []store.Workspace{remote, s.home} {
			s.expect(strings.Contains(s.findings(w), fmt.Sprintf("record %d ", lastTrusted.Sequence)), "%s is not found through %s", forged, w)
		}
	}
	must(t, s.home.Put(ctx, key, original, store.Any))

	_, public, err := keys.NewRunnerKey()
	must(t, err)
	revoked := spec.RevokedKey{PublicKey: string(s.key.Public()), LastTrustedRecord: lastTrusted.Hash}
	_, err = declared.Update(ctx, s.admin.remote(), spec.Runner{Name: "one", PublicKey: string(public), RevokedKeys: []spec.RevokedKey{revoked}}, 1, "")
	must(t, err)
	s.expect(s.standing(remote, early) == catalog.Proven && s.standing(remote, late) == catalog.Unverified, "the revocation does not part the two backups")

	must(t, catalog.Update(ctx, s.zoo, early, func(e *catalog.Entry) error { e.Sidecar = strings.Replace(e.Sidecar, "files", "sqlite", 1); return nil }))
	s.expect(s.standing(remote, early) == catalog.Contradicted, "an altered sidecar is believed")
}

func TestManyRecordsComeInSeveralAnswers(t *testing.T) {
	s := newSite(t)
	const count = 1005
	must(t, os.MkdirAll(s.path("store/default/runner/many"), 0o700))
	for i := range count {
		must(t, os.WriteFile(s.path("store/default/runner/many", fmt.Sprintf("%04d.json", i)), fmt.Append(nil, i), 0o600))
	}
	s.admin.do("GET /v1/store/records?parent=default/runner/many", nil).is(http.StatusOK, `"next":"0999"`)
	records, err := store.GetAll(ctx, s.admin.remote(), "default/runner/many")
	s.expect(err == nil && len(records) == count && string(records[count-1].Data) == "1004", "got %d records, %v", len(records), err)
}
