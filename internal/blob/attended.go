package blob

import (
	"bytes"
	"context"
	"io"
	"path/filepath"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/fsys"
)

// attended is a directory whose calls end also when its mount dies under them.
type attended struct{ dir directory }

func (a attended) attend[T any](ctx context.Context, key string, work func() (T, error)) (T, error) {
	top, _, _ := strings.Cut(key, "/")
	return fsys.Attend(ctx, []string{filepath.Join(a.dir.path, top)}, work)
}

func (a attended) do(ctx context.Context, key string, work func() error) error {
	_, err := a.attend(ctx, key, func() (struct{}, error) { return struct{}{}, work() })
	return err
}

func (a attended) Establish(top string) error {
	return a.do(context.Background(), top, func() error { return a.dir.establish(top) })
}

func (a attended) Upload(ctx context.Context, u Upload) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // an upload that was left behind must not complete when the mount returns
	return "", a.do(ctx, u.Key, func() error { return a.dir.write(ctx, u) })
}

func (a attended) Put(ctx context.Context, key string, data []byte, _ time.Time) (string, error) {
	return a.Upload(ctx, Upload{Key: key, Body: bytes.NewReader(data)})
}

func (a attended) Get(ctx context.Context, ref Ref, offset, length int64) (io.ReadCloser, error) {
	body, err := a.attend(ctx, ref.Key, func() (io.ReadCloser, error) { return a.dir.read(ref.Key, offset, length) })
	if err != nil {
		return nil, err
	}
	return &attendedBody{ctx: ctx, bucket: a, key: ref.Key, body: body}, nil
}

func (a attended) Stat(ctx context.Context, ref Ref) (Object, error) {
	return a.attend(ctx, ref.Key, func() (Object, error) { return a.dir.stat(ref.Key) })
}

func (a attended) List(ctx context.Context, prefix string) ([]Object, error) {
	return a.attend(ctx, prefix, func() ([]Object, error) { return a.dir.list(prefix) })
}

func (a attended) Delete(ctx context.Context, ref Ref) error {
	return a.do(ctx, ref.Key, func() error { return a.dir.remove(ref.Key) })
}

func (a attended) Abort(ctx context.Context, key string) error {
	return a.Delete(ctx, Ref{Key: key + partialSuffix})
}

// attendedBody may still fill the buffer of a Read that failed with fsys.ErrSilent or with its context.
type attendedBody struct {
	ctx    context.Context
	bucket attended
	key    string
	body   io.ReadCloser
}

func (b *attendedBody) Read(p []byte) (int, error) {
	return b.bucket.attend(b.ctx, b.key, func() (int, error) { return b.body.Read(p) })
}

// Close does not wait: the file was only read, and its mount may be dead.
func (b *attendedBody) Close() error {
	go func() { _ = b.body.Close() }()
	return nil
}
