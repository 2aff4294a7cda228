// Package egress keeps a workspace that is not trusted with the host's network
// from reaching anything but public HTTPS.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"
)

const httpsPort = "443"

// globalIPv6 is all of IPv6 that is handed out. The forms that embed an IPv4 address lie outside it, or in special.
var globalIPv6 = netip.MustParsePrefix("2000::/3")

// special are the ranges that are not public, beyond those that netip knows.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // shared address space, with some clouds' own services
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's platform services
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"), // with Teredo
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"), // 6to4
	netip.MustParsePrefix("3fff::/20"),
}

// Guard admits public addresses alone. A nil Guard admits everything.
type Guard struct {
	Blocked []netip.Prefix
	Resolve func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
}

// New returns a guard that also refuses the blocked ranges.
func New(blocked []netip.Prefix) *Guard {
	return &Guard{blocked, net.DefaultResolver.LookupNetIP, (&net.Dialer{Timeout: 30 * time.Second}).DialContext}
}

// Refusal is a connection that was not made, and never will be. It names no
// host or address: a webhook's is secret, and what a name resolves to is the host's own affair.
type Refusal string

func (r Refusal) Error() string {
	return fmt.Sprintf("this workspace may reach only public HTTPS on port %s, and %s", httpsPort, string(r))
}

// RetryableError is how the AWS SDK asks whether to try again.
func (Refusal) RetryableError() bool { return false }

// Restrict holds a transport to the guard. It replaces the transport's dialer and proxy.
func (g *Guard) Restrict(t *http.Transport) {
	if g == nil {
		return
	}
	t.DialContext = g.dial
	// This is the one hook that sees each request's scheme. A proxy would dial in the guard's place.
	t.Proxy = func(r *http.Request) (*url.URL, error) {
		if r.URL.Scheme != "https" {
			return nil, Refusal("this is not HTTPS")
		}
		return nil, nil
	}
}

// dial connects to an address that it has checked, so that a second lookup cannot give another.
func (g *Guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil || port != httpsPort {
		return nil, Refusal("this is another port")
	}
	addresses, err := g.Resolve(ctx, "ip", host)
	if err != nil {
		return nil, err
	}
	if len(addresses) == 0 || slices.ContainsFunc(addresses, g.refuses) {
		return nil, Refusal("this host has an address that is private or blocked")
	}
	for _, a := range addresses {
		conn, dialErr := g.Dial(ctx, network, net.JoinHostPort(a.Unmap().String(), port))
		if dialErr == nil {
			return conn, nil
		}
		err = errors.Join(err, dialErr)
	}
	return nil, err
}

func (g *Guard) refuses(a netip.Addr) bool {
	a = a.Unmap()
	holds := func(p netip.Prefix) bool { return p.Contains(a) }
	return !a.IsGlobalUnicast() || a.IsPrivate() || a.Is6() && !holds(globalIPv6) ||
		slices.ContainsFunc(special, holds) || slices.ContainsFunc(g.Blocked, holds)
}
