package replica

import (
	"bytes"
	"context"
	"errors"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
)

// Tree is the folder of a direct backup's data.
func (r *Replica) Tree() blob.Folder { return blob.Folder{Bucket: r.Bucket, Prefix: r.Stem.Tree()} }

// ListTree writes the listing of a tree that a server has delivered.
func (r *Replica) ListTree(ctx context.Context, sizes map[string]int64) (archive.Tree, error) {
	tree, listing := archive.DescribeTree(sizes)
	_, err := r.Bucket.Upload(ctx, blob.Upload{Key: r.Stem.Listing(), Body: bytes.NewReader(listing), Estimate: func() int64 { return tree.ListingSize }})
	return tree, err
}

func (r *Replica) checkTree(ctx context.Context, signed archive.Tree) error {
	sizes, err := r.Tree().Sizes(ctx)
	if err != nil {
		return err
	}
	return signed.Check(sizes, func() ([]byte, error) {
		listing, err := blob.ReadSmall(ctx, r.Bucket, blob.Ref{Key: r.Stem.Listing()}, signed.ListingSize)
		if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrTooLarge) {
			return nil, nil // which is not the signed one
		}
		return listing, err
	})
}

func (r *Replica) removeTree(ctx context.Context) error {
	err := r.removeVersions(ctx, blob.Ref{Key: r.Stem.Listing()})
	if err == nil {
		err = r.Bucket.Abort(ctx, r.Stem.Listing())
	}
	if err != nil && !errors.Is(err, blob.ErrDenied) {
		return err
	}
	return r.Tree().Empty(ctx)
}
