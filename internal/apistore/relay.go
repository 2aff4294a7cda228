package apistore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Relay returns a way to read parts of a backup's object through the daemon, or
// nil for a store that is reached directly. The caller checks the bytes, as from any bucket.
func Relay(w store.Workspace, id string) func(ctx context.Context, offset, length int64) io.ReadCloser {
	c, ok := w.Store.(*client)
	if !ok {
		return nil
	}
	return func(ctx context.Context, offset, length int64) io.ReadCloser {
		ctx, cancel := context.WithCancel(ctx)
		reader, writer := io.Pipe()
		go func() { writer.CloseWithError(c.download(ctx, id, offset, length, writer)) }()
		return part{reader, cancel}
	}
}

type part struct {
	*io.PipeReader
	cancel func()
}

func (p part) Close() error {
	p.cancel()
	return p.PipeReader.Close()
}

func (c *client) download(ctx context.Context, id string, offset, length int64, dst io.Writer) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("the download from %s has stalled for %s", c, patience)) })
	defer silence.Stop()
	query := url.Values{"offset": {strconv.FormatInt(offset, 10)}, "length": {strconv.FormatInt(length, 10)}}
	response, err := c.send(ctx, http.MethodGet, "/v1/backups/"+id+"/download", query, nil)
	if err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	defer response.Body.Close()
	if _, err := io.Copy(unhurried{dst, silence}, response.Body); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("the daemon broke off the download, as it does when a copy is damaged; its log says why (%s)", err.Error()))
	}
	return nil
}

// unhurried keeps a slow reader's time from counting as the daemon's silence.
type unhurried struct {
	dst     io.Writer
	silence *time.Timer
}

func (u unhurried) Write(p []byte) (int, error) {
	u.silence.Stop()
	defer u.silence.Reset(patience)
	return u.dst.Write(p)
}
