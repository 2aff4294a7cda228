package audit

import (
	"encoding/json"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// link is what a token learns of another workspace's record: enough to follow
// the chain to its own records and to a revocation's last trusted one.
type link struct {
	Installation string        `json:"installation"`
	Previous     digest.SHA256 `json:"previous"`
	Hash         digest.SHA256 `json:"hash"`
	// Signer is empty unless the signature is valid.
	Signer keys.PublicKey `json:"signer"`
}

// IsTrail reports whether a key is that of the trails, or lies below it.
func IsTrail(key store.Key) bool { return trailsKey.Holds(key) || headsKey.Holds(key) }

// Withhold returns what a token of a workspace may see of a stored record. Only the trail's are changed.
func Withhold(workspace string, key store.Key, data []byte) ([]byte, error) {
	if !trailsKey.Holds(key) {
		return data, nil
	}
	s, err := store.Decode[signed](key, data)
	var statement Statement
	if err != nil || s.Withheld != nil || json.Unmarshal([]byte(s.Statement), &statement) != nil || recordKey(statement.Runner, statement.Sequence) != key {
		return store.Encode(signed{}) // as unusable as the record, whose workspace cannot be told
	}
	if statement.Workspace == workspace {
		return data, nil
	}
	signer, err := keys.SignedBy(keys.AuditNamespace, []byte(s.Statement), s.Signature)
	if err != nil {
		signer = ""
	}
	return store.Encode(signed{Withheld: &link{statement.Installation, statement.Previous, digest.Of(s.Statement), signer}})
}

// signer returns the key that made a record's valid signature.
func (s signed) signer() (keys.PublicKey, error) {
	switch {
	case s.Withheld == nil:
		return keys.SignedBy(keys.AuditNamespace, []byte(s.Statement), s.Signature)
	case s.Withheld.Signer == "":
		return "", Distrust("it is another workspace's, and the daemon finds its signature invalid")
	}
	return s.Withheld.Signer, nil
}
