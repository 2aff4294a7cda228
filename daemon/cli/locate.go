package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/agecask/terraform-provider-agecask/internal/apistore"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/restore"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// readFlags say where a command finds artifacts, and with what it opens them.
type readFlags struct {
	from                string
	signers, identities []string
}

func (f *readFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.from, "from", "", "read a destination (a path or s3://bucket/prefix) without a store")
	command.Flags().StringArrayVar(&f.signers, "signer", nil, "a recovery kit, or a `FILE` of runners' public keys; may be repeated")
}

func (f *readFlags) addIdentityTo(command *cobra.Command) {
	f.addTo(command)
	command.Flags().StringArrayVar(&f.identities, "identity", nil, "an age identity or SSH private key `FILE`; may be repeated")
}

// scanner returns the reader of --from, and the prefix of the workspace if one was named.
func (a *app) scanner(ctx context.Context, f readFlags) (s replica.Scanner, prefix string, err error) {
	if s.Destination, err = spec.ParseDestinationURL(f.from); err != nil {
		return s, "", usageError{err}
	}
	if len(f.signers) == 0 {
		return s, "", usagef("--from needs --signer: anyone who can write a destination can put a backup there")
	}
	signers, err := readKeyFiles("--signer", f.signers, keys.ParsePublicKeys)
	if err != nil {
		return s, "", err
	}
	if prefix, err = a.namedWorkspace(); err != nil {
		return s, "", err
	} else if prefix != "" {
		prefix += "/"
	}
	s.Trusted = func(key keys.PublicKey) bool { return slices.Contains(signers, key) }
	s.Bucket, err = blob.Open(ctx, s.Destination)
	return s, prefix, err
}

// located is a proven artifact and the copies that this host can read.
type located struct {
	catalog.Artifact
	copies []*replica.Replica
	// unopened names the copies that it cannot.
	unopened error
}

func (a *app) locate(ctx context.Context, f readFlags, id string) (located, error) {
	if f.from != "" {
		scanner, prefix, err := a.scanner(ctx, f)
		if err != nil {
			return located{}, err
		}
		found, err := scanner.Find(ctx, prefix, id)
		return located{Artifact: found.Artifact, copies: found.Replicas(scanner.Bucket)}, err
	}
	if len(f.signers) > 0 {
		return located{}, usagef("--signer goes with --from; a store knows its runners' keys")
	}
	w, err := a.workspace(ctx)
	if err != nil {
		return located{}, err
	}
	artifacts, err := catalog.Open(ctx, w)
	if err != nil {
		return located{}, err
	}
	var l located
	if l.Artifact, err = artifacts.Get(ctx, id); err != nil {
		return l, err
	}
	if !l.Proof.Genuine() {
		return l, fmt.Errorf("artifact %s is not proven: %s", id, l.Proof.Reason)
	}
	if relay := apistore.Relay(w, id); relay != nil {
		l.copies = []*replica.Replica{{Destination: "the daemon's choice", Location: spec.Location{URL: w.String()}, Relay: relay}}
		return l, nil
	}
	err = a.onSite(w, nil, func(site *runner.Site) error {
		if l.copies, l.unopened = restore.Copies(ctx, artifacts, l.Artifact, site.OpenBucket); len(l.copies) == 0 {
			return errors.Join(fmt.Errorf("no copy of %s can be read from this host", id), l.unopened)
		}
		return nil
	})
	return l, err
}

// onSite holds a workspace's declarations to its grant here too: they could otherwise spend this user's secrets.
func (a *app) onSite(w store.Workspace, keyFiles []string, work func(*runner.Site) error) error {
	config, err := host.Load(a.configFile)
	if err != nil {
		return err
	}
	site, err := runner.OpenSite(config, w, keyFiles)
	if err != nil {
		return err
	}
	return errors.Join(work(site), site.Close())
}

// reading runs work on an artifact, with staging and a progress bar, and prints its notes.
func (a *app) reading(l located, f readFlags, work func(restore.Stored) error) error {
	identities, err := readKeyFiles("--identity", f.identities, keys.ParseIdentities)
	if err != nil {
		return err
	}
	var notes queue.Notes
	draw, erase := a.progressBar()
	err = a.onSite(store.Workspace{Name: spec.DefaultWorkspace}, f.identities, func(site *runner.Site) error {
		return site.WithEnv(&notes, func(env engine.Env) error {
			return work(restore.Stored{Sidecar: l.Facts, Copies: l.copies, Identities: identities, Env: env, OnProgress: draw})
		})
	})
	erase()
	for _, note := range notes.List() {
		a.warnf("Note: %s", note)
	}
	return err
}
