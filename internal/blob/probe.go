package blob

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// probeLock is long enough for a server whose clock is ahead.
const probeLock = 5 * time.Minute

// Probe writes, reads, compares and deletes random objects below top, in the ways that a backup does.
// The note says what it had to leave behind. It first removes what an interrupted probe of the same name
// has left, so two of one name may not run at once.
func Probe(ctx context.Context, b Bucket, d spec.Destination, top, name string) (note string, err error) {
	data := make([]byte, 64<<10)
	rand.Read(data)
	lockUntil := time.Now().Add(probeLock)
	for n, write := range []func(key string) (string, error){
		func(key string) (string, error) {
			return b.Upload(ctx, Upload{Key: key, Body: bytes.NewReader(data), Estimate: func() int64 { return int64(len(data)) }, LockUntil: lockUntil})
		},
		func(key string) (string, error) { return b.Put(ctx, key, data, lockUntil) },
	} {
		ref := Ref{Key: path.Join(top, fmt.Sprintf(".probe-%s.%d", name, n+1))}
		removeLeftover(ctx, b, ref)
		if ref.Version, err = write(ref.Key); err != nil {
			return "", err
		}
		stored, err := compare(ctx, b, ref, data, d.Readable())
		switch deleteErr := b.Delete(ctx, ref); {
		case deleteErr == nil:
		case !stored.LockedUntil.IsZero() || d.LockDuration() > 0:
			// A delete marker lets the bucket's lifecycle rule take it when the lock ends.
			_ = b.Delete(ctx, Ref{Key: ref.Key})
			note = "the probe's objects stay until their Object Lock ends"
		case errors.Is(deleteErr, ErrDenied):
			note = "these credentials may not delete: the probe's objects stay, and nothing can be pruned"
		case err == nil:
			err = deleteErr
		}
		if err != nil {
			return "", err
		}
	}
	return note, nil
}

// removeLeftover reports nothing: the probe itself finds out what the bucket allows.
func removeLeftover(ctx context.Context, b Bucket, ref Ref) {
	_ = b.Abort(ctx, ref.Key)
	if left, err := b.Stat(ctx, ref); err == nil {
		_ = b.Delete(ctx, left.Ref)
	}
}

func compare(ctx context.Context, b Bucket, ref Ref, want []byte, readable bool) (Object, error) {
	stored, err := b.Stat(ctx, ref)
	if err != nil {
		return stored, err
	}
	if stored.Size != int64(len(want)) {
		return stored, fmt.Errorf("%d bytes were written and %d stored: the server alters objects", len(want), stored.Size)
	}
	if !readable {
		return stored, nil
	}
	got, err := ReadSmall(ctx, b, ref, stored.Size)
	if errors.Is(err, ErrDenied) {
		return stored, fmt.Errorf("%w; set read_back = false for credentials that cannot read", err)
	}
	if err == nil && !bytes.Equal(got, want) {
		err = errors.New("the bytes that were read differ from those written")
	}
	return stored, err
}
