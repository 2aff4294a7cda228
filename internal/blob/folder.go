package blob

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sync/errgroup"
)

const deletesInFlight = 16

// Folder is the keys below one prefix, which ends in a slash. It is what a database server writes.
type Folder struct {
	Bucket Bucket
	Prefix string
}

// Ref names the current version of an object in the folder.
func (f Folder) Ref(name string) Ref { return Ref{Key: f.Prefix + name} }

// Sizes returns the size of each current object, by its name in the folder.
func (f Folder) Sizes(ctx context.Context) (map[string]int64, error) {
	objects, err := f.Bucket.List(ctx, f.Prefix)
	sizes := make(map[string]int64, len(objects))
	for _, o := range objects {
		if !o.Hidden {
			sizes[strings.TrimPrefix(o.Key, f.Prefix)] = o.Size
		}
	}
	return sizes, err
}

// Empty deletes every version and unfinished upload, and succeeds only if a listing then shows nothing.
func (f Folder) Empty(ctx context.Context) error {
	if err := f.Bucket.Abort(ctx, f.Prefix); err != nil && !errors.Is(err, ErrDenied) {
		return err
	}
	objects, err := f.Bucket.List(ctx, f.Prefix)
	if err != nil || len(objects) == 0 {
		return err
	}
	group, deleting := errgroup.WithContext(ctx)
	group.SetLimit(deletesInFlight)
	for _, o := range objects {
		if deleting.Err() == nil {
			group.Go(func() error { return f.Bucket.Delete(deleting, o.Ref) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if objects, err = f.Bucket.List(ctx, f.Prefix); err == nil && len(objects) > 0 {
		err = fmt.Errorf("%d objects are still below %s after they were deleted", len(objects), f.Prefix)
	}
	return err
}

// abortBelow also looks through the whole bucket's uploads, as MinIO lists none by a prefix.
func (b *s3Bucket) abortBelow(ctx context.Context, prefix string) error {
	for _, listed := range []*string{b.fullKey(prefix), nil} {
		out, err := b.client.ListMultipartUploads(ctx, &s3.ListMultipartUploadsInput{Bucket: &b.settings.Bucket, Prefix: listed})
		if slices.Contains([]string{"NoSuchUpload", "AccessDenied"}, errorCode(err)) {
			continue
		}
		if err != nil {
			return b.explain(prefix, err)
		}
		for _, upload := range out.Uploads {
			if key, below := strings.CutPrefix(aws.ToString(upload.Key), *b.fullKey(prefix)); below {
				if err := b.abortUpload(ctx, prefix+key, upload.UploadId); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
