package apistore

import "github.com/agecask/terraform-provider-agecask/internal/store"

// The routes of the API that make it a store.
const (
	RecordPath  = "/v1/store/record"
	RecordsPath = "/v1/store/records"
	NamesPath   = "/v1/store/names"
)

// Header marks every answer of the API, and holds the daemon's version.
const Header = "Agecask-Version"

// Record is a stored record.
type Record struct {
	Name    string        `json:"name"`
	Data    []byte        `json:"data"`
	Version store.Version `json:"version"`
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the page after this one, or empty.
	Next string `json:"next,omitzero"`
	// Skipped names the records that were passed over as unusable.
	Skipped []string `json:"skipped,omitempty"`
}

// Code says what kind of refusal or failure an answer is.
type Code string

// The codes.
const (
	Invalid         Code = "invalid"
	Unauthenticated Code = "unauthenticated"
	Forbidden       Code = "forbidden"
	NotFound        Code = "not_found"
	NoRoute         Code = "no_route"
	Conflict        Code = "conflict"
	TooLarge        Code = "too_large"
	Refused         Code = "refused"
	Full            Code = "full"
	Unavailable     Code = "unavailable"
)

// Failure is the body of every answer that is not a success.
type Failure struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Damaged says that only a record is unavailable, and that trying again will not help.
	Damaged bool `json:"damaged,omitzero"`
}

func (f Failure) Error() string { return f.Message }
