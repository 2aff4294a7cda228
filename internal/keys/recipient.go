package keys

import (
	"errors"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

// Recipient is a public key that backups are encrypted to.
type Recipient struct {
	age.Recipient
	canonical string
}

// ParseRecipient reads one X25519, post-quantum or SSH public key, with any
// comments and blank lines around it.
func ParseRecipient(text string) (Recipient, error) {
	line, err := onePublicKeyLine(text)
	if err != nil {
		return Recipient{}, err
	}
	if r, err := age.ParseX25519Recipient(line); err == nil {
		return Recipient{r, r.String()}, nil
	}
	if r, err := age.ParseHybridRecipient(line); err == nil {
		return Recipient{r, r.String()}, nil
	}
	if strings.HasPrefix(line, "age1") {
		return Recipient{}, errors.New("not a valid age recipient: it is cut short or mistyped, or it needs a plugin, which agecask does not run")
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return Recipient{}, errors.New("not a recipient: expected age1…, age1pq1…, ssh-ed25519 … or ssh-rsa …")
	}
	r, err := agessh.ParseRecipient(line)
	if err != nil {
		return Recipient{}, errors.New("age cannot encrypt to this SSH key: use ssh-ed25519, or ssh-rsa of at least 2048 bits")
	}
	return Recipient{r, authorizedKey(key)}, nil
}

// String is the canonical form: the key alone, without comment or newline.
func (r Recipient) String() string { return r.canonical }

// Hash identifies the recipient in sidecars and the audit trail.
func (r Recipient) Hash() digest.SHA256 { return digest.Of(r.canonical) }

// CheckMix refuses recipients that age cannot encrypt one file to.
func CheckMix(recipients []Recipient) error {
	postQuantum := 0
	for _, r := range recipients {
		if _, ok := r.Recipient.(*age.HybridRecipient); ok {
			postQuantum++
		}
	}
	if postQuantum != 0 && postQuantum != len(recipients) {
		return errors.New("post-quantum recipients (age1pq1…) cannot be mixed with classic or SSH ones, which would undo their protection; use one kind")
	}
	return nil
}

func authorizedKey(key ssh.PublicKey) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
}
