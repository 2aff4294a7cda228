package api

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/agecask/terraform-provider-agecask/internal/access"
	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/kinds"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

var statuses = map[apistore.Code]int{
	apistore.Invalid:         http.StatusBadRequest,
	apistore.Unauthenticated: http.StatusUnauthorized,
	apistore.Forbidden:       http.StatusForbidden,
	apistore.NotFound:        http.StatusNotFound,
	apistore.NoRoute:         http.StatusNotFound,
	apistore.Conflict:        http.StatusConflict,
	apistore.TooLarge:        http.StatusRequestEntityTooLarge,
	apistore.Refused:         http.StatusUnprocessableEntity,
	apistore.Full:            http.StatusTooManyRequests,
	apistore.Unavailable:     http.StatusServiceUnavailable,
}

// invalid marks a mistake in the request itself, and is nil for nil.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return apistore.Failure{Code: apistore.Invalid, Message: err.Error()}
}

func invalidf(format string, args ...any) error { return invalid(fmt.Errorf(format, args...)) }

func is[T error](err error) bool {
	_, ok := errors.AsType[T](err)
	return ok
}

func codeOf(err error) apistore.Code {
	switch failure, marked := errors.AsType[apistore.Failure](err); {
	case marked:
		return failure.Code
	case errors.Is(err, access.ErrUnavailable), errors.Is(err, store.ErrBadRecord):
		return apistore.Unavailable
	case is[token.Unauthenticated](err):
		return apistore.Unauthenticated
	case is[token.Forbidden](err):
		return apistore.Forbidden
	case errors.Is(err, store.ErrNotFound), errors.Is(err, catalog.ErrUnknown), errors.Is(err, queue.ErrUnknown), errors.Is(err, token.ErrUnknown), is[declared.Undeclared](err):
		return apistore.NotFound
	case errors.Is(err, store.ErrConflict), errors.Is(err, declared.ErrExists), errors.Is(err, declared.ErrStale), is[kinds.Referred](err):
		return apistore.Conflict
	case errors.Is(err, queue.ErrFull), errors.Is(err, access.ErrBusy):
		return apistore.Full
	}
	return apistore.Refused
}

func fail(w http.ResponseWriter, err error) {
	code := codeOf(err)
	if code == apistore.Unauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	send(w, statuses[code], apistore.Failure{Code: code, Message: err.Error(), Damaged: errors.Is(err, store.ErrBadRecord)})
}
