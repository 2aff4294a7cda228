package upkeep

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const probeLimit = 2 * time.Minute

// Subjects lists what a runner probes, as probes without results: its sources,
// the destinations of its schedules, and those that no schedule uses yet.
func Subjects(set declared.Set, runnerName string) []queue.Probe {
	var subjects []queue.Probe
	for source := range set.Sources.Current() {
		if source.Runner == runnerName {
			subjects = append(subjects, queue.Probe{Kind: spec.KindSource, Name: source.Name, Runner: runnerName, Revision: set.Sources[source.Name].Revision()})
		}
	}
	users := map[string][]string{}
	for schedule := range set.Schedules.Current() {
		source, _ := set.Sources[schedule.Source].Current()
		for _, name := range schedule.Destinations {
			users[name] = append(users[name], source.Runner)
		}
	}
	for d := range set.Destinations.Current() {
		if len(users[d.Name]) == 0 || slices.Contains(users[d.Name], runnerName) {
			subjects = append(subjects, queue.Probe{Kind: spec.KindDestination, Name: d.Name, Runner: runnerName, Revision: set.Destinations[d.Name].Revision()})
		}
	}
	return slices.DeleteFunc(subjects, func(p queue.Probe) bool { return set.IsLeftOut(p.Kind, p.Name) })
}

// Prober tries sources and destinations from one host.
type Prober struct {
	Site      *runner.Site
	Set       declared.Set
	Workspace store.Workspace
	Runner    string
	// Alone is set where no other process of the runner probes the same destination at once.
	// Its objects then have a fixed name, under which the next probe finds what a crash has left.
	Alone bool
}

// ProberOf returns a runner's prober.
func ProberOf(p *runner.Process, set declared.Set) Prober {
	return Prober{Site: p.Site, Set: set, Workspace: p.Workspace, Runner: p.Name()}
}

// Probe fills in the result of one of Subjects.
func (p Prober) Probe(ctx context.Context, probe queue.Probe) queue.Probe {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	try := p.trySource
	if probe.Kind == spec.KindDestination {
		try = p.tryDestination
	}
	if err := try(ctx, &probe); err != nil {
		probe.Error = err.Error()
	}
	probe.At = time.Now().UTC()
	return probe
}

func (p Prober) trySource(ctx context.Context, probe *queue.Probe) error {
	source, err := p.Set.Sources.Find(probe.Name)
	if err != nil {
		return err
	}
	return p.Site.WithEnv(&queue.Notes{}, func(env engine.Env) error {
		e, err := p.Site.OpenSource(source, env)
		if err != nil {
			return err
		}
		fingerprint, err := runner.Fingerprint(ctx, source, e)
		if err != nil {
			return err
		}
		probe.Fingerprint = fingerprint
		if server, ok := e.(engine.Server); ok {
			names, err := server.Databases(ctx)
			if err != nil {
				return err
			}
			isScratch := func(name string) bool { return strings.HasPrefix(name, spec.ScratchPrefix) }
			probe.Listing = &queue.Listing{Revision: probe.Revision, Databases: slices.DeleteFunc(names, isScratch)}
		}
		if err := p.Site.CheckHooks(source); err != nil || source.Before != "" { // what is dumped may exist only after that hook
			return err
		}
		_, err = runner.Prepare(ctx, source, e)
		return err
	})
}

func (p Prober) tryDestination(ctx context.Context, probe *queue.Probe) error {
	d, err := p.Set.Destinations.Find(probe.Name)
	if err != nil {
		return err
	}
	bucket, _, err := p.Site.Mount(ctx, p.Workspace, p.Runner, d)
	if err != nil {
		return err
	}
	name := rand.Text()
	if p.Alone {
		name = p.Runner + "." + d.Name
	}
	probe.Note, err = blob.Probe(ctx, bucket, d, p.Workspace.Name, name)
	return err
}

// ProbeAll probes all of a runner's Subjects, a few at a time.
func (p Prober) ProbeAll(ctx context.Context) []queue.Probe {
	probes := Subjects(p.Set, p.Runner)
	var wg sync.WaitGroup
	turns := make(chan struct{}, p.Site.Config.Concurrency)
	for i := range probes {
		turns <- struct{}{}
		wg.Go(func() {
			probes[i] = p.Probe(ctx, probes[i])
			<-turns
		})
	}
	wg.Wait()
	return probes
}
