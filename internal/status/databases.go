package status

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Databases is what a source's server held when its runner last looked.
type Databases struct {
	Names []string `json:"names"`
	// Known is false until the runner has listed them.
	Known bool `json:"known"`
}

// DatabasesOf only reads. A source that is not declared, or not yet probed, has none that are known.
func DatabasesOf(ctx context.Context, w store.Workspace, source string) (Databases, error) {
	found := Databases{Names: []string{}}
	record, err := declared.Get[spec.Source](ctx, w, source)
	current, exists := record.Current()
	if err != nil || !exists {
		return found, err
	}
	// A change of password must not empty the list, and so destroy the schedules that were made from it.
	since := record.Since(func(earlier spec.Source) bool { return earlier.ServerPlace() == current.ServerPlace() })
	probes, err := queue.LastProbes(ctx, w, spec.KindSource, source)
	var newest *queue.Listing
	for _, p := range probes {
		if p.Listing != nil && p.Listing.Revision >= since.Revision && (newest == nil || p.Listing.Revision > newest.Revision) {
			newest = p.Listing
		}
	}
	if newest != nil {
		found = Databases{append(found.Names, newest.Databases...), true}
	}
	return found, err
}

// Uncovered are the databases of one server that no schedule backs up.
type Uncovered struct {
	Server    string   `json:"server"`
	Databases []string `json:"databases"`
}

// noteUncovered tells servers apart by their fingerprints, as one may go by several names.
func (r *Report) noteUncovered(set declared.Set, probes []queue.Probe) {
	// A source whose probe fails has no fingerprint, and still covers its database at its own address.
	type address struct{ runner, server string }
	scheduledAt := map[address][]string{}
	for s := range set.Schedules.Current() {
		source, err := set.Sources.Find(s.Source)
		if err != nil { // the schedule is blocked
			continue
		}
		if database, onServer := source.Settings().(spec.OnServer); onServer {
			at := address{source.Runner, database.Server()}
			scheduledAt[at] = append(scheduledAt[at], database.DatabaseName())
		}
	}
	servers, addresses := map[string]Uncovered{}, map[string]map[address]bool{}
	for _, p := range probes {
		source, _ := set.Sources.Find(p.Name)
		database, onServer := source.Settings().(spec.OnServer)
		if !onServer || p.Runner != source.Runner || p.Listing == nil || p.Listing.Revision != p.Revision {
			continue
		}
		server := servers[p.Fingerprint]
		servers[p.Fingerprint] = Uncovered{database.Server(), slices.Concat(server.Databases, p.Listing.Databases)}
		if addresses[p.Fingerprint] == nil {
			addresses[p.Fingerprint] = map[address]bool{}
		}
		addresses[p.Fingerprint][address{source.Runner, database.Server()}] = true
	}
	r.Uncovered = []Uncovered{}
	for _, fingerprint := range slices.Sorted(maps.Keys(servers)) {
		server := servers[fingerprint]
		covered := map[string]bool{}
		for at := range addresses[fingerprint] {
			for _, name := range scheduledAt[at] {
				covered[name] = true
			}
		}
		slices.Sort(server.Databases)
		server.Databases = slices.DeleteFunc(slices.Compact(server.Databases), func(name string) bool { return covered[name] })
		if len(server.Databases) > 0 {
			r.Uncovered = append(r.Uncovered, server)
			r.Notices = append(r.Notices, fmt.Sprintf("no schedule covers these databases on %s: %q", server.Server, server.Databases))
		}
	}
}
