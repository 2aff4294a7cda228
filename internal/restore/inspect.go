package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/replica"
)

// Copies opens an artifact's copies, the good ones first. The error names
// those that cannot be opened from this host, and the rest are still returned.
func Copies(ctx context.Context, c *catalog.Catalog, a catalog.Artifact, open blob.Opener) (copies []*replica.Replica, err error) {
	for _, status := range []catalog.Status{catalog.Good, catalog.Damaged, catalog.Missing} {
		for _, stored := range a.Copies {
			d, _ := c.Destination(stored)
			if stored.Status != status {
				continue
			}
			if bucket, openErr := open(ctx, d); openErr != nil {
				err = errors.Join(err, fmt.Errorf("destination %q: %w", d.Name, openErr))
			} else {
				copies = append(copies, &replica.Replica{Copy: stored, Bucket: bucket, Stem: a.Facts.Stem()})
			}
		}
	}
	return copies, err
}

func (s Stored) withRemote(ctx context.Context, use func(*archive.Remote) error) error {
	return s.firstGood(ctx, func(r *replica.Replica) error {
		if err := r.CheckSize(ctx, s.Sidecar.Contents); err != nil {
			return err
		}
		ranges := func(offset, length int64) io.ReadCloser { return r.Range(ctx, offset, length) }
		remote, err := archive.OpenRemote(ranges, s.Sidecar.Contents, s.Identities, string(s.Env.Scratch))
		if err != nil {
			return err
		}
		defer remote.Close()
		return use(remote)
	})
}

// List calls each for every member, from the signed index alone.
func (s Stored) List(ctx context.Context, each func(archive.Member) error) error {
	if err := s.checkIdentity(); err != nil {
		return err
	}
	return s.withRemote(ctx, func(remote *archive.Remote) error {
		if err := remote.List(each); err != nil {
			return final{err}
		}
		return nil
	})
}

// Verify hashes one copy. With identities it then also decrypts it and checks every member.
func (s Stored) Verify(ctx context.Context, r *replica.Replica) error {
	if len(s.Identities) == 0 {
		return r.Read(ctx, s.Sidecar.Contents, s.meter(ctx, "reading"))
	}
	if err := s.checkIdentity(); err != nil {
		return err
	}
	s.Copies = []*replica.Replica{r}
	staged, _, err := s.stage(ctx)
	if err != nil {
		return err
	}
	defer staged.Close()
	return errors.Join(archive.VerifyMembers(s.reader(ctx, staged, "checking"), s.Sidecar.Contents, s.Identities), os.Remove(staged.Name()))
}
