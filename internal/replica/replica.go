// Package replica writes, checks and removes one copy of an artifact: its
// three objects in one bucket, always in the order that keeps "an object
// without its sidecar is not a backup" true.
package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Replica is a copy and the bucket that holds it. Its methods keep Copy up to date.
type Replica struct {
	catalog.Copy
	Bucket blob.Bucket
	Stem   archive.Stem
	// Relay, if set, reads the object through a daemon, which has checked its size. There is then no Bucket.
	Relay func(ctx context.Context, offset, length int64) io.ReadCloser
	// writeOnly is set if what is uploaded may not be read back.
	writeOnly bool
	// readBack has hashed what was read back during the upload. New sets it, so that copies of a Replica share it.
	readBack *digest.Writer
}

// New returns the copy that is still to be written to a destination.
func New(bucket blob.Bucket, d spec.Destination, stem archive.Stem) *Replica {
	r := &Replica{Destination: d.Name, Location: d.Location(), Status: catalog.Pending, Bucket: bucket, Stem: stem, writeOnly: !d.Readable(), readBack: digest.NewWriter()}
	r.Relock(d)
	return r
}

// Relock gives what is written next the destination's Object Lock, unless the
// copy's own still lasts. S3 refuses a lock that ends in the past.
func (r *Replica) Relock(d spec.Destination) {
	if r.LockedUntil.After(time.Now()) {
		return
	}
	r.LockedUntil = time.Time{}
	if lock := d.LockDuration(); lock > 0 {
		r.LockedUntil = time.Now().Add(lock).UTC().Truncate(time.Second).Add(time.Second)
	}
}

func (r *Replica) object() blob.Ref {
	return blob.Ref{Key: r.Stem.Object(), Version: r.Versions.Object}
}

// Verdict returns the status that an error from reading a copy proves, if it proves one.
func Verdict(err error) (catalog.Status, bool) {
	switch {
	case errors.Is(err, blob.ErrNotFound):
		return catalog.Missing, true
	case errors.Is(err, archive.ErrDamaged), errors.Is(err, blob.ErrShort):
		return catalog.Damaged, true
	}
	return "", false
}

// Upload writes the object of a copy from New, once.
func (r *Replica) Upload(ctx context.Context, body io.Reader, estimate func() int64) (err error) {
	u := blob.Upload{Key: r.Stem.Object(), Body: body, Estimate: estimate, LockUntil: r.LockedUntil}
	if !r.writeOnly {
		u.ReadBack = r.readBack
	}
	r.Versions.Object, err = r.Bucket.Upload(ctx, u)
	return err
}

// CheckUpload is Check for what Upload wrote. It reads only what was not read back during the upload, and copies that to progress.
func (r *Replica) CheckUpload(ctx context.Context, contents archive.Contents, progress io.Writer) error {
	if r.writeOnly {
		return r.CheckSize(ctx, contents)
	}
	return r.readRest(ctx, contents, r.readBack, progress)
}

// CheckSize checks that the object and those of any tree are there, and as long as they should be.
func (r *Replica) CheckSize(ctx context.Context, contents archive.Contents) error {
	if r.Relay != nil {
		return nil
	}
	stored, err := r.Bucket.Stat(ctx, r.object())
	if err != nil {
		return err
	}
	if err := contents.CheckSize(stored.Size); err != nil || !contents.Direct() {
		return err
	}
	return r.checkTree(ctx, contents.Tree)
}

// Range opens a part of the object.
func (r *Replica) Range(ctx context.Context, offset, length int64) io.ReadCloser {
	if r.Relay != nil {
		return r.Relay(ctx, offset, length)
	}
	return blob.Download(ctx, r.Bucket, r.object(), offset, length)
}

// Read streams the whole object to dst, and fails unless it has the signed size and hash.
func (r *Replica) Read(ctx context.Context, contents archive.Contents, dst io.Writer) error {
	return r.readRest(ctx, contents, digest.NewWriter(), dst)
}

func (r *Replica) readRest(ctx context.Context, contents archive.Contents, hashed *digest.Writer, dst io.Writer) error {
	if err := r.CheckSize(ctx, contents); err != nil {
		return err
	}
	body := r.Range(ctx, hashed.Size(), contents.Size-hashed.Size())
	defer body.Close()
	if err := hashed.Copy(dst, body); err != nil {
		return err
	}
	if err := contents.CheckHash(hashed.Sum()); err != nil {
		return err
	}
	r.ReadBackAt = time.Now().UTC()
	return nil
}

// Check hashes the object again, or only looks at its size if it cannot be read.
func (r *Replica) Check(ctx context.Context, contents archive.Contents, readable bool) error {
	if !readable {
		return r.CheckSize(ctx, contents)
	}
	return r.Read(ctx, contents, io.Discard)
}

