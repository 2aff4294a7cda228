// Package blob keeps objects in a directory or an S3 bucket. Nothing read
// from either is trusted: others may write there.
package blob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/egress"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The outcomes that callers act on.
var (
	ErrNotFound = errors.New("no such object")
	ErrDenied   = errors.New("access denied")
)

// Ref names an object by its key below the destination's prefix and, where the
// bucket keeps versions, one version of it. Without one it means the current.
type Ref struct {
	Key     string
	Version string
}

// Object is what a bucket says about one version of an object.
type Object struct {
	Ref
	Size int64
	// LockedUntil is set by Stat when the bucket will not delete it before then.
	LockedUntil time.Time
	// Hidden is set by List for a version behind an overwrite or a delete marker.
	Hidden bool
}

// Upload is a stream of unknown length.
type Upload struct {
	Key  string
	Body io.Reader
	// Estimate guesses the length, on the high side. It may be slow, and is
	// called only when the answer matters.
	Estimate func() int64
	// LockUntil, unless zero, is when the object may first be deleted.
	LockUntil time.Time
	// ReadBack, if set, is given as much of the object's start as the bucket can read from
	// its storage while it writes the rest: perhaps nothing. After a failure it may still be in use.
	ReadBack io.Writer
}

// Bucket is a destination. A write is durable when it returns, and a failed
// one leaves nothing under its key.
type Bucket interface {
	// Upload stores a stream, and returns its version.
	Upload(ctx context.Context, u Upload) (string, error)
	// Put stores a small object, and returns its version.
	Put(ctx context.Context, key string, data []byte, lockUntil time.Time) (string, error)
	// Get reads up to length bytes from offset.
	Get(ctx context.Context, ref Ref, offset, length int64) (io.ReadCloser, error)
	Stat(ctx context.Context, ref Ref) (Object, error)
	// List returns all versions of all keys that start with prefix, or an error: never a part.
	List(ctx context.Context, prefix string) ([]Object, error)
	// Delete succeeds if the object is gone, also when it never was there.
	Delete(ctx context.Context, ref Ref) error
	// Abort removes the unfinished uploads of a key. In S3, one that ends in a slash stands for all below it.
	Abort(ctx context.Context, key string) error
}

// Mountable is a Bucket that looks empty, and not broken, when its volume is
// missing. It never makes the first element of a key on its own, and fails
// while that is absent.
type Mountable interface {
	// Establish makes the first element of future keys.
	Establish(top string) error
}

// Opener is Open, as someone who adds rules of their own does it.
type Opener func(context.Context, spec.Destination) (Bucket, error)

// Open returns a validated destination's bucket, and sends no request.
func Open(ctx context.Context, d spec.Destination) (Bucket, error) { return OpenGuarded(ctx, d, nil) }

// OpenGuarded is Open for a bucket that may be reached only as the guard allows.
func OpenGuarded(ctx context.Context, d spec.Destination, guard *egress.Guard) (Bucket, error) {
	if d.Directory != nil {
		return attended{directory{d.Location().URL}}, nil
	}
	return openS3(ctx, *d.S3, guard)
}

type readCloser struct {
	io.Reader
	io.Closer
}

// ErrTooLarge is returned by ReadSmall for an object over its limit.
var ErrTooLarge = errors.New("the object is over the size limit")

// ReadSmall reads a whole object of up to limit bytes.
func ReadSmall(ctx context.Context, b Bucket, ref Ref, limit int64) ([]byte, error) {
	body, err := b.Get(ctx, ref, 0, limit+1)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s: %w of %d bytes", ref.Key, ErrTooLarge, limit)
	}
	return data, err
}
