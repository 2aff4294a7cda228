// Package access is what the holder of a token can do. Each operation checks
// the role, stays in the token's workspace, acts as the token, and is recorded
// in the trail. The API and the dashboard go through it.
package access

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/runner"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

// Gate is a daemon as its listener sees it.
type Gate struct {
	Store store.Store
	// Processes has one for each workspace that this daemon serves. A token of any other can still read and ask.
	Processes runner.Processes
	Log       hclog.Logger

	mu        sync.Mutex
	downloads map[string]int
}

// NewGate returns the gate of a daemon's processes, of which there is at least one.
func NewGate(processes runner.Processes, log hclog.Logger) *Gate {
	return &Gate{Store: processes[0].Workspace.Store, Processes: processes, Log: log, downloads: map[string]int{}}
}

// Session is one request's token, as it was when the request came.
type Session struct {
	Token token.Token
	// Workspace is for reading, which every role may. It guards nothing, so write only through the methods.
	Workspace store.Workspace
	gate      *Gate
}

// Open returns the session of a secret, or token.Unauthenticated.
func (g *Gate) Open(ctx context.Context, secret string) (*Session, error) {
	s := discreet{g.Store, g.Log}
	t, err := token.Authenticate(ctx, s, secret)
	if err != nil {
		return nil, err
	}
	return &Session{t, store.Workspace{Store: s, Name: t.Workspace, Installation: g.Processes[0].Workspace.Installation}, g}, nil
}

// OpenBearer is Open for the value of an Authorization header.
func (g *Gate) OpenBearer(ctx context.Context, header string) (*Session, error) {
	scheme, secret, _ := strings.Cut(header, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return nil, token.Unauthenticated("send a token in the header Authorization: Bearer TOKEN; an admin makes one with: agecask token create")
	}
	return g.Open(ctx, strings.TrimSpace(secret))
}

// record adds to the trail an event that has happened whether or not that works.
func (s *Session) record(ctx context.Context, event audit.Event) {
	if err := s.recordFirst(context.WithoutCancel(ctx), event); err != nil {
		s.gate.Log.Error("an event is missing from the audit trail", "workspace", s.Workspace.Name, "type", event.Type, "actor", s.Token.Actor(), "error", err)
	}
}

func (s *Session) recordFirst(ctx context.Context, event audit.Event) error {
	event.Actor = s.Token.Actor()
	signer := s.gate.Processes[0] // all are one runner's
	return audit.NewTrail(s.Workspace, signer.Name(), signer.Key).Append(ctx, event)
}

// ErrUnavailable is any failure of the store. Every other error of a session is a refusal.
var ErrUnavailable = errors.New("the daemon cannot use its store now; its log says why")

// discreet keeps the store's errors, which tell of the host, in the log.
type discreet struct {
	store.Store
	log hclog.Logger
}

func (d discreet) hide(ctx context.Context, err error) error {
	if err == nil || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrConflict) {
		return err
	}
	if ctx.Err() == nil {
		d.log.Error("the store failed a request", "error", err)
	}
	return ErrUnavailable
}

func (d discreet) Get(ctx context.Context, key store.Key) ([]byte, store.Version, error) {
	data, version, err := d.Store.Get(ctx, key)
	return data, version, d.hide(ctx, err)
}

func (d discreet) GetAll(ctx context.Context, parent store.Key) ([]store.Record, error) {
	records, err := store.GetAll(ctx, d.Store, parent)
	return records, d.hide(ctx, err)
}

func (d discreet) Put(ctx context.Context, key store.Key, data []byte, expected store.Version) error {
	return d.hide(ctx, d.Store.Put(ctx, key, data, expected))
}

func (d discreet) Delete(ctx context.Context, key store.Key, expected store.Version) error {
	return d.hide(ctx, d.Store.Delete(ctx, key, expected))
}

func (d discreet) List(ctx context.Context, parent store.Key) ([]string, error) {
	names, err := d.Store.List(ctx, parent)
	return names, d.hide(ctx, err)
}
