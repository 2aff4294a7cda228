// Package secret reads secrets on the runner's host and keeps them out of print.
package secret

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const redacted = "[redacted]"

// Value is a secret. The pointer keeps even %#v from showing it.
type Value struct{ text *string }

// Reveal returns the secret, for the one call that needs it.
func (v Value) Reveal() string {
	if v.text == nil {
		return ""
	}
	return *v.text
}

func (Value) String() string { return redacted }

// Redact removes the secret from text that another program wrote.
func (v Value) Redact(text string) string {
	if v.Reveal() == "" {
		return text
	}
	return strings.ReplaceAll(text, v.Reveal(), redacted)
}

// Resolve reads the secret that ref points to. A nil ref is the empty secret. A sealed one must have been opened.
func Resolve(ref *spec.Secret) (Value, error) {
	if ref == nil {
		return Value{}, nil
	}
	where, text := "the environment variable "+ref.Env, os.Getenv(ref.Env)
	if ref.File != "" {
		content, err := ReadFile(ref.File)
		if err != nil {
			return Value{}, err
		}
		where, text = "the file "+ref.File, string(content)
	}
	if len(ref.Runners) > 0 {
		where, text = "value_wo", string(ref.Value)
	}
	text = strings.Trim(text, "\r\n")
	if text == "" {
		return Value{}, fmt.Errorf("%s is unset or empty on the runner's host", where)
	}
	// Otherwise a declaration could have the runner send its key to a server as a password.
	if keys.HoldsPrivateKey(text) {
		return Value{}, fmt.Errorf("%s holds a private key, which is never used as a secret", where)
	}
	return Value{&text}, nil
}

// ReadFile reads a key or secret file of up to 64 KiB.
func ReadFile(name string) ([]byte, error) {
	f, err := os.Open(name)
	if err != nil {
		if keys.HoldsPrivateKey(name) {
			return nil, errors.New("a private key was given where the name of its file belongs")
		}
		return nil, err
	}
	defer f.Close()
	content, err := io.ReadAll(io.LimitReader(f, spec.MaxSecretSize+1))
	if len(content) > spec.MaxSecretSize {
		return nil, fmt.Errorf("%s is over %d KiB, too large for a key or secret", name, spec.MaxSecretSize>>10)
	}
	return content, err
}
