package spec

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

// MaxSecretSize is the limit on a secret, and on a key's file.
const MaxSecretSize = 64 << 10

// Secret says where a runner finds a secret, or carries one to it sealed.
type Secret struct {
	Env  string `json:"env,omitzero"`
	File string `json:"file,omitzero"`
	// Value is set only before sealing and after unsealing, and never in the store.
	Value        Cleartext `json:"value_wo,omitzero"`
	ValueVersion *int      `json:"value_wo_version,omitzero"`
	Runners      []string  `json:"runners,omitempty"`
	// Sealed is in the store alone.
	Sealed *Sealed `json:"sealed,omitzero" terraform:"-"`
}

// Cleartext is a secret itself. It prints as redacted.
type Cleartext string

func (Cleartext) String() string { return "[redacted]" }

// Sealed is a secret that only the runners' keys open.
type Sealed struct {
	To         []keys.PublicKey `json:"to"`
	Ciphertext []byte           `json:"ciphertext"`
}

// PlacedSecret points to a secret block of a declaration.
type PlacedSecret struct {
	*Secret
	// Path is the block's, as in postgres.password.
	Path string
}

// Secrets returns every secret block that is set in a declaration, at any depth.
func Secrets(d Declaration) []PlacedSecret { return secretsIn(reflect.ValueOf(d), "") }

func secretsIn(v reflect.Value, path string) (found []PlacedSecret) {
	if secret, ok := reflect.TypeAssert[*Secret](v); ok && secret != nil {
		return []PlacedSecret{{secret, strings.Trim(path, ".")}}
	}
	if v = reflect.Indirect(v); v.Kind() != reflect.Struct {
		return nil
	}
	for field, value := range v.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.IsExported() && field.Anonymous {
			found = append(found, secretsIn(value, path)...)
		} else if field.IsExported() {
			found = append(found, secretsIn(value, path+"."+name)...)
		}
	}
	return found
}

// WithSecrets returns a declaration whose secret blocks have been through change, and leaves the given one as it is.
func WithSecrets[T Declaration](d T, change func(PlacedSecret) error) (T, error) {
	if len(Secrets(d)) == 0 {
		return d, nil
	}
	var clone T
	data, err := json.Marshal(d)
	if err == nil {
		err = json.Unmarshal(data, &clone)
	}
	for _, secret := range Secrets(clone) {
		if err == nil {
			err = change(secret)
		}
	}
	return clone, err
}

// ErrNotAReference means that a secret block may hold the secret itself, so
// its value must not be shown.
var ErrNotAReference = errors.New("env takes the name of an environment variable and file an absolute path, both on the runner's host; only value_wo takes the secret itself")

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (s *Secret) check(c checker) {
	if s == nil {
		return
	}
	value := string(s.Value)
	if s.Sealed != nil {
		value = "sealed"
	}
	if ways := present(s.Env, s.File, value); len(ways) == 0 || len(slices.DeleteFunc(ways, func(v string) bool { return v == Unknown })) > 1 {
		c.failf("set exactly one of env, file and value_wo")
	}
	c.optional("env", s.Env, func(name string) error {
		if !variablePattern.MatchString(name) {
			return ErrNotAReference
		}
		return nil
	})
	c.optional("file", s.File, func(file string) error {
		if absolutePath(file) != nil {
			return ErrNotAReference
		}
		return nil
	})
	// These name the block, since Terraform would print the line of value_wo.
	c.each("runners", s.Runners, CheckName)
	switch {
	case given(value) && (s.ValueVersion == nil || len(s.Runners) == 0):
		c.failf("value_wo needs runners, who can open it, and value_wo_version, which you raise to send a new value")
	case value == "" && (s.ValueVersion != nil || len(s.Runners) > 0):
		c.failf("value_wo_version and runners go with value_wo")
	case len(value) > MaxSecretSize:
		c.failf("value_wo is over %d KiB", MaxSecretSize>>10)
	case keys.HoldsPrivateKey(value):
		c.failf("value_wo holds a private key, which is never used as a secret")
	}
}
