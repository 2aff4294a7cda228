package testenv

import (
	"io"
	"math"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Relay passes TCP connections on to a test's server, and can lose its replies.
type Relay struct {
	// Address is the host and port to use in place of the server's.
	Address string

	listener  net.Listener
	muteAfter atomic.Int64

	mu     sync.Mutex
	random *rand.Rand
	share  float64
	lost   int
}

// NewRelay starts a relay that lasts as long as the test, and loses nothing yet.
func NewRelay(t testing.TB, server string) *Relay {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	r := &Relay{Address: listener.Addr().String(), listener: listener, random: rand.New(rand.NewPCG(1, 2))}
	r.MuteAfter(math.MaxInt64)
	t.Cleanup(r.Refuse)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go r.pass(client, server)
		}
	}()
	return r
}

// Lose has a share of the replies end their connection, after the server has done what was asked.
func (r *Relay) Lose(share float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.share = share
}

// MuteAfter leaves a connection open and without further replies, once it has had so many bytes of them.
func (r *Relay) MuteAfter(bytes int64) { r.muteAfter.Store(bytes) }

// Refuse turns new connections away.
func (r *Relay) Refuse() { _ = r.listener.Close() }

// Lost counts the replies that were lost.
func (r *Relay) Lost() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lost
}

func (r *Relay) loses() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	lose := r.random.Float64() < r.share
	if lose {
		r.lost++
	}
	return lose
}

func (r *Relay) pass(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for reply, passed := make([]byte, 64<<10), int64(0); ; {
		n, err := server.Read(reply)
		if err != nil || r.loses() {
			return
		}
		if passed += int64(n); passed > r.muteAfter.Load() {
			continue
		}
		if _, err := client.Write(reply[:n]); err != nil {
			return
		}
	}
}
