package keys

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"github.com/hiddeco/sshsig"
	"golang.org/x/crypto/ssh"
)

// Namespace keeps a signature made for one purpose from serving another.
type Namespace string

// The two things that a runner signs.
const (
	SidecarNamespace Namespace = "agecask"
	AuditNamespace   Namespace = "agecask-audit"
)

// PublicKey is a runner's public key in canonical form: "ssh-ed25519 AAAA…".
type PublicKey string

var errNotEd25519 = errors.New("a runner's key must be Ed25519; make one with: agecask keygen runner FILE")

// ParsePublicKey reads a runner's .pub file.
func ParsePublicKey(text string) (PublicKey, error) {
	line, err := onePublicKeyLine(text)
	if err != nil {
		return "", err
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil {
		return "", errors.New(`not a runner's public key: expected "ssh-ed25519 AAAA…", as in the .pub file from: agecask keygen runner FILE`)
	}
	if key.Type() != ssh.KeyAlgoED25519 {
		return "", errNotEd25519
	}
	return PublicKey(authorizedKey(key)), nil
}

// ParsePublicKeys reads a file with one runner key on each line.
func ParsePublicKeys(file []byte) ([]PublicKey, error) {
	if HoldsPrivateKey(string(file)) {
		return nil, ErrPrivate
	}
	var list []PublicKey
	for _, line := range keyLines(string(file)) {
		key, err := ParsePublicKey(line)
		if err != nil {
			return nil, err
		}
		list = append(list, key)
	}
	if len(list) == 0 {
		return nil, errors.New("it holds no public key")
	}
	return list, nil
}

// Signer is a runner's private key.
type Signer struct {
	key      ssh.Signer
	identity age.Identity
}

// NewRunnerKey returns a new OpenSSH private key file, and its public key.
func NewRunnerKey() (file []byte, public PublicKey, err error) {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, "", err
	}
	block, err := ssh.MarshalPrivateKey(private, "agecask runner")
	if err != nil {
		return nil, "", err
	}
	file = pem.EncodeToMemory(block)
	signer, err := ParseSigner(file)
	if err != nil {
		return nil, "", err
	}
	return file, signer.Public(), nil
}

// ParseSigner reads a runner's private key file.
func ParseSigner(file []byte) (Signer, error) {
	key, text, err := parseSSHPrivateKey(file)
	if err != nil {
		return Signer{}, err
	}
	if key.PublicKey().Type() != ssh.KeyAlgoED25519 {
		return Signer{}, errNotEd25519
	}
	identity, err := agessh.ParseIdentity(text)
	return Signer{key, identity}, err
}

// Public returns the key that checks this signer's signatures.
func (s Signer) Public() PublicKey { return PublicKey(authorizedKey(s.key.PublicKey())) }

// Sign returns an armored signature, as `ssh-keygen -Y sign` makes it.
func (s Signer) Sign(namespace Namespace, message []byte) (string, error) {
	signature, err := sshsig.Sign(bytes.NewReader(message), s.key, sshsig.HashSHA512, string(namespace))
	if err != nil {
		return "", fmt.Errorf("signing: %w", err)
	}
	return string(sshsig.Armor(signature)), nil
}

// SignedBy checks a signature and returns the key that made it. Anyone can
// make a key: the caller must decide whether this one is trusted.
func SignedBy(namespace Namespace, message []byte, armored string) (PublicKey, error) {
	signature, err := sshsig.Unarmor([]byte(armored))
	if err != nil {
		return "", errors.New("the signature is malformed")
	}
	err = sshsig.Verify(bytes.NewReader(message), signature, signature.PublicKey, signature.HashAlgorithm, string(namespace))
	if err != nil {
		return "", errors.New("the signature does not match what it signs")
	}
	return PublicKey(authorizedKey(signature.PublicKey)), nil
}
