package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/egress"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/staging"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/storecopy"
)

// Site is the host that a process works on. It needs no store.
type Site struct {
	Config  host.Config
	Staging *staging.Area
	// Grant and Egress confine the workspace that the site serves. Both are nil for the default one.
	Grant  *host.Grant
	Egress *egress.Guard
	// OpenBucket admits and opens a destination. It is the place to put a wrapper around every destination.
	OpenBucket blob.Opener
	own        []engine.OwnPath
	workspace  store.Workspace
	// key opens sealed secrets. Only a runner's process has one.
	key *keys.Signer
	// listed is set for a process that follows Terraform's states.
	listed atomic.Pointer[declared.Set]
}

// OpenSite prepares the staging directory. The caller must Close the site.
func OpenSite(config host.Config, w store.Workspace, keyFiles []string) (*Site, error) {
	area, err := staging.Open(config.StagingDir)
	if err != nil {
		return nil, err
	}
	s := &Site{Config: config, Staging: area, Grant: config.GrantTo(w.Name), workspace: w, own: []engine.OwnPath{{Path: area.Root, What: "agecask's staging directory"}}}
	if s.OpenBucket = s.openAdmittedBucket; s.Grant != nil {
		s.Egress = egress.New(config.Blocked())
	}
	for _, file := range keyFiles {
		s.own = append(s.own, engine.OwnPath{Path: file, What: "one of the daemon's own keys"})
	}
	return s, nil
}

// Close removes the staging directory.
func (s *Site) Close() error { return s.Staging.Close() }

// WithEnv runs one job with a scratch directory, which is removed after it.
func (s *Site) WithEnv(notes *queue.Notes, job func(engine.Env) error) error {
	scratch, err := s.Staging.NewDir()
	if err != nil {
		return fmt.Errorf("making a staging directory: %w", err)
	}
	defer func() {
		if err := scratch.Remove(); err != nil {
			notes.Add("the staging directory could not be removed: %v", err)
		}
	}()
	return job(engine.Env{
		Scratch: scratch, ToolDirs: s.Config.ToolDirs, Commands: s.Config.Commands, Confined: s.Grant != nil, Own: slices.Clone(s.own), Note: notes.Add,
		Records:    storecopy.Copier{Workspace: s.workspace, Note: notes.Add},
		OpenBucket: s.OpenBucket, Errand: engine.UnrecordedErrand(store.NewID(time.Now())),
	})
}

// WithEnv is Site.WithEnv for a job that must also steer clear of the store and the destinations.
func (p *Process) WithEnv(set declared.Set, notes *queue.Notes, job func(engine.Env) error) error {
	return p.Site.WithEnv(notes, func(env engine.Env) error {
		if dir, local := store.Path(p.Workspace); local {
			env.Own = append(env.Own, engine.OwnPath{Path: dir, What: "the store", BackedUp: p.Grant == nil})
		}
		for d := range set.Destinations.Current() {
			if env.Destinations = append(env.Destinations, d); d.Directory != nil {
				env.Own = append(env.Own, engine.OwnPath{Path: d.Directory.Path, What: fmt.Sprintf("the destination %q", d.Name)})
			}
		}
		return job(env)
	})
}

func establishedKey(w store.Workspace, runner string, d spec.Destination) store.Key {
	return w.Runner("established").Child(runner).Child(string(digest.Of(d.Location().URL)))
}

// Mount opens a destination to write to. A directory is created only until its
// runner has used it: after that, its absence is a missing volume.
func (s *Site) Mount(ctx context.Context, w store.Workspace, runner string, d spec.Destination) (_ blob.Bucket, firstUse bool, err error) {
	bucket, err := s.OpenBucket(ctx, d)
	mountable, ok := bucket.(blob.Mountable)
	if err != nil || !ok {
		return bucket, false, err
	}
	if _, _, err = store.Load[spec.Location](ctx, w, establishedKey(w, runner, d)); errors.Is(err, store.ErrNotFound) {
		firstUse, err = true, mountable.Establish(w.Name)
	}
	if err != nil {
		return nil, false, err
	}
	return bucket, firstUse, nil
}

// Bucket is Mount for a runner's own use, which it records.
func (p *Process) Bucket(ctx context.Context, d spec.Destination) (blob.Bucket, error) {
	bucket, firstUse, err := p.Mount(ctx, p.Workspace, p.Name(), d)
	if firstUse {
		err = store.Save(ctx, p.Workspace, establishedKey(p.Workspace, p.Name(), d), d.Location(), store.Any)
	}
	return bucket, err
}
