package runner

import (
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Hook returns a hook that the workspace has been granted.
func (s *Site) Hook(name string) (host.Hook, error) {
	if err := s.checkGrant(spec.Needs{Hooks: []string{name}}, nil); err != nil {
		return host.Hook{}, err
	}
	return s.Config.Hook(name)
}

// CheckHooks fails unless the host has all the hooks of a source.
func (s *Site) CheckHooks(source spec.Source) error {
	for _, name := range source.Needs().Hooks {
		if _, err := s.Hook(name); err != nil {
			return err
		}
	}
	return nil
}
