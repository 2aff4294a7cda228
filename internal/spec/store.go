package spec

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// Store is the installation's own records, of every workspace.
type Store struct{}

// Engine implements Settings.
func (Store) Engine() EngineName { return "store" }

// Location implements Settings.
func (Store) Location() string { return "agecask's own store" }

// Server implements Settings.
func (Store) Server() string { return "" }

// Needs implements Settings.
func (Store) Needs() Needs { return Needs{Store: true} }

// NewName implements Settings.
func (Store) NewName(_ RestoreOptions, now time.Time) string {
	return newPath("/var/tmp/agecask-store", RestoreOptions{}, now)
}

// ReviewRestore implements Settings. It takes no URL, or whoever may ask for a
// restore could have the runner send its login and all records to any server.
func (Store) ReviewRestore(o RestoreOptions, origin Settings) ([]string, error) {
	if absolutePath(o.Into) != nil {
		return nil, errors.New("into: a runner restores a store into a new directory, named by its absolute path; for S3 or PostgreSQL, use agecask restore --from")
	}
	return StoreByAddress{}.ReviewRestore(o, origin)
}

func (Store) check(checker) {}

var holdsPassword = regexp.MustCompile(`(?i):/[^@]*:[^@]*@|password\s*=`)

// StoreByAddress is the target of a person's own restore, which may go to any kind of store. It cannot be declared.
type StoreByAddress struct{ Store }

// ReviewRestore implements Settings.
func (StoreByAddress) ReviewRestore(o RestoreOptions, _ Settings) ([]string, error) {
	if o.Swap || o.KeepOwners || len(o.Only) > 0 {
		return nil, errors.New("a store is restored whole and into a new place, so it takes none of swap, keep_owners and only")
	}
	if holdsPassword.MatchString(o.Into) {
		return nil, fmt.Errorf("%w; use PGPASSWORD, or the AWS SDK's variables", ErrPasswordInURL)
	}
	return []string{
		"In the new store every schedule and drill is paused, every token has expired, and no request waits.",
		"It knows nothing of what came after this backup: later backups, holds, restores and revoked runner keys. Apply the configuration and run agecask adopt before you rely on it.",
	}, nil
}
