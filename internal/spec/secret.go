package spec

import (
	"errors"
	"regexp"
)

// Secret says where a runner finds a secret. It never holds the secret itself.
type Secret struct {
	Env  string `json:"env,omitzero"`
	File string `json:"file,omitzero"`
}

// ErrNotAReference means that a secret block may hold the secret itself, so
// its value must not be shown.
var ErrNotAReference = errors.New("env takes the name of an environment variable and file an absolute path, both on the runner's host; neither takes the secret itself")

var variablePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func (s *Secret) check(c checker) {
	if s == nil {
		return
	}
	if notExactlyOne(s.Env, s.File) {
		c.failf("set exactly one of env and file")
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
}
