// Package api is the HTTP API under /v1. It translates and presents, and decides nothing.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/token"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

// route is one operation. The handler and the description are both made from the list of routes.
type route struct {
	// pattern is a method and a path, as http.ServeMux takes them.
	pattern, id, summary string
	// needs is checked before the body is read. The operation may ask for more.
	needs token.Action
	query []parameter
	// status is that of a success, and 200 if it is left out.
	status int
	// body and answer are nil where there is none.
	body, answer reflect.Type
	// declaration is what spec.Declaration stands for in them.
	declaration reflect.Type
	serve       func(*call) error
}

type parameter struct {
	name, description string
	// form is its JSON type, and text if it is left out.
	form     string
	required bool
}

// call is one authenticated request.
type call struct {
	*access.Session
	ctx     context.Context
	request *http.Request
	query   url.Values
	writer  http.ResponseWriter
	gate    *access.Gate
}

// nothing is the answer of an operation that has none.
type nothing struct{}

// answering completes a route whose answer is JSON.
func answering[Out any](r route, serve func(*call) (Out, error)) route {
	if r.answer, r.status = reflect.TypeFor[Out](), cmp.Or(r.status, http.StatusOK); r.answer == reflect.TypeFor[nothing]() {
		r.answer = nil
	}
	r.serve = func(c *call) error {
		out, err := serve(c)
		if err == nil && r.answer == nil {
			c.writer.WriteHeader(r.status)
		} else if err == nil {
			send(c.writer, r.status, out)
		}
		return err
	}
	return r
}

// taking is answering for a route whose body is JSON too.
func taking[In, Out any](r route, serve func(*call, In) (Out, error)) route {
	r.body = reflect.TypeFor[In]()
	return answering(r, func(c *call) (out Out, err error) {
		var in In
		if err := c.decode(&in); err != nil {
			return out, err
		}
		return serve(c, in)
	})
}

func send[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // a client that has gone needs no answer
}

func (c *call) read(limit int64) ([]byte, error) {
	tooLarge := apistore.Failure{Code: apistore.TooLarge, Message: fmt.Sprintf("the body is over the limit of %d MiB", limit>>20)}
	if c.request.ContentLength > limit {
		return nil, tooLarge
	}
	data, err := io.ReadAll(http.MaxBytesReader(c.writer, c.request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, tooLarge
	}
	if err != nil {
		return nil, invalid(err)
	}
	return data, c.authenticate() // again, or a body that is sent slowly would outlast a revocation
}

func (c *call) authenticate() (err error) {
	c.Session, err = c.gate.OpenBearer(c.ctx, c.request.Header.Get("Authorization"))
	return err
}

// decode refuses a field that it does not know: a mistyped one must not be dropped.
func (c *call) decode(into any) error {
	data, err := c.read(access.MaxWish)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		kind, _, _ := strings.Cut(wrong.Value, " ") // the value itself may be a secret
		return invalidf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the body"), kind)
	}
	switch {
	case errors.Is(err, io.EOF):
		return invalidf("the body must be a JSON object, and is empty")
	case err != nil:
		return invalidf("the body: %s", strings.TrimPrefix(err.Error(), "json: "))
	case len(bytes.TrimSpace(data[decoder.InputOffset():])) > 0:
		return invalidf("the body goes on after its JSON object")
	}
	return nil
}

func allRoutes() []route {
	return slices.Concat(overviewRoutes(), backupRoutes(), runRoutes(), restoreRoutes(), declarationRoutes(), tokenRoutes(), storeRoutes())
}

// Handler serves all that starts with /v1/.
func Handler(gate *access.Gate) http.Handler {
	mux := http.NewServeMux()
	for _, r := range allRoutes() {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) {
			if err := r.handle(gate, w, request); err != nil {
				fail(w, err)
			}
		})
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, apistore.Failure{Code: apistore.NoRoute, Message: "the API has no such method and path; see /v1/openapi.json"})
	})
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set(apistore.Header, version.Number)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, request)
	})
}

func (r route) handle(gate *access.Gate, w http.ResponseWriter, request *http.Request) (err error) {
	c := &call{ctx: request.Context(), request: request, writer: w, gate: gate}
	if err := c.authenticate(); err != nil {
		return err
	}
	if err := c.Token.Allow(r.needs); err != nil {
		return err
	}
	if c.query, err = r.parseQuery(request.URL.RawQuery); err != nil {
		return err
	}
	return r.serve(c)
}

// parseQuery refuses a parameter that the route does not have: a mistyped filter would list everything.
func (r route) parseQuery(text string) (url.Values, error) {
	query, err := url.ParseQuery(text)
	if err != nil {
		return nil, invalid(err)
	}
	for name, values := range query {
		if !slices.ContainsFunc(r.query, func(p parameter) bool { return p.name == name }) {
			return nil, invalidf("this route has no parameter %.30q", name)
		}
		if len(values) > 1 {
			return nil, invalidf("the parameter %s is given more than once", name)
		}
	}
	for _, p := range r.query {
		if p.required && query.Get(p.name) == "" {
			return nil, invalidf("the parameter %s is required", p.name)
		}
	}
	return query, nil
}
