package blob

import (
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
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
