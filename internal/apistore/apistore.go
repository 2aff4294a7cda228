// Package apistore is a daemon's API as the store of a client that has only a token.
package apistore

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// TokenVariable names the environment variable that holds the token.
const TokenVariable = "AGECASK_TOKEN"

const (
	patience = 2 * time.Minute
	// idleTime is shorter than the daemon's, so that no write meets a connection as it is being closed.
	idleTime  = 30 * time.Second
	atOnce    = 16
	maxAnswer = 8 * store.MaxRecordSize
)

type client struct {
	base      *url.URL
	secret    string
	scope     store.Scope
	transport *http.Transport
}

// Open returns the store behind a daemon's address without touching it.
func Open(address, secret string) (store.Store, error) {
	base, err := url.Parse(strings.TrimRight(address, "/"))
	switch {
	case err != nil || base.Host == "" || base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, fmt.Errorf("a daemon's address is https://HOST[:PORT], and its token goes in %s", TokenVariable)
	case base.Scheme != "https" && !isLoopback(base.Hostname()):
		return nil, errors.New("a token would travel in clear to this store: use https://, as http:// is only for loopback")
	case strings.TrimSpace(secret) == "":
		return nil, fmt.Errorf("the store %s is a daemon's API, so it needs a token in %s; an admin makes one with: agecask token create", base, TokenVariable)
	}
	secret = strings.TrimSpace(secret)
	t, err := token.Claimed(secret)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", TokenVariable, err)
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.IdleConnTimeout, transport.MaxConnsPerHost, transport.MaxIdleConnsPerHost = idleTime, atOnce, atOnce
	return &client{base, secret, store.Scope{Workspace: t.Workspace, Actor: t.Actor()}, transport}, nil
}

func isLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name is no address
	return host == "localhost" || address.IsLoopback()
}

func (c *client) String() string { return c.base.String() }

func (c *client) Scope() store.Scope { return c.scope }

// send returns a success. It believes only the API itself: a proxy's 404 must not read as "nothing declared".
func (c *client) send(ctx context.Context, method, path string, query url.Values, body []byte) (*http.Response, error) {
	address := c.base.JoinPath(path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.secret)
	request.Header.Set("Content-Type", "application/json")
	response, err := c.transport.RoundTrip(request) // and so follows no redirect
	if err != nil {
		return nil, fmt.Errorf("the store %s cannot be reached: %w", c, err)
	}
	genuine := response.Header.Get(Header) != ""
	if genuine && (response.StatusCode == http.StatusOK || response.StatusCode == http.StatusNoContent) {
		return response, nil
	}
	defer response.Body.Close()
	var failure Failure
	if !genuine || json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&failure) != nil {
		return nil, fmt.Errorf("the store %s answers %q, and not as agecask's API does; is this the address of daemon --listen?", c, response.Status)
	}
	return nil, fmt.Errorf("the store %s says: %w", c, failure)
}

// call is send with an answer in JSON, or none if answer is nil.
func (c *client) call(ctx context.Context, method, path string, query url.Values, body []byte, answer any) error {
	return store.Within(ctx, patience, func(ctx context.Context) error { return c.exchange(ctx, method, path, query, body, answer) })
}

func (c *client) exchange(ctx context.Context, method, path string, query url.Values, body []byte, answer any) error {
	response, err := c.send(ctx, method, path, query, body)
	switch failure, _ := errors.AsType[Failure](err); {
	case failure.Code == NotFound && method == http.MethodGet && path == RecordPath:
		return store.ErrNotFound
	case failure.Code == Conflict:
		return store.ErrConflict
	case err != nil:
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if err == nil && answer != nil {
		err = json.Unmarshal(text, answer)
	}
	if err != nil {
		return fmt.Errorf("the answer of the store %s cannot be read: %w", c, err)
	}
	return nil
}

func (c *client) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	var record Record
	err := c.call(ctx, http.MethodGet, RecordPath, url.Values{"key": {string(key)}}, nil, &record)
	return record.Data, record.Version, err
}

func (c *client) GetAll(ctx context.Context, parent store.Key) (records []store.Record, err error) {
	for cursor := ""; ; {
		var page Page[Record]
		if err := c.call(ctx, http.MethodGet, RecordsPath, url.Values{"parent": {string(parent)}, "cursor": {cursor}}, nil, &page); err != nil {
			return nil, err
		}
		for _, record := range page.Items {
			records = append(records, store.Record(record))
		}
		if cursor = page.Next; cursor == "" {
			return records, nil
		}
	}
}

func (c *client) List(ctx context.Context, parent store.Key) (names []string, err error) {
	err = c.call(ctx, http.MethodGet, NamesPath, url.Values{"parent": {string(parent)}}, nil, &names)
	return names, err
}

// Put is never sent twice, so ErrConflict is never about a write that has landed.
func (c *client) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	return c.call(ctx, http.MethodPut, RecordPath, url.Values{"key": {string(key)}, "expected": {string(expected)}}, data, nil)
}

var errRunnersOnly = errors.New("only a runner removes records, and it needs the store itself, not a daemon's API")

func (*client) Delete(context.Context, store.Key, store.Version) error { return errRunnersOnly }

// Create has nothing to do: a daemon that answers has a store.
func (*client) Create(context.Context) error { return nil }
