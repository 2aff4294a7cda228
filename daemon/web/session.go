package web

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const (
	cookieName  = "agecask_session"
	sessionTime = 12 * time.Hour
	// maxSessions is for each token, so that no one's sign-ins push out another's.
	maxSessions = 100
)

// session keeps the token's secret in this process: a browser sends its cookies to every port of a host.
type session struct {
	id, secret string
	// formKey comes back with every form, which another site cannot arrange.
	formKey string
	expires time.Time
}

type sessions struct {
	mu   sync.Mutex
	byID map[string]session
}

func (all *sessions) begin(secret string) session {
	all.mu.Lock()
	defer all.mu.Unlock()
	s := session{rand.Text(), secret, rand.Text(), time.Now().Add(sessionTime)}
	oldest, count := s, 0
	for id, other := range all.byID {
		if time.Now().After(other.expires) {
			delete(all.byID, id)
		} else if other.secret == secret {
			if count++; !other.expires.After(oldest.expires) {
				oldest = other
			}
		}
	}
	if count >= maxSessions {
		delete(all.byID, oldest.id)
	}
	all.byID[s.id] = s
	return s
}

func (all *sessions) find(r *http.Request) (session, bool) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return session{}, false
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	s := all.byID[cookie.Value]
	return s, time.Now().Before(s.expires)
}

func (all *sessions) end(s session) {
	all.mu.Lock()
	defer all.mu.Unlock()
	delete(all.byID, s.id)
}

// signedIn asks the store about the token on every request, so that a revocation counts at once.
func (d *dashboard) signedIn(serve func(*visit) error) http.HandlerFunc {
	return d.public(func(v *visit) error {
		s, found := d.sessions.find(v.request)
		if !found {
			return v.askToSignIn()
		}
		opened, err := d.gate.Open(v.request.Context(), s.secret)
		if _, refused := errors.AsType[token.Unauthenticated](err); refused {
			d.sessions.end(s)
			return v.askToSignIn()
		}
		if err != nil {
			return err
		}
		v.session, v.Session = s, *opened
		if v.request.Method == http.MethodPost && subtle.ConstantTimeCompare([]byte(v.request.PostFormValue("form_key")), []byte(s.formKey)) != 1 {
			return refusal{http.StatusForbidden, errors.New("this form is not from your session; go back, reload the page and try again")}
		}
		return serve(v)
	})
}

func (v *visit) askToSignIn() error {
	if path := v.request.URL.Path; v.request.Method == http.MethodGet && ownPage.MatchString(path) {
		return v.redirect("/sign-in?" + url.Values{"next": {path}}.Encode())
	}
	return v.redirect("/sign-in")
}

// ownPage matches the paths that a sign-in may lead on to. None names another host.
var ownPage = regexp.MustCompile(`^(/[\w-]+){1,2}$`)

type signInPage struct{ Next, Problem string }

func (v *visit) signInForm() error {
	return v.render(view[signInPage]{Template: "sign-in", Title: "Sign in", Page: signInPage{Next: v.request.FormValue("next")}})
}

func (v *visit) signIn() error {
	secret, next := strings.TrimSpace(v.request.PostFormValue("token")), v.request.PostFormValue("next")
	opened, err := v.gate.Open(v.request.Context(), secret)
	if _, refused := errors.AsType[token.Unauthenticated](err); refused {
		v.gate.Log.Warn("a sign-in was refused", "from", v.request.RemoteAddr, "error", err)
		return v.render(view[signInPage]{Template: "sign-in", Title: "Sign in", Code: http.StatusForbidden, Page: signInPage{next, err.Error()}})
	}
	if err != nil {
		return err
	}
	v.gate.Log.Info("signed in", "workspace", opened.Token.Workspace, "token", opened.Token.ID, "from", v.request.RemoteAddr)
	v.setCookie(v.sessions.begin(secret).id, sessionTime)
	if !ownPage.MatchString(next) {
		next = "/"
	}
	return v.redirect(next)
}

func (v *visit) signOut() error {
	v.sessions.end(v.session)
	v.setCookie("", -time.Second)
	return v.redirect("/sign-in")
}

func (v *visit) setCookie(value string, lasts time.Duration) {
	http.SetCookie(v.response, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: int(lasts.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // a link in an alert should open signed in
		// Behind a proxy, only the browser knows that it speaks TLS.
		Secure: v.request.TLS != nil || strings.HasPrefix(v.request.Header.Get("Origin"), "https://"),
	})
}
