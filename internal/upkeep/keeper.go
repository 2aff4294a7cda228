package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// keeper is the state of one piece of upkeep.
type keeper struct {
	*runner.Process
	set     declared.Set
	catalog *catalog.Catalog
	notes   *queue.Notes
	buckets map[string]blob.Bucket
	// fence is set for work that starts deletions.
	fence queue.Fence
	// inspectionInterval is set for an inspection.
	inspectionInterval time.Duration
}

func newKeeper(ctx context.Context, p *runner.Process, set declared.Set, notes *queue.Notes) (*keeper, error) {
	c, err := catalog.Open(ctx, p.Workspace)
	return &keeper{Process: p, set: set, catalog: c, notes: notes, buckets: map[string]blob.Bucket{}}, err
}

func (k *keeper) bucket(ctx context.Context, d spec.Destination) (_ blob.Bucket, err error) {
	if k.buckets[d.Name] == nil {
		k.buckets[d.Name], err = k.Bucket(ctx, d)
	}
	return k.buckets[d.Name], err
}

func (k *keeper) open(ctx context.Context, a catalog.Artifact, stored catalog.Copy) (*replica.Replica, spec.Destination, error) {
	d, ok := k.catalog.Destination(stored)
	if !ok {
		return nil, d, fmt.Errorf("no destination is declared at %s", stored.Location)
	}
	if a.Facts.ID == "" {
		return nil, d, fmt.Errorf("its catalogue entry does not say where it is: %s", a.Proof.Reason)
	}
	bucket, err := k.bucket(ctx, d)
	return &replica.Replica{Copy: stored, Bucket: bucket, Stem: a.Facts.Stem()}, d, err
}

// setbacksInARow is how many failures tell a destination that is down from a copy with a trouble of its own.
const setbacksInARow = 3

// setbacks counts each destination's failures since its last success.
type setbacks map[spec.Location]int

func (s setbacks) down(at spec.Location) bool { return s[at] >= setbacksInARow }

func (s setbacks) note(at spec.Location, err error) {
	if s[at]++; err == nil {
		delete(s, at)
	}
}

// Report records what reading a copy has shown: that it is good, damaged or
// missing. Any other error shows nothing about the copy, and changes nothing.
func Report(ctx context.Context, p *runner.Process, r *replica.Replica, readErr error) error {
	status, isVerdict := replica.Verdict(readErr)
	if readErr != nil && !isVerdict {
		return nil
	}
	newlyBad := false
	err := catalog.Update(ctx, p.Workspace, r.Stem.ID(), func(e *catalog.Entry) error {
		if newlyBad = false; !e.Keeps(r.Location) {
			return store.ErrUnchanged
		}
		stored := e.CopyAt(r.Location)
		was := *stored
		if isVerdict {
			stored.Status, stored.Reason, newlyBad = status, readErr.Error(), stored.Status == catalog.Good
		} else {
			stored.Status, stored.Reason, stored.Versions, stored.ReadBackAt, stored.LockedUntil = catalog.Good, "", r.Versions, r.ReadBackAt, r.LockedUntil
		}
		if *stored == was {
			return store.ErrUnchanged
		}
		return nil
	})
	if err == nil && newlyBad {
		p.Log.Error("a copy is "+string(status), "artifact", r.Stem.ID(), "destination", r.Destination, "error", readErr)
		p.Record(ctx, audit.Event{Type: audit.CopyDamaged, Actor: p.Actor(), Artifact: r.Stem.ID(), Destination: r.Destination, Detail: readErr.Error()})
	}
	if errors.Is(err, catalog.ErrUnknown) {
		return nil
	}
	return err
}
