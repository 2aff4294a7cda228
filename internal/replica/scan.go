package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const scansInFlight = 16

// Found is an artifact as a bucket alone shows it. It has a copy for each
// version of its object that could be the signed one.
type Found struct {
	catalog.Artifact
	Stem archive.Stem
	// Hidden is set when it was found only behind an overwrite or a delete marker.
	Hidden bool
}

// Scanner finds artifacts without a store, and only reads.
type Scanner struct {
	Bucket      blob.Bucket
	Destination spec.Destination
	// Trusted says which signers prove an artifact.
	Trusted func(keys.PublicKey) bool
}

// Scan returns the artifacts below prefix, newest first; with an id, only those that have it.
func (s Scanner) Scan(ctx context.Context, prefix, id string) ([]Found, error) {
	objects, err := s.Bucket.List(ctx, prefix)
	if err != nil {
		return nil, err
	}
	versions, stems := map[string][]blob.Object{}, map[archive.Stem]bool{}
	for _, o := range objects {
		if !strings.Contains(o.Key, id) {
			continue
		}
		versions[o.Key] = append(versions[o.Key], o)
		if stem, ok := archive.StemOfSidecar(o.Key); ok && (id == "" || stem.ID() == id) {
			stems[stem] = true
		}
	}
	found := make([]Found, len(stems))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(scansInFlight)
	for i, stem := range slices.Sorted(maps.Keys(stems)) {
		group.Go(func() (err error) {
			found[i], err = s.assemble(ctx, stem, versions)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(found, func(a, b Found) int { return b.Facts.CreatedAt.Compare(a.Facts.CreatedAt) })
	return found, nil
}

// Find returns the artifact that has an id and a genuine sidecar. A copy of it under another schedule is not.
func (s Scanner) Find(ctx context.Context, prefix, id string) (Found, error) {
	if err := spec.CheckID(id); err != nil {
		return Found{}, err
	}
	found, err := s.Scan(ctx, prefix, id)
	if err != nil {
		return Found{}, err
	}
	if len(found) == 0 {
		return Found{}, fmt.Errorf("%s holds no backup %s", s.Destination.Location(), id)
	}
	best := slices.MaxFunc(found, func(a, b Found) int { return cmp.Compare(a.Proof.Standing, b.Proof.Standing) })
	if !best.Proof.Genuine() {
		return Found{}, fmt.Errorf("artifact %s is refused: %s", id, best.Proof.Reason)
	}
	return best, nil
}

type smallObject struct {
	blob.Object
	text string
}

// readSmall reads the versions of a sidecar or signature. One that is too large reads as malformed.
func (s Scanner) readSmall(ctx context.Context, versions []blob.Object) ([]smallObject, error) {
	var read []smallObject
	for _, o := range versions {
		data, err := blob.ReadSmall(ctx, s.Bucket, o.Ref, archive.MaxSidecarSize)
		switch {
		case errors.Is(err, blob.ErrTooLarge):
			read = append(read, smallObject{o, strings.Repeat(" ", archive.MaxSidecarSize+1)})
		case err == nil:
			read = append(read, smallObject{o, string(data)})
		case !errors.Is(err, blob.ErrNotFound):
			return nil, err
		}
	}
	return read, nil
}

// assemble picks the best-proven pair among the versions of a sidecar and its signature.
func (s Scanner) assemble(ctx context.Context, stem archive.Stem, versions map[string][]blob.Object) (Found, error) {
	sidecars, err := s.readSmall(ctx, versions[stem.Sidecar()])
	if err != nil {
		return Found{}, err
	}
	signatures, err := s.readSmall(ctx, versions[stem.Signature()])
	if err != nil {
		return Found{}, err
	}
	if len(signatures) == 0 {
		signatures = []smallObject{{}}
	}
	f := Found{Stem: stem}
	f.ID, f.Proof.Reason = stem.ID(), "its sidecar vanished during the listing"
	template := catalog.Copy{Destination: s.Destination.Name, Location: s.Destination.Location()}
	for _, sidecar := range sidecars {
		for _, signature := range signatures {
			if f.Proof.Genuine() {
				break
			}
			if facts, proof := catalog.ProveBySignature(stem, sidecar.text, signature.text, s.Trusted); f.Sidecar == "" || proof.Standing > f.Proof.Standing {
				f.Sidecar, f.Signature, f.Facts, f.Proof, f.Hidden = sidecar.text, signature.text, facts, proof, sidecar.Hidden || signature.Hidden
				template.Versions = catalog.Versions{Sidecar: sidecar.Version, Signature: signature.Version}
			}
		}
	}
	f.Suspect = f.Facts.Suspect
	template.Direct = f.Facts.Direct()
	objects := versions[stem.Object()]
	f.Copies = candidates(template, f.Facts.Contents, objects)
	if f.Has(catalog.Good) && !slices.ContainsFunc(objects, func(o blob.Object) bool { return !o.Hidden && o.Size == f.Facts.Size }) {
		f.Hidden = true
	}
	if !template.Direct || !f.Proof.Genuine() || !f.Has(catalog.Good) {
		return f, nil
	}
	err = (&Replica{Copy: template, Bucket: s.Bucket, Stem: stem}).checkTree(ctx, f.Facts.Tree)
	if status, isVerdict := Verdict(err); isVerdict {
		template.Status, template.Reason = status, err.Error()
		f.Copies, err = []catalog.Copy{template}, nil
	}
	return f, err
}

// candidates puts the oldest version first: an overwrite comes after the original.
func candidates(template catalog.Copy, contents archive.Contents, versions []blob.Object) []catalog.Copy {
	var copies []catalog.Copy
	failed := template
	failed.Status, failed.Reason = catalog.Missing, "its object is gone"
	for _, o := range slices.Backward(versions) {
		if err := contents.CheckSize(o.Size); err != nil {
			failed.Status, failed.Reason, failed.Versions.Object = catalog.Damaged, err.Error(), o.Version
			continue
		}
		template.Status, template.Versions.Object = catalog.Good, o.Version
		copies = append(copies, template)
	}
	if len(copies) == 0 {
		return []catalog.Copy{failed}
	}
	return copies
}

// Replicas returns a way to read each of the artifact's candidate objects.
func (f Found) Replicas(bucket blob.Bucket) []*Replica {
	replicas := make([]*Replica, len(f.Copies))
	for i, c := range f.Copies {
		replicas[i] = &Replica{Copy: c, Bucket: bucket, Stem: f.Stem}
	}
	return replicas
}
