package web

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

func pagesOf(id string) []string {
	backup := "/backups/" + id
	return []string{"/", "/backups", "/audit", "/schedules/app", "/runs/" + id, backup, backup + "/archive", backup + "/sidecar", backup + "/signature"}
}

func (s *site) requests() []queue.Request {
	requests, err := queue.Requests(ctx, s.w)
	must(s, err)
	return requests
}

func TestNothingShowsWithoutASession(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	revoked, signedOut := s.signIn(token.Admin), s.signIn(token.Admin)
	revoked.get("/schedules/app").shows(id)
	_, err := token.Revoke(ctx, s.w, revoked.token.ID, "admin")
	must(t, err)
	address, _ := url.Parse(s.server.URL)
	cookies := signedOut.http.Jar.Cookies(address)
	signedOut.press("/sign-out").at("/sign-in")
	signedOut.http.Jar.SetCookies(address, cookies)

	for _, c := range []*client{s.stranger(), revoked, signedOut} {
		for _, path := range pagesOf(id) {
			c.get(path).at("/sign-in").without("db-1")
		}
		c.press("/schedules/app/backup").at("/sign-in")
	}
	if len(s.requests()) > 0 {
		t.Error("a backup was queued")
	}
}

func TestSignIn(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	_, secret := s.newToken(s.w.Name, token.Reader)
	for _, wrong := range []string{"hunter2", secret + "A"} {
		s.stranger().send("/sign-in", url.Values{"token": {wrong}}).is(http.StatusForbidden, `role="alert"`).without(wrong)
	}

	c := s.stranger()
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{"/schedules/app": "/schedules/app", "": "/", "//localhost": "/", `/\localhost`: "/", "http://localhost": "/", "/audit\n": "/"} {
		answer := c.send("/sign-in", url.Values{"token": {secret}, "next": {next}}).is(http.StatusSeeOther)
		if got := answer.Header.Get("Location"); got != want {
			t.Errorf("next=%q leads to %q", next, got)
		}
		if cookie := answer.Cookies()[0]; !cookie.HttpOnly || cookie.Secure || strings.Contains(secret, cookie.Value) || strings.Contains(cookie.Value, secret) {
			t.Errorf("the cookie is %s", cookie)
		}
	}
	behindProxy := c.send("/sign-in", url.Values{"token": {secret}}, "Origin", "https://localhost", "Sec-Fetch-Site", "same-origin")
	if !behindProxy.Cookies()[0].Secure {
		t.Error("a cookie that was set over TLS may travel without")
	}
}

func TestSessionsExpireAndAreLimitedForEachToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := sessions{byID: map[string]session{}}
		lives := func(s session) bool {
			_, found := all.find(&http.Request{Header: http.Header{"Cookie": {cookieName + "=" + s.id}}})
			return found
		}
		another, first := all.begin("another"), all.begin("token")
		for range maxSessions {
			time.Sleep(time.Second)
			all.begin("token")
		}
		if lives(first) || !lives(another) || len(all.byID) != maxSessions+1 {
			t.Errorf("the oldest lives: %t; another token's lives: %t; there are %d", lives(first), lives(another), len(all.byID))
		}
		time.Sleep(sessionTime + time.Second)
		if lives(another) || !lives(all.begin("token")) || len(all.byID) != 1 {
			t.Errorf("%d sessions are kept after their time", len(all.byID))
		}
	})
}

func TestRolesAreObeyed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	reader, operator := s.signIn(token.Reader), s.signIn(token.Operator)
	reader.press("/schedules/app/backup").is(http.StatusForbidden, "that takes operator")
	operator.press("/schedules/app/backup").at("/schedules/app").shows("Back up now", "Cancel")
	requests := s.requests()
	if len(requests) != 1 || requests[0].Actor != operator.token.Actor() {
		t.Fatalf("queued: %+v", requests)
	}

	reader.get("/schedules/app").shows("queued").without("Back up now", "Cancel")
	reader.get("/backups/" + id).shows("agecask_restore_review").without("/archive")
	reader.get("/backups/" + id + "/archive").is(http.StatusForbidden)
	reader.press("/runs/" + requests[0].ID + "/cancel").is(http.StatusForbidden)
	operator.get("/schedules/app").without("Cancelling")
	operator.press("/runs/" + requests[0].ID + "/cancel").shows("Cancelling")
	reader.get("/audit?"+url.Values{"actor": {operator.token.Actor()}}.Encode()).shows("run.requested", "run.cancelled").without("backup.completed")
}

func TestATokenSeesOnlyItsWorkspace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	c := s.signInTo("other", token.Admin)
	for _, path := range pagesOf(id)[:3] {
		c.get(path+"?workspace=default").shows().without(id, "app<")
	}
	for _, path := range append(pagesOf(id)[3:], "/schedules/..%2F..%2F..%2Fdefault%2Frunner%2Fslot%2Fapp") {
		c.get(path).is(http.StatusNotFound)
	}
	c.press("/schedules/app/backup").is(http.StatusNotFound)
	c.press("/runs/" + id + "/cancel").is(http.StatusNotFound)
}

func TestAFormMustComeFromItsOwnPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.folder("app", 1)
	c, other := s.signIn(token.Operator), s.signIn(token.Operator)
	const path = "/schedules/app/backup"
	c.send(path, nil).is(http.StatusForbidden)
	c.send(path, url.Values{"form_key": {other.formKey}}).is(http.StatusForbidden)
	c.send(path, url.Values{"form_key": {c.formKey}}, "Sec-Fetch-Site", "same-site").is(http.StatusForbidden)
	c.send(path, url.Values{"form_key": {c.formKey}}, "Origin", "http://localhost:1").is(http.StatusForbidden)
	c.get(path + "?form_key=" + c.formKey).is(http.StatusNotFound)
	if len(s.requests()) > 0 {
		t.Error("a backup was queued")
	}
	_, secret := s.newToken(s.w.Name, token.Reader)
	s.stranger().send("/sign-in", url.Values{"token": {secret}}, "Sec-Fetch-Site", "cross-site").is(http.StatusForbidden)
}

func TestEveryAnswerHasThePolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	id := s.backUpApp().ID
	c := s.signIn(token.Operator)
	for _, path := range append(pagesOf(id), "/sign-in", "/nothing", "/static/icon.svg") {
		h := c.get(path).Header
		if p := h.Get("Content-Security-Policy"); !strings.HasPrefix(p, "default-src 'none'") || strings.Contains(p, "unsafe") || h.Get("Cache-Control") != "no-store" {
			t.Errorf("%s: %v", path, h)
		}
	}
}

func TestAStoreThatIsAwayEndsNoSessionAndNamesNoPath(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.signIn(token.Reader)
	must(t, os.Rename(s.path("store"), s.path("away")))
	c.get("/").is(http.StatusServiceUnavailable).without(s.dir)
	must(t, os.Rename(s.path("away"), s.path("store")))
	c.get("/").at("/").shows("Nothing is backed up yet")
}
