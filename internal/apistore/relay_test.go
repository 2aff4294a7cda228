package apistore

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// downloadFrom asks for four bytes, of a daemon on a pipe that sends so many of them, each after a long while.
func downloadFrom(ctx context.Context, t *testing.T, sent int) io.ReadCloser {
	s, err := Open("http://127.0.0.1:1", secret)
	testenv.Must(t, err)
	near, far := net.Pipe()
	t.Cleanup(func() { _ = far.Close() })
	s.(*client).transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return near, nil }
	go func() {
		_, _ = http.ReadRequest(bufio.NewReader(far))
		fmt.Fprintf(far, "HTTP/1.1 200 OK\r\n%s: 1\r\nContent-Length: 4\r\n\r\n", Header)
		for range sent {
			time.Sleep(patience - time.Second)
			fmt.Fprint(far, "x")
		}
	}()
	return Relay(store.Workspace{Store: s}, "id")(ctx, 0, 4)
}

func TestADownloadAndItsReaderMayBeSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := downloadFrom(t.Context(), t, 4)
		defer body.Close()
		time.Sleep(3 * patience)
		if got, err := io.ReadAll(body); err != nil || string(got) != "xxxx" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

func TestADownloadThatStallsOrIsGivenUpIsNotCalledDamaged(t *testing.T) {
	for wait, want := range map[time.Duration]string{time.Hour: "has stalled for 2m0s", patience: "deadline exceeded"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), wait)
			defer cancel()
			body := downloadFrom(ctx, t, 1)
			defer body.Close()
			if _, err := io.ReadAll(body); err == nil || !strings.HasSuffix(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		})
	}
}
