package host

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Grant is what a workspace other than the default one may use of this host.
type Grant struct {
	Workspace string `hcl:"name,label"`
	// Paths and SecretFiles each grant a path and all below it.
	Paths       []string `hcl:"paths,optional"`
	SecretFiles []string `hcl:"secret_files,optional"`
	SecretEnv   []string `hcl:"secret_env,optional"`
	// DatabaseHosts are host:port, as sources spell them.
	DatabaseHosts        []string `hcl:"database_hosts,optional"`
	Commands             []string `hcl:"commands,optional"`
	Hooks                []string `hcl:"hooks,optional"`
	KubernetesNamespaces []string `hcl:"kubernetes_namespaces,optional"`
	AWSCredentialChain   bool     `hcl:"aws_credential_chain,optional"`
	// Identities are the recipients of those of the daemon's identities that it may restore with.
	Identities []string `hcl:"identities,optional"`

	MaxDestinations *int `hcl:"max_destinations,optional"`
	MaxSchedules    *int `hcl:"max_schedules,optional"`
	MaxQueuedRuns   *int `hcl:"max_queued_runs,optional"`
}

// GrantTo returns what a workspace may use. It is nil for the default workspace, which may use everything.
func (c Config) GrantTo(workspace string) *Grant {
	if workspace == spec.DefaultWorkspace {
		return nil
	}
	if i := slices.IndexFunc(c.Grants, func(g Grant) bool { return g.Workspace == workspace }); i >= 0 {
		return &c.Grants[i]
	}
	return &Grant{Workspace: workspace}
}

// Workspaces are those that a daemon serves unless it is told one.
func (c Config) Workspaces() []string {
	names := []string{spec.DefaultWorkspace}
	for _, g := range c.Grants {
		names = append(names, g.Workspace)
	}
	return names
}

// Blocked returns the ranges of a checked configuration.
func (c Config) Blocked() (ranges []netip.Prefix) {
	for _, text := range c.BlockedRanges {
		ranges = append(ranges, netip.MustParsePrefix(text))
	}
	return ranges
}

// Admits reports whether the identity of a recipient is granted.
func (g *Grant) Admits(recipient digest.SHA256) bool {
	return g == nil || slices.ContainsFunc(g.Identities, func(text string) bool {
		granted, err := keys.ParseRecipient(text)
		return err == nil && granted.Hash() == recipient
	})
}

func (c Config) checkGrants() error {
	for _, text := range c.BlockedRanges {
		if _, err := netip.ParsePrefix(text); err != nil {
			return fmt.Errorf("blocked_ranges: %q is not a range such as 198.51.100.0/24", text)
		}
	}
	for i, g := range c.Grants {
		if err := spec.CheckName(g.Workspace); err != nil {
			return fmt.Errorf("workspace: %w", err)
		}
		if g.Workspace == spec.DefaultWorkspace {
			return errors.New(`the workspace "default" may use everything, so it takes no block`)
		}
		if slices.Contains(c.Workspaces()[:i+1], g.Workspace) {
			return fmt.Errorf("workspace %q has two blocks", g.Workspace)
		}
		if err := g.check(); err != nil {
			return fmt.Errorf("workspace %q: %w", g.Workspace, err)
		}
	}
	return nil
}

func (g Grant) check() error {
	for _, path := range slices.Concat(g.Paths, g.SecretFiles) {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("%q is not an absolute path", path)
		}
	}
	for _, server := range g.DatabaseHosts {
		if _, _, err := net.SplitHostPort(server); err != nil {
			return fmt.Errorf("database_hosts: %q is not host:port, such as db.example.com:5432", server)
		}
	}
	for _, text := range g.Identities {
		if _, err := keys.ParseRecipient(text); err != nil {
			return fmt.Errorf("identities takes the identities' public recipients: %w", err)
		}
	}
	for _, quota := range []*int{g.MaxDestinations, g.MaxSchedules, g.MaxQueuedRuns} {
		if quota != nil && *quota < 0 {
			return errors.New("a quota cannot be negative")
		}
	}
	return nil
}