// Publish writes the signature and then the sidecar, which makes the copy a backup.
func (r *Replica) Publish(ctx context.Context, e catalog.Entry) (err error) {
	if r.Versions.Signature, err = r.Bucket.Put(ctx, r.Stem.Signature(), []byte(e.Signature), r.LockedUntil); err != nil {
		return err
	}
	if r.Versions.Sidecar, err = r.Bucket.Put(ctx, r.Stem.Sidecar(), []byte(e.Sidecar), r.LockedUntil); err != nil {
		return err
	}
	return r.Confirm(ctx, e, false)
}

// Confirm checks that the signature and sidecar are the entry's, by their
// bytes if they can be read, and then calls the copy good.
func (r *Replica) Confirm(ctx context.Context, e catalog.Entry, readable bool) error {
	for _, want := range []struct {
		key, text string
		version   *string
	}{{r.Stem.Signature(), e.Signature, &r.Versions.Signature}, {r.Stem.Sidecar(), e.Sidecar, &r.Versions.Sidecar}} {
		stored, err := r.Bucket.Stat(ctx, blob.Ref{Key: want.key, Version: *want.version})
		same := stored.Size == int64(len(want.text))
		if err == nil && same && readable {
			var got []byte
			got, err = blob.ReadSmall(ctx, r.Bucket, stored.Ref, archive.MaxSidecarSize)
			same = string(got) == want.text
		}
		if err != nil {
			return err
		}
		if !same {
			return fmt.Errorf("%w: %s is not what was written", archive.ErrDamaged, want.key)
		}
		if *want.version = stored.Version; stored.LockedUntil.After(r.LockedUntil) { // the bucket's own default
			r.LockedUntil = stored.LockedUntil
		}
	}
	r.Status, r.Reason = catalog.Good, ""
	return nil
}

// Hidden reports whether one of the copy's versions lies behind a delete
// marker or an overwrite, where a lifecycle rule would expire it.
func (r *Replica) Hidden(ctx context.Context) (bool, error) {
	for _, ref := range r.refs() {
		if ref.Version == "" {
			continue
		}
		current, err := r.Bucket.Stat(ctx, blob.Ref{Key: ref.Key})
		if err != nil && !errors.Is(err, blob.ErrNotFound) {
			return false, err
		}
		if current.Version != ref.Version {
			return true, nil
		}
	}
	return false, nil
}

// refs are in the order of deletion.
func (r *Replica) refs() []blob.Ref {
	return []blob.Ref{{Key: r.Stem.Sidecar(), Version: r.Versions.Sidecar}, {Key: r.Stem.Signature(), Version: r.Versions.Signature}, r.object()}
}

// Remove deletes the copy, sidecar first, and any unfinished upload of it.
func (r *Replica) Remove(ctx context.Context) error {
	for _, ref := range r.refs() {
		if err := r.removeVersions(ctx, ref); err != nil {
			return err
		}
	}
	if r.Direct {
		if err := r.removeTree(ctx); err != nil {
			return err
		}
	}
	return r.Abort(ctx)
}

// maxVersions bounds the work that a bucket's other writers can cause.
const maxVersions = 100

// removeVersions deletes by version, or a versioned bucket would only hide the
// object. Each deletion may uncover a version that a repair had written over.
func (r *Replica) removeVersions(ctx context.Context, ref blob.Ref) error {
	for range maxVersions {
		stored, err := r.Bucket.Stat(ctx, ref)
		if err == nil {
			err = r.Bucket.Delete(ctx, stored.Ref)
		}
		if err != nil && !errors.Is(err, blob.ErrNotFound) {
			return err
		}
		if ref.Version == "" && stored.Version == "" {
			return nil
		}
		ref.Version = ""
	}
	return fmt.Errorf("%s has more than %d versions", ref.Key, maxVersions)
}

// Discard deletes the version that Upload made, so that failed tries do not pile up in a versioned bucket.
func (r *Replica) Discard(ctx context.Context) error {
	if r.Versions.Object == "" {
		return nil
	}
	return r.Bucket.Delete(ctx, r.object())
}

// Abort removes what an interrupted write left unfinished. Where the
// credentials may not, that is left to the bucket's lifecycle rule.
func (r *Replica) Abort(ctx context.Context) error {
	for _, key := range []string{r.Stem.Object(), r.Stem.Signature(), r.Stem.Sidecar()} {
		if err := r.Bucket.Abort(ctx, key); err != nil && !errors.Is(err, blob.ErrDenied) && !errors.Is(err, blob.ErrNotFound) {
			return err
		}
	}
	return nil
}
