package spec

import (
	"errors"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// Runner is a name and a signing key, shared by any number of daemon processes.
type Runner struct {
	Name        string       `json:"name"`
	PublicKey   string       `json:"public_key"`
	KeyOverlap  Duration     `json:"key_overlap,omitzero"`
	RevokedKeys []RevokedKey `json:"revoked_key,omitempty"`
}

// RevokedKey withdraws trust from what a key signed after one trail record.
type RevokedKey struct {
	PublicKey string `json:"public_key,omitzero"`
	// LastTrustedRecord is a record's hash. Left out, nothing that the key signed is trusted.
	LastTrustedRecord digest.SHA256 `json:"last_trusted_record,omitzero"`
}

// Kind implements Declaration.
func (Runner) Kind() Kind { return KindRunner }

// DeclaredName implements Declaration.
func (r Runner) DeclaredName() string { return r.Name }

// Key is the canonical form of a validated runner's key.
func (r Runner) Key() keys.PublicKey { return canonicalKey(r.PublicKey) }

// Overlap is how long a daemon may go on using the key that this one replaced.
func (r Runner) Overlap() time.Duration { return r.KeyOverlap.Or(7 * day) }

// Key is the canonical form of the revoked key.
func (r RevokedKey) Key() keys.PublicKey { return canonicalKey(r.PublicKey) }

func canonicalKey(text string) keys.PublicKey {
	key, _ := keys.ParsePublicKey(text) // an invalid key is empty, and matches no signature
	return key
}

// Validate implements Declaration.
func (r Runner) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", r.Name, CheckName)
		c.required("public_key", r.PublicKey, parses(keys.ParsePublicKey))
		c.optional("key_overlap", string(r.KeyOverlap), lasting("0s", "366d"))
		for _, revoked := range r.RevokedKeys {
			c.required("revoked_key", revoked.PublicKey, parses(keys.ParsePublicKey))
			c.optional("revoked_key", string(revoked.LastTrustedRecord), recordHash)
			if r.Key() != "" && revoked.Key() == r.Key() {
				c.at("revoked_key").failf("this is the runner's current key; give public_key a new one in the same change")
			}
		}
	})
}

func recordHash(text string) error {
	if !digest.SHA256(text).Valid() {
		return errors.New("last_trusted_record is the 64-digit hash of a record, as shown by: agecask audit log --json")
	}
	return nil
}
