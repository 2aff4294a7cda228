// Package stores is the one place where an address picks its kind of store.
package stores

import (
	"errors"
	"fmt"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Open returns the store at an address without touching it. No error repeats
// the address, which may hold a password.
func Open(address string) (store.Store, error) {
	scheme, _, isURL := strings.Cut(address, "://")
	switch {
	case address == "":
		return nil, errors.New("no store is named: set AGECASK_STORE, --store, or store in the provider block")
	case !isURL:
		return store.OpenDirectory(address)
	}
	return nil, fmt.Errorf("a store is the path of a directory; %s:// is not supported", scheme)
}
