package blob

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestAConnectionMayBeSlowButNotSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		conn, one := impatientConn{client}, []byte{0}
		go func() {
			for range 3 {
				time.Sleep(silenceLimit - time.Second)
				_, _ = server.Write([]byte{1})
			}
		}()
		for range 3 {
			if _, err := conn.Read(one); err != nil {
				t.Fatalf("a slow server: %v", err)
			}
		}
		_, readErr := conn.Read(one)
		_, writeErr := conn.Write(one)
		if !errors.Is(readErr, os.ErrDeadlineExceeded) || !errors.Is(writeErr, os.ErrDeadlineExceeded) {
			t.Errorf("a silent server: %v, %v", readErr, writeErr)
		}
	})
}

func TestTheClientRetriesAStalledConnectionAndThenGivesUp(t *testing.T) {
	settings := spec.S3{
		Bucket: "backups", Endpoint: unreachable(t), AllowHTTP: new(true),
		AccessKeyID: &spec.Secret{Env: testenv.AccessKeyVariable}, SecretAccessKey: &spec.Secret{Env: testenv.SecretKeyVariable},
	}
	synctest.Test(t, func(t *testing.T) {
		// A fake clock needs pipes in place of sockets. Their server reads, and never answers.
		var dials atomic.Int32
		stalling, err := newGuardedClient(awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
			transport.DialContext = func(context.Context, string, string) (net.Conn, error) {
				dials.Add(1)
				client, server := net.Pipe()
				go func() { _, _ = io.Copy(io.Discard, server) }()
				return client, nil
			}
		}), settings, nil)
		must(t, err)
		b := openBucket(t, &settings).(*s3Bucket)
		b.client = s3.New(b.client.Options(), func(o *s3.Options) { o.HTTPClient = stalling })
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := b.Put(ctx, key, []byte("x"), noLock); !errors.Is(err, os.ErrDeadlineExceeded) || dials.Load() != requestAttempts {
			t.Errorf("after %d connections: %v", dials.Load(), err)
		}
	})
}
