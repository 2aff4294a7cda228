package keys

import (
	"bytes"
	"errors"
	"io"

	"filippo.io/age"
	"filippo.io/age/agessh"
)

// Seal encrypts a small message so that each of the runner keys opens it.
func Seal(message []byte, to []PublicKey) ([]byte, error) {
	var recipients []age.Recipient
	for _, key := range to {
		recipient, err := agessh.ParseRecipient(string(key))
		if err != nil {
			return nil, errNotEd25519
		}
		recipients = append(recipients, recipient)
	}
	sealed, err := age.EncryptReader(bytes.NewReader(message), recipients...)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(sealed)
}

// Unseal opens what was sealed to this key.
func (s Signer) Unseal(sealed []byte) ([]byte, error) {
	message, err := age.Decrypt(bytes.NewReader(sealed), s.identity)
	if err != nil {
		return nil, errors.New("it is not sealed to this runner's key")
	}
	return io.ReadAll(message)
}
