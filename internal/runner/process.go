// Package runner is what one process needs to act as a runner: its key, its
// lease, its trail and its host.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/host"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/tfstate"
)

// storePatience is how long a result waits for a store that has gone away.
const storePatience = time.Minute

// Options are what a process is started with.
type Options struct {
	Workspace  store.Workspace
	Key        keys.Signer
	Identities keys.Identities
	// KeyFiles are where the key and identities were read, so that no backup takes them along.
	KeyFiles []string
	Config   host.Config
	Log      hclog.Logger
	// Serving is set for a daemon that stays to take new requests.
	Serving bool
}

// Process is a running member of a runner.
type Process struct {
	*Site
	Workspace  store.Workspace
	Key        keys.Signer
	Identities keys.Identities
	Log        hclog.Logger
	Lease      queue.Lease
	Trail      *audit.Trail
	// States is nil unless the process follows Terraform's.
	States *tfstate.Follower
	// Deleting has the ids of the artifacts that this process is deleting, which its upkeep leaves alone.
	Deleting sync.Map

	listing  sync.Mutex
	renewals renewals
	// living ends when the process is stopped.
	living       context.Context
	stopRenewing func()
}

// Start finds the runner by its key and takes a lease. The caller must Stop the process.
func Start(ctx context.Context, o Options) (*Process, error) {
	if _, scoped := store.ScopeOf(o.Workspace); scoped {
		return nil, errors.New("a runner needs the store itself: a daemon's API takes no records of runners")
	}
	runners, err := declared.All[spec.Runner](ctx, o.Workspace)
	if err != nil {
		return nil, err
	}
	name, err := declared.RunnerOf(runners, o.Key.Public(), time.Now())
	if err != nil {
		return nil, err
	}
	site, err := OpenSite(o.Config, o.Workspace, o.KeyFiles)
	if err != nil {
		return nil, err
	}
	site.key = &o.Key
	o.Identities = slices.DeleteFunc(slices.Clone(o.Identities), func(id keys.Identity) bool { return !site.Grant.Admits(id.Recipient) })
	hostname, _ := os.Hostname() // only shown to people
	p := &Process{
		Site: site, Workspace: o.Workspace, Key: o.Key, Identities: o.Identities, Log: o.Log, Trail: audit.NewTrail(o.Workspace, name, o.Key),
		Lease: queue.Lease{
			Process: site.Staging.ProcessID, Runner: name, Host: hostname, StagingRoot: site.Staging.RootID,
			Identities: o.Identities.Recipients(), Serving: o.Serving,
		},
	}
	renewErr := p.renew(ctx)
	_, othersErr := p.Others(ctx)
	if err := errors.Join(renewErr, othersErr, p.publishQuota(ctx)); err != nil {
		return nil, errors.Join(fmt.Errorf("taking a lease in the store: %w", err), site.Close())
	}
	living, stop := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	p.living, p.stopRenewing = living, func() { stop(); <-stopped }
	go func() {
		defer close(stopped)
		p.keepLease(living)
	}()
	return p, nil
}

// publishQuota is for daemons: a command such as adopt may have been given no host configuration.
func (p *Process) publishQuota(ctx context.Context) error {
	if p.Grant == nil || !p.Lease.Serving {
		return nil
	}
	return p.quota().Publish(ctx, p.Workspace, p.Name())
}

// Name is the runner's name.
func (p *Process) Name() string { return p.Lease.Runner }

// Actor is the actor of what the runner does on its own.
func (p *Process) Actor() string { return "runner " + p.Name() }

// Stop gives up the lease and removes the staging directory.
func (p *Process) Stop(ctx context.Context) error {
	p.stopRenewing()
	return errors.Join(p.Lease.End(context.WithoutCancel(ctx), p.Workspace), p.Close())
}

// Persist retries the writing of a result, which must outlast both the run's
// context and a short outage of the store.
func Persist(ctx context.Context, write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storePatience)
	defer cancel()
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		err := write(ctx)
		if err == nil || errors.Is(err, queue.ErrLeaseLost) || errors.Is(err, store.ErrBadRecord) || queue.Pause(ctx, pause) != nil {
			return err
		}
	}
}

// Record adds to the trail an event that has happened whether or not that works.
func (p *Process) Record(ctx context.Context, event audit.Event) {
	if err := p.Trail.Append(context.WithoutCancel(ctx), event); err != nil {
		p.Log.Error("an event is missing from the audit trail", "type", event.Type, "artifact", event.Artifact, "error", err)
	}
}
