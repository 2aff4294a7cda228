package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/engines"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Admit is the one way from a declaration to the host. It refuses what the
// workspace has not been granted, and returns a copy whose sealed secrets are
// open. That copy must never be stored or shown.
func Admit[T spec.Needy](s *Site, declaration T) (T, error) {
	if set := s.listed.Load(); set != nil {
		if err := set.CheckListed(declaration); err != nil {
			return declaration, err
		}
	}
	needs := declaration.Needs()
	if err := s.checkGrant(needs, spec.Secrets(declaration)); err != nil {
		return declaration, fmt.Errorf("%s %q: %w", declaration.Kind(), declaration.DeclaredName(), err)
	}
	return declared.Unseal(s.workspace, declaration, s.key)
}

// OpenSource returns the engine of a source that is admitted.
func (s *Site) OpenSource(source spec.Source, env engine.Env) (engine.Engine, error) {
	source, err := Admit(s, source)
	if err != nil {
		return nil, err
	}
	return engines.Open(source.Settings(), env)
}

func (s *Site) openAdmittedBucket(ctx context.Context, d spec.Destination) (blob.Bucket, error) {
	d, err := Admit(s, d)
	if err != nil {
		return nil, err
	}
	return blob.OpenGuarded(ctx, d, s.Egress)
}

// AdmitNewName refuses a restore into a path that the workspace has not been granted.
func (s *Site) AdmitNewName(into string) error {
	if !filepath.IsAbs(into) {
		return nil
	}
	return s.checkGrant(spec.Needs{Paths: []string{into}}, nil)
}

// AdmitJob refuses a schedule that is past its workspace's quotas, or uses a destination that is.
func (s *Site) AdmitJob(set declared.Set, job declared.Job) error {
	return s.quota().CheckJob(set, job)
}

func (s *Site) quota() declared.Quota {
	if s.Grant == nil {
		return declared.Quota{}
	}
	return declared.Quota{Destinations: s.Grant.MaxDestinations, Schedules: s.Grant.MaxSchedules, QueuedRuns: s.Grant.MaxQueuedRuns}
}

func (s *Site) checkGrant(needs spec.Needs, secrets []spec.PlacedSecret) error {
	g := s.Grant
	if g == nil {
		return nil
	}
	if needs.Store {
		return errors.New(`the store holds every workspace's records, so only the workspace "default" may use it as a source`)
	}
	var variables []string
	files := slices.Clone(needs.SecretFiles)
	for _, secret := range secrets {
		variables, files = append(variables, secret.Env), append(files, secret.File)
	}
	config := "the runner's host configuration"
	if s.key == nil {
		config = "this command's --config"
	}
	lacks := func(setting, what string) error {
		return fmt.Errorf("workspace %q has not been granted %s: that takes %s in its block of %s", g.Workspace, what, setting, config)
	}
	if needs.AWSChain && !g.AWSCredentialChain {
		return lacks("aws_credential_chain", "the host's AWS credentials")
	}
	for _, kind := range []struct {
		setting         string
		wanted, granted []string
		covers          func(granted []string, wanted string) bool
	}{
		{"paths", needs.Paths, g.Paths, coversPath},
		{"database_hosts", needs.Hosts, g.DatabaseHosts, slices.Contains[[]string]},
		{"secret_env", variables, g.SecretEnv, slices.Contains[[]string]},
		{"secret_files", files, g.SecretFiles, coversPath},
		{"commands", needs.Commands, g.Commands, slices.Contains[[]string]},
		{"hooks", needs.Hooks, g.Hooks, slices.Contains[[]string]},
		{"kubernetes_namespaces", needs.Namespaces, g.KubernetesNamespaces, slices.Contains[[]string]},
	} {
		for _, wanted := range kind.wanted {
			if wanted != "" && !kind.covers(kind.granted, wanted) {
				return lacks(kind.setting, fmt.Sprintf("%q", wanted))
			}
		}
	}
	return s.checkNotOwn(slices.Concat(needs.Paths, files))
}

// checkNotOwn keeps a grant of a directory above the store or the staging from opening other workspaces' records and plaintext.
func (s *Site) checkNotOwn(paths []string) error {
	own := s.own
	if s.workspace.Store != nil {
		if dir, local := store.Path(s.workspace); local {
			own = append(slices.Clone(own), engine.OwnPath{Path: dir, What: "the store"})
		}
	}
	for _, wanted := range paths {
		for _, place := range own {
			if absolute, err := filepath.Abs(place.Path); wanted != "" && (err != nil || coversPath([]string{absolute}, wanted)) {
				return fmt.Errorf("%q is or lies in %s, which no workspace can be granted", wanted, place.What)
			}
		}
	}
	return nil
}

// coversPath judges where a path leads. One with ".." is refused: after a link, that leads elsewhere than it reads.
func coversPath(granted []string, wanted string) bool {
	target, err := engine.Resolve(wanted)
	return err == nil && !slices.Contains(strings.Split(wanted, "/"), "..") && slices.ContainsFunc(granted, func(root string) bool {
		root, err := engine.Resolve(root)
		return err == nil && spec.Within(root, target)
	})
}
