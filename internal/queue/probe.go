package queue

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Probe is what a runner last found when it tried a source or destination.
type Probe struct {
	Kind     spec.Kind `json:"kind"`
	Name     string    `json:"name"`
	Runner   string    `json:"runner"`
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
	Error    string    `json:"error,omitzero"`
	Note     string    `json:"note,omitzero"`
	// Fingerprint identifies a source's server or path. A source that fails its probe may still have one.
	Fingerprint string   `json:"fingerprint,omitzero"`
	Listing     *Listing `json:"listing,omitzero"`
}

// Listing is what a source's server held, the last time that it could be asked.
type Listing struct {
	Revision  int      `json:"revision"`
	Databases []string `json:"databases"`
}

func probesKey(w store.Workspace, kind spec.Kind, name string) store.Key {
	return w.Runner("probe").Child(string(kind)).Child(name)
}

// Publish stores the probe. A server that could not be reached keeps its last fingerprint and listing.
func (p Probe) Publish(ctx context.Context, w store.Workspace) error {
	_, err := store.Update(ctx, w, probesKey(w, p.Kind, p.Name).Child(p.Runner), func(last *Probe) error {
		if p.Fingerprint == "" && last.Revision == p.Revision {
			p.Fingerprint = last.Fingerprint
		}
		p.Listing = cmp.Or(p.Listing, last.Listing)
		*last = p
		return nil
	})
	return err
}

// Probes returns each runner's probe of one revision of a declaration.
func Probes(ctx context.Context, w store.Workspace, kind spec.Kind, name string, revision int) ([]Probe, error) {
	probes, err := LastProbes(ctx, w, kind, name)
	return slices.DeleteFunc(probes, func(p Probe) bool { return p.Revision != revision }), err
}

// LastProbes returns each runner's last probe of a declaration, of whichever revision.
func LastProbes(ctx context.Context, w store.Workspace, kind spec.Kind, name string) ([]Probe, error) {
	return store.LoadAll[Probe](ctx, w, probesKey(w, kind, name))
}
