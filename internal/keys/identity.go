package keys

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
)

// Identity is a private key that opens backups.
type Identity struct {
	key age.Identity
	// Recipient is the hash of the matching public key.
	Recipient digest.SHA256
}

// Identities are all the private keys that a process was given.
type Identities []Identity

// NewIdentity returns the text of a new identity file, and its recipient.
func NewIdentity(postQuantum bool) (file []byte, recipient string, err error) {
	var secret string
	if postQuantum {
		id, err := age.GenerateHybridIdentity()
		if err != nil {
			return nil, "", err
		}
		secret, recipient = id.String(), id.Recipient().String()
	} else {
		id, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, "", err
		}
		secret, recipient = id.String(), id.Recipient().String()
	}
	created := time.Now().UTC().Format(time.RFC3339)
	return fmt.Appendf(nil, "# created: %s\n# public key: %s\n%s\n", created, recipient, secret), recipient, nil
}

// ParseIdentities reads an age identity file or an SSH private key.
func ParseIdentities(file []byte) (Identities, error) {
	text := strings.Join(keyLines(string(file)), "\n")
	if strings.HasPrefix(text, "-----BEGIN") {
		return parseSSHIdentity(file)
	}
	parsed, err := age.ParseIdentities(strings.NewReader(text))
	if err != nil {
		return nil, errors.New("not an identity: expected lines of AGE-SECRET-KEY-…, or an SSH private key")
	}
	var ids Identities
	for _, id := range parsed {
		switch id := id.(type) {
		case *age.X25519Identity:
			ids = append(ids, Identity{id, digest.Of(id.Recipient().String())})
		case *age.HybridIdentity:
			ids = append(ids, Identity{id, digest.Of(id.Recipient().String())})
		}
	}
	return ids, nil
}

func parseSSHIdentity(file []byte) (Identities, error) {
	signer, pem, err := parseSSHPrivateKey(file)
	if err != nil {
		return nil, err
	}
	id, err := agessh.ParseIdentity(pem)
	if err != nil {
		return nil, errors.New("age cannot decrypt with this kind of SSH key: use Ed25519 or RSA")
	}
	return Identities{{id, digest.Of(authorizedKey(signer.PublicKey()))}}, nil
}

func parseSSHPrivateKey(file []byte) (signer ssh.Signer, pem []byte, err error) {
	pem = []byte(strings.Join(keyLines(string(file)), "\n"))
	signer, err = ssh.ParsePrivateKey(pem)
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return nil, nil, errors.New("the key has a passphrase; use a copy without one (ssh-keygen -p -N '' -f COPY)")
	}
	if err != nil {
		return nil, nil, errors.New("not an OpenSSH private key")
	}
	return signer, pem, nil
}

// Age returns the identities as the age library takes them.
func (ids Identities) Age() []age.Identity {
	list := make([]age.Identity, len(ids))
	for i, id := range ids {
		list[i] = id.key
	}
	return list
}

// Recipients returns the hashes of the matching public keys.
func (ids Identities) Recipients() []digest.SHA256 {
	var hashes []digest.SHA256
	for _, id := range ids {
		hashes = append(hashes, id.Recipient)
	}
	return hashes
}

// Open reports whether one of the identities belongs to one of the recipients.
func (ids Identities) Open(recipients []digest.SHA256) bool {
	return slices.ContainsFunc(ids, func(id Identity) bool { return slices.Contains(recipients, id.Recipient) })
}
