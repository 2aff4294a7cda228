package egress

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

const public = "93.184.215.14"

// network stands in for the resolver and the dialer. Every dial ends at its own loopback server.
type network struct {
	client *http.Client
	answer string
	dialed []string
}

func newNetwork(t *testing.T) *network {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	t.Cleanup(server.Close)
	n := &network{client: server.Client()}
	guard := &Guard{
		Blocked: []netip.Prefix{netip.MustParsePrefix("93.184.216.0/24")},
		Resolve: func(context.Context, string, string) (addresses []netip.Addr, _ error) {
			for text := range strings.FieldsSeq(n.answer) {
				addresses = append(addresses, netip.MustParseAddr(text))
			}
			return addresses, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			n.dialed = append(n.dialed, address)
			return net.Dial("tcp", server.Listener.Addr().String())
		},
	}
	transport := n.client.Transport.(*http.Transport)
	transport.DisableKeepAlives = true
	transport.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("the proxy was asked") }
	guard.Restrict(transport)
	return n
}

func (n *network) get(address, answer string) error {
	n.answer = answer
	response, err := n.client.Get(address)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func refused(err error) bool {
	_, is := errors.AsType[Refusal](err)
	return is
}

func TestOnlyPublicAddressesAreDialed(t *testing.T) {
	n := newNetwork(t)
	for _, answer := range []string{
		"", "127.0.0.1", "0.0.0.0", "0.1.2.3", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.9", "224.0.0.1", "255.255.255.255",
		"::1", "::", "fe80::1", "fd12::1", "fec0::1", "::ffff:10.0.0.1", "::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::1", "2001::1", "2606:2800::1%eth0",
		"93.184.216.5", "::ffff:93.184.216.5", public + " 10.0.0.1",
	} {
		if err := n.get("https://example.com", answer); !refused(err) || n.dialed != nil {
			t.Fatalf("%q: %v, and dialed %v", answer, err, n.dialed)
		}
	}
	if err := errors.Join(n.get("https://example.com", public), n.get("https://example.com:443", "2606:2800::1")); err != nil {
		t.Fatal(err)
	}
	if want := []string{public + ":443", "[2606:2800::1]:443"}; !slices.Equal(n.dialed, want) {
		t.Errorf("dialed %v, want the checked addresses %v", n.dialed, want)
	}
}

func TestOnlyHTTPSOnItsOwnPortIsSent(t *testing.T) {
	n := newNetwork(t)
	for _, address := range []string{"http://example.com", "http://example.com:443", "https://example.com:8443"} {
		if err := n.get(address, public); !refused(err) || n.dialed != nil {
			t.Errorf("%s: %v, and dialed %v", address, err, n.dialed)
		}
	}
}

func TestANameThatTurnsPrivateIsRefusedAtTheNextDial(t *testing.T) {
	n := newNetwork(t)
	if err := n.get("https://example.com", public); err != nil {
		t.Fatal(err)
	}
	if err := n.get("https://example.com", "10.0.0.1"); !refused(err) || len(n.dialed) != 1 {
		t.Errorf("%v, and dialed %v", err, n.dialed)
	}
}
