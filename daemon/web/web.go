// Package web is the dashboard. It translates and presents, and decides nothing.
package web

import (
	"bytes"
	"embed"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const (
	pageSize    = 50
	maxFormSize = 8 << 10
	policy      = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)

// An open page asks again this often.
const busy, calm = time.Second, 10 * time.Second

//go:embed pages static
var files embed.FS

type dashboard struct {
	gate     *access.Gate
	pages    *template.Template
	sessions sessions
}

// Handler serves the dashboard of every workspace in a store, each to its own tokens.
func Handler(gate *access.Gate) http.Handler {
	pages := template.Must(template.New("").Funcs(functions).ParseFS(files, "pages/*.html"))
	d := &dashboard{gate: gate, pages: pages, sessions: sessions{byID: map[string]session{}}}
	mux := http.NewServeMux()
	mux.Handle("GET /static/{name}", http.FileServerFS(files))
	mux.HandleFunc("GET /sign-in", d.public((*visit).signInForm))
	mux.HandleFunc("POST /sign-in", d.public((*visit).signIn))
	for pattern, serve := range map[string]func(*visit) error{
		"GET /{$}":                      (*visit).overview,
		"GET /schedules/{name}":         (*visit).schedule,
		"POST /schedules/{name}/backup": (*visit).backUp,
		"POST /drills/{name}/run":       (*visit).drill,
		"GET /runs/{id}":                (*visit).run,
		"POST /runs/{id}/cancel":        (*visit).cancel,
		"GET /backups":                  (*visit).backups,
		"GET /backups/{id}":             (*visit).backup,
		"GET /backups/{id}/archive":     (*visit).downloadArchive,
		"GET /backups/{id}/sidecar":     (*visit).downloadSidecar,
		"GET /backups/{id}/signature":   (*visit).downloadSignature,
		"GET /audit":                    (*visit).audit,
		"POST /sign-out":                (*visit).signOut,
	} {
		mux.HandleFunc(pattern, d.signedIn(serve))
	}
	mux.HandleFunc("/", d.public(func(*visit) error { return refusal{http.StatusNotFound, errors.New("there is no such page")} }))
	return withHeaders(http.NewCrossOriginProtection().Handler(mux))
}

func withHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", policy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxFormSize)
		next.ServeHTTP(w, r)
	})
}

// visit is one request. All but the first three fields are zero until it is signed in.
type visit struct {
	*dashboard
	response http.ResponseWriter
	request  *http.Request
	session  session
	access.Session
}

// refusal is an error with its HTTP status.
type refusal struct {
	code int
	error
}

func (d *dashboard) public(serve func(*visit) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		v := &visit{dashboard: d, response: w, request: r}
		if err := serve(v); err != nil {
			v.fail(err)
		}
	}
}

func codeOf(err error) int {
	refused, isRefusal := errors.AsType[refusal](err)
	_, forbidden := errors.AsType[token.Forbidden](err)
	_, undeclared := errors.AsType[declared.Undeclared](err)
	switch {
	case isRefusal:
		return refused.code
	case forbidden:
		return http.StatusForbidden
	case undeclared, errors.Is(err, catalog.ErrUnknown), errors.Is(err, queue.ErrUnknown):
		return http.StatusNotFound
	case errors.Is(err, access.ErrUnavailable):
		return http.StatusServiceUnavailable
	}
	return http.StatusConflict
}

func (v *visit) fail(err error) {
	code := codeOf(err)
	if err := v.render(view[string]{Template: "error", Title: http.StatusText(code), Code: code, Page: err.Error()}); err != nil {
		http.Error(v.response, http.StatusText(code), code)
	}
}

// view is what a template gets.
type view[T any] struct {
	Template, Title string
	// Section is the entry of the menu that the page lies under.
	Section string
	// Code is the HTTP status, if that is not 200.
	Code int
	// Refresh is how soon an open page asks again, or zero for never.
	Refresh time.Duration
	Page    T

	Token   token.Token
	FormKey string
	Now     time.Time
}

// MayRun reports whether to offer the buttons that start and cancel runs.
func (v view[T]) MayRun() bool { return v.Token.Allow(access.ActionOf(queue.Backup)) == nil }

// MayDrill reports whether to offer a drill.
func (v view[T]) MayDrill() bool { return v.Token.Allow(access.ActionOf(queue.Drill)) == nil }

// MayDownload reports whether to offer downloads.
func (v view[T]) MayDownload() bool { return v.Token.Allow(token.Download) == nil }

func (v *visit) render[T any](page view[T]) error {
	page.Token, page.FormKey, page.Now = v.Token, v.session.formKey, time.Now()
	var html bytes.Buffer
	if err := v.pages.ExecuteTemplate(&html, page.Template+".html", page); err != nil {
		return refusal{http.StatusInternalServerError, err}
	}
	v.response.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.response.WriteHeader(max(page.Code, http.StatusOK))
	_, _ = html.WriteTo(v.response) // no one is left to tell
	return nil
}

func (v *visit) redirect(path string) error {
	http.Redirect(v.response, v.request, path, http.StatusSeeOther)
	return nil
}

// pager links a page of a list to its neighbours.
type pager struct{ Previous, Next string }

// pageNumber counts from 1.
func (v *visit) pageNumber() (int, error) {
	text := v.request.FormValue("page")
	number, err := strconv.ParseInt(text, 10, 24)
	if text != "" && (err != nil || number < 1) {
		return 0, refusal{http.StatusBadRequest, errors.New("page takes a number from 1 up")}
	}
	return max(int(number), 1), nil
}

// link is this page's address with one parameter changed.
func (v *visit) link(name, value string) string {
	query := v.request.URL.Query()
	query.Set(name, value)
	return (&url.URL{Path: v.request.URL.Path, RawQuery: query.Encode()}).String()
}

// cut returns one page of a list, of which it needs no more than the item after that page.
func (v *visit) cut[T any](list []T, number int) ([]T, pager) {
	var p pager
	if number > 1 {
		p.Previous = v.link("page", strconv.Itoa(number-1))
	}
	if len(list) > number*pageSize {
		p.Next = v.link("page", strconv.Itoa(number+1))
	}
	return list[min(len(list), (number-1)*pageSize):min(len(list), number*pageSize)], p
}
