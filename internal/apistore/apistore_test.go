package apistore

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const secret = token.Prefix + "shop.ci-00ff00ff.HUSH"

func TestAddressAndTokenAreCheckedBeforeAnythingIsSent(t *testing.T) {
	for _, c := range []struct{ address, secret, phrase string }{
		{"http://backups.example.com", secret, "only for loopback"},
		{"http://localhost.example.com", secret, "only for loopback"},
		{"https://me:HUSH@backups.example.com", secret, "goes in AGECASK_TOKEN"},
		{"https://backups.example.com?token=HUSH", secret, "goes in AGECASK_TOKEN"},
		{"https://backups.example.com", "", "needs a token"},
		{"https://backups.example.com", "HUSH", "not a token"},
	} {
		if _, err := Open(c.address, c.secret); err == nil || !strings.Contains(err.Error(), c.phrase) || strings.Contains(err.Error(), "HUSH") {
			t.Errorf("%s: got %v, want %q and no secret", c.address, err, c.phrase)
		}
	}
	s, err := Open("http://[::1]:8420/", secret+"\r\n")
	testenv.Must(t, err)
	if scope, _ := store.ScopeOf(s); scope != (store.Scope{Workspace: "shop", Actor: "token ci-00ff00ff"}) {
		t.Errorf("the scope is %+v", scope)
	}
}

func TestAnswersOfAnotherServerAreNeverTakenForTheStores(t *testing.T) {
	say := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
	}
	for name, answer := range map[string]http.HandlerFunc{
		"a proxy's 404": say(404, "not here"),
		"a proxy's 409": say(409, "{}"),
		"an unknown route": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(Header, "1")
			say(404, `{"code":"no_route","message":"no"}`)(w, r)
		},
		"a sign-in page":     say(200, "<html>"),
		"an empty object":    say(200, "{}"),
		"null":               say(200, "null"),
		"a redirect":         say(307, ""),
		"a reply that drops": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var writes atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				writes.Add(1)
			}
			answer(w, r)
		}))
		defer server.Close()
		s, err := Open(server.URL, secret)
		testenv.Must(t, err)
		var errs [4]error
		_, _, errs[0] = s.Get(t.Context(), "shop/client/source/a")
		_, errs[1] = s.List(t.Context(), "shop/client/source")
		_, errs[2] = store.GetAll(t.Context(), s, "shop/client/source")
		errs[3] = s.Put(t.Context(), "shop/client/source/a", []byte("{}"), store.Absent)
		for i, err := range errs {
			if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
				t.Errorf("%s: call %d got %v", name, i, err)
			}
		}
		if writes.Load() != 1 {
			t.Errorf("%s: the write was sent %d times", name, writes.Load())
		}
	}
}
