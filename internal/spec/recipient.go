package spec

import "github.com/agecask/terraform-provider-agecask/internal/keys"

// Recipient names a public key that schedules may encrypt to.
type Recipient struct {
	Name      string `json:"name"`
	PublicKey string `json:"public_key"`
}

// Kind implements Declaration.
func (Recipient) Kind() Kind { return KindRecipient }

// DeclaredName implements Declaration.
func (r Recipient) DeclaredName() string { return r.Name }

// Key is the parsed key of a validated recipient.
func (r Recipient) Key() keys.Recipient {
	key, _ := keys.ParseRecipient(r.PublicKey)
	return key
}

// Validate implements Declaration.
func (r Recipient) Validate() Problems {
	return validate(func(c checker) {
		c.required("name", r.Name, CheckName)
		c.required("public_key", r.PublicKey, parses(keys.ParseRecipient))
	})
}

// parsedRecipients returns the distinct keys among texts that are valid and known.
func parsedRecipients(texts []string) []keys.Recipient {
	var recipients []keys.Recipient
	seen := map[string]bool{}
	for _, text := range texts {
		if r, err := keys.ParseRecipient(text); err == nil && !seen[r.String()] {
			seen[r.String()] = true
			recipients = append(recipients, r)
		}
	}
	return recipients
}
