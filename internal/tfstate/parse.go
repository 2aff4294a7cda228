// Package tfstate reads which declarations Terraform's own state has, for a daemon that is to run no others.
package tfstate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const (
	stateFormat    = 4
	resourcePrefix = "agecask_"
	maxStateSize   = 256 << 20
)

// The ways in which a state that can be read does not say what is declared. No
// error quotes a state, which holds other providers' secrets.
var (
	errLocked    = errors.New("it is locked, as during an apply")
	errEmpty     = errors.New("it is empty")
	errTorn      = errors.New("it is not a whole state file")
	errEncrypted = errors.New("it is encrypted")
	errTooLarge  = fmt.Errorf("it is over %d MiB", maxStateSize>>20)
)

type stateFile struct {
	Version   int             `json:"version"`
	Encrypted json.RawMessage `json:"encrypted_data"`
	Resources []resource      `json:"resources"`
}

// resource is in any module, and has an instance for each key of its count or for_each.
type resource struct {
	Mode      string `json:"mode"`
	Type      string `json:"type"`
	Instances []struct {
		Deposed    string          `json:"deposed"`
		Attributes json.RawMessage `json:"attributes"`
	} `json:"instances"`
}

// parse counts a tainted instance, which is in force until it is replaced, and no deposed one, which has been.
func parse(data []byte) ([]declared.Listed, error) {
	var state stateFile
	switch {
	case len(data) > maxStateSize:
		return nil, errTooLarge
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errEmpty
	case json.Unmarshal(data, &state) != nil:
		return nil, errTorn
	case state.Encrypted != nil:
		return nil, errEncrypted
	case state.Version != stateFormat:
		return nil, fmt.Errorf("it has format %d, and this release reads state format %d", state.Version, stateFormat)
	case len(state.Resources) == 0: // a backend starts with such a one, also in place of a state that was lost
		return nil, errEmpty
	}
	var listed []declared.Listed
	for _, r := range state.Resources {
		kind, ours := strings.CutPrefix(r.Type, resourcePrefix)
		if !ours || r.Mode != "managed" {
			continue
		}
		for _, instance := range r.Instances {
			var identity struct {
				Name     string `json:"name"`
				Revision int    `json:"revision"`
			}
			if json.Unmarshal(instance.Attributes, &identity) != nil {
				return nil, errTorn
			}
			if instance.Deposed == "" && identity.Revision > 0 && spec.CheckName(identity.Name) == nil {
				listed = append(listed, declared.Listed{Kind: spec.Kind(kind), Name: identity.Name, Revision: identity.Revision})
			}
		}
	}
	slices.SortFunc(listed, func(a, b declared.Listed) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Revision, b.Revision))
	})
	return listed, nil
}
