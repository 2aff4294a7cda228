package s3store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// probe finds out, before a process first writes, whether the server keeps to the
// conditions of a PUT. It works beside that write, where the credentials must allow it.
func (b *bucket) probe(ctx context.Context, beside store.Key) error {
	b.probing.Lock()
	defer b.probing.Unlock()
	for attempt := 1; b.quote.Load() == nil; attempt++ {
		name := path.Join(path.Dir(string(beside)), ".probe-"+rand.Text())
		err := store.Within(ctx, patience, func(ctx context.Context) error { return b.probeAt(ctx, name) })
		passing := errors.Is(err, blob.ErrUnanswered) || errors.Is(err, blob.ErrBusy)
		if err != nil && (!passing || attempt == writeAttempts || pause(ctx, firstPause<<attempt) != nil) {
			return err
		}
	}
	return nil
}

func (b *bucket) probeAt(ctx context.Context, name string) error {
	unfit := func(why string) error {
		return fmt.Errorf("%s cannot be a store, which needs conditional writes: the server %s. It can still be a destination; keep the store in PostgreSQL, a directory or another bucket", b, why)
	}
	write := func(c blob.Condition) (string, error) { return b.objects.Write(ctx, name, []byte(rand.Text()), c) }

	defer func() { _ = b.objects.Remove(ctx, name, blob.Condition{}) }() // a leftover is hidden from List
	tag, err := write(blob.Condition{IfNoneMatch: "*"})
	if errors.Is(err, blob.ErrUnsupported) || errors.Is(err, blob.ErrCondition) {
		return unfit("refuses If-None-Match")
	}
	if err != nil {
		return err
	}
	if _, err = write(blob.Condition{IfNoneMatch: "*"}); err == nil {
		return unfit("ignores If-None-Match")
	}
	// Ceph may take a tag only without its quotes.
	for _, quote := range []string{`"`, ""} {
		if !errors.Is(err, blob.ErrCondition) {
			break
		}
		match := blob.Condition{IfMatch: quote + tag + quote}
		if _, err = write(match); err != nil {
			continue
		}
		if _, err = write(match); err == nil {
			return unfit("ignores If-Match")
		}
		if errors.Is(err, blob.ErrCondition) {
			b.quote.Store(&quote)
			return nil
		}
	}
	if errors.Is(err, blob.ErrUnsupported) || errors.Is(err, blob.ErrCondition) {
		return unfit("refuses If-Match")
	}
	return err
}
