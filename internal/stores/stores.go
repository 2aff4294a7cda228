// Package stores is the one place where an address picks its kind of store.
package stores

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/store/pgstore"
	"github.com/agecask/terraform-provider-agecask/internal/store/s3store"
)

// Open returns the store at an address without touching it. No error repeats
// the address, which may hold a password.
func Open(address string) (store.Store, error) {
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case address == "":
		return nil, errors.New("no store is named: set AGECASK_STORE, --store, or store in the provider block")
	case scheme == "s3":
		return s3store.Open(address)
	case scheme == "https" || scheme == "http":
		return apistore.Open(address, os.Getenv(apistore.TokenVariable))
	case isPostgres(address):
		return pgstore.Open(address)
	case !isURL && !looksLikeLogin.MatchString(address):
		return store.OpenDirectory(address)
	}
	return nil, errors.New("a store is the path of a directory, s3://BUCKET/PREFIX, postgres://USER@HOST/DATABASE, or a daemon's https://HOST")
}

// IsOut reports whether err says that a store does not answer, or that a daemon cannot use its own.
func IsOut(err error) bool {
	failure, _ := errors.AsType[apistore.Failure](err)
	return errors.Is(err, store.ErrNoAnswer) || failure.Code == apistore.Unavailable && !failure.Damaged
}

// looksLikeLogin matches a mistyped URL or a libpq connection string, which as a path would be printed.
var looksLikeLogin = regexp.MustCompile(`(?i)password\s*=|^[^/]*:.*@`)

func isPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// CheckArgument refuses an address with a password, where others could read it.
func CheckArgument(address string) error {
	if !isPostgres(address) {
		return nil // no other kind takes one
	}
	parsed, err := pgstore.ParseAddress(address)
	if parsed.HasPassword {
		return fmt.Errorf("%w; use PGPASSWORD or a password file", spec.ErrPasswordInURL)
	}
	return err
}
