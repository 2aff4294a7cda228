// Package crosscheck holds the audit trail, the catalogue and the destinations
// against each other: each can expose what was taken from another. It only reads.
package crosscheck

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Report is the result of a check.
type Report struct {
	Records   int      `json:"records"`
	Artifacts int      `json:"artifacts"`
	Findings  []string `json:"findings"`
	// Unchecked names the destinations that could not be listed from this host.
	Unchecked []string `json:"unchecked"`
}

// finding is about one artifact, or about the trail alone.
type finding struct{ artifact, text string }

type check struct {
	Report
	findings  []finding
	workspace store.Workspace
	catalog   *catalog.Catalog
	chains    audit.Chains
	// vouched are the artifacts that the trail knows, and deleted those with a recorded deletion.
	vouched, deleted map[string]bool
	// adopted ones have seen a trail that a person knows to be lost, as after a restore of the store.
	adopted map[string]bool
}

// Verify checks a workspace. A daemon may be at work meanwhile, so a finding
// counts only if a second pass makes it too, and no run is still writing that artifact.
func Verify(ctx context.Context, w store.Workspace, open blob.Opener) (Report, error) {
	first, err := pass(ctx, w, open)
	if err != nil || len(first.findings) == 0 {
		return first.Report, err
	}
	writing, err := beingWritten(ctx, w)
	if err != nil {
		return Report{}, err
	}
	second, err := pass(ctx, w, open)
	earlier := map[finding]bool{}
	for _, f := range first.findings {
		earlier[f] = true
	}
	for _, f := range second.findings {
		if earlier[f] && !writing[f.artifact] {
			second.Findings, earlier[f] = append(second.Findings, f.text), false
		}
	}
	return second.Report, err
}

func beingWritten(ctx context.Context, w store.Workspace) (map[string]bool, error) {
	slots, err := queue.Slots(ctx, w)
	writing := map[string]bool{}
	for _, slot := range slots {
		if slot.Active != nil && slot.Active.Intent.Entry.ID != "" {
			writing[slot.Active.Intent.Entry.ID] = true
		}
	}
	return writing, err
}

func (c *check) findf(artifact, format string, args ...any) {
	c.findings = append(c.findings, finding{artifact, fmt.Sprintf(format, args...)})
}

func pass(ctx context.Context, w store.Workspace, open blob.Opener) (c *check, err error) {
	c = &check{Findings: []string{}, Unchecked: []string{}, workspace: w, vouched: map[string]bool{}, deleted: map[string]bool{}, adopted: map[string]bool{}}
	if c.catalog, err = catalog.Open(ctx, w); err != nil {
		return c, err
	}
	c.chains, err = c.catalog.Checker().VerifyChains(ctx, func(r audit.Record) {
		if r.Workspace == w.Name && r.Backup != nil {
			c.vouched[r.Artifact], c.adopted[r.Artifact] = true, c.adopted[r.Artifact] || r.Type == audit.BackupAdopted
		} else if r.Workspace == w.Name && r.Type == audit.BackupDeleted {
			c.deleted[r.Artifact] = true
		}
	})
	if err != nil {
		return c, err
	}
	c.Records = c.chains.Records
	for _, text := range c.chains.Findings {
		c.findf("", "%s", text)
	}
	present, err := c.scanDestinations(ctx, open)
	if err != nil {
		return c, err
	}
	return c, c.checkCatalog(ctx, present)
}

func (c *check) checkHead(s archive.Sidecar) {
	if s.Installation == c.workspace.Installation && !c.adopted[s.ID] && !c.chains.Holds(s.Runner, s.TrailHead) {
		c.findf(s.ID, "the trail of runner %q was shortened or rewritten: it lacks record %d as the sidecar of %s saw it", s.Runner, s.TrailHead.Sequence, s.ID)
	}
}

// holdings are the artifacts whose three objects a destination has, by their sidecars' hashes.
// The value is set for one that only earlier versions still hold.
type holdings map[digest.SHA256]bool

// scanDestinations returns the holdings of each location that could be listed.
func (c *check) scanDestinations(ctx context.Context, open blob.Opener) (map[spec.Location]holdings, error) {
	destinations, err := declared.All[spec.Destination](ctx, c.workspace)
	if err != nil {
		return nil, err
	}
	checker, present := c.catalog.Checker(), map[spec.Location]holdings{}
	for d := range destinations.Current() {
		var found []replica.Found
		bucket, err := open(ctx, d)
		if err == nil {
			found, err = replica.Scanner{Bucket: bucket, Destination: d, Trusted: checker.IsRunnerKey}.Scan(ctx, c.workspace.Name+"/", "")
		}
		if err != nil {
			c.Unchecked = append(c.Unchecked, fmt.Sprintf("destination %q: %v", d.Name, err))
			continue
		}
		present[d.Location()] = holdings{}
		for _, f := range found {
			if f.Proof.Signer != "" && f.Has(catalog.Good) {
				present[d.Location()][digest.Of(f.Sidecar)] = f.Hidden
			}
			if !f.Proof.Genuine() || checker.Revoked(f.Proof.Signer) || f.Facts.Installation != c.workspace.Installation {
				continue
			}
			if c.checkHead(f.Facts); !c.vouched[f.ID] && !f.Hidden {
				c.findf(f.ID, "destination %q holds the signed backup %s, and the trail has no record of it", d.Name, f.ID)
			}
		}
	}
	return present, nil
}

func (c *check) checkCatalog(ctx context.Context, present map[spec.Location]holdings) error {
	uncatalogued := maps.Clone(c.vouched)
	for a, err := range c.catalog.All(ctx, spec.Selector{}) {
		if err != nil {
			return err
		}
		c.Artifacts++
		delete(uncatalogued, a.ID)
		if !a.Proof.Genuine() {
			c.findf(a.ID, "%s is not proven: %s", a.ID, a.Proof.Reason)
		}
		if checker := c.catalog.Checker(); checker.Owns(a.Facts.Runner, a.Proof.Signer) {
			c.checkHead(a.Facts)
		}
		for _, stored := range a.Copies {
			c.checkCopy(a, stored, present[stored.Location])
		}
	}
	for _, id := range slices.Sorted(maps.Keys(uncatalogued)) {
		if !c.deleted[id] {
			c.findf(id, "%s has vanished from the catalogue, and no deletion is recorded", id)
		}
	}
	for _, skipped := range c.catalog.Skipped {
		c.findf("", "%v", skipped)
	}
	return nil
}

// checkCopy goes by the catalogue's own verdict where the destination could not be listed.
func (c *check) checkCopy(a catalog.Artifact, stored catalog.Copy, seen holdings) {
	hidden, there := seen[digest.Of(a.Sidecar)]
	switch {
	case !a.Proof.Genuine() || stored.Status == catalog.Pending || stored.Status == catalog.Deleting:
	case hidden:
		c.findf(a.ID, "%s was deleted or overwritten in destination %q with no deletion recorded, and lasts only as long as the bucket keeps old versions", a.ID, stored.Destination)
	case !there && (seen != nil || stored.Status == catalog.Missing):
		c.findf(a.ID, "%s has vanished from destination %q, or is incomplete there, and no deletion is recorded", a.ID, stored.Destination)
	}
}
