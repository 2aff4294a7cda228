package queue

import (
	"context"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// Presence outlives a lease. It tells a runner whose daemon has stopped from
// one that makes single passes, and so seldom has a process.
type Presence struct {
	// Host is where a daemon that was meant to stay last started. It is empty after a single pass without one.
	Host    string `json:"host,omitzero"`
	Staying bool   `json:"staying"`
	// Visited is set after such a pass, so the zero Presence is that of a runner that has never come.
	Visited bool `json:"visited,omitzero"`
}

func presenceKey(w store.Workspace, runner string) store.Key {
	return w.Runner("presence").Child(runner)
}

// PresenceOf returns how a runner was last started.
func PresenceOf(ctx context.Context, w store.Workspace, runner string) (Presence, error) {
	presence, _, err := store.LoadOrZero[Presence](ctx, w, presenceKey(w, runner))
	return presence, err
}

// Stay records that the runner is from now on expected to have a daemon.
func (l Lease) Stay(ctx context.Context, w store.Workspace) error {
	return store.Save(ctx, w, presenceKey(w, l.Runner), Presence{Host: l.Host, Staying: true}, store.Any)
}

// Visit records a single pass. Beside a running daemon, as for a restore, it changes nothing.
func (l Lease) Visit(ctx context.Context, w store.Workspace) error {
	_, err := store.Update(ctx, w, presenceKey(w, l.Runner), func(p *Presence) error {
		if p.Visited {
			return store.ErrUnchanged
		}
		daemons, err := Daemons(ctx, w, l.Runner)
		if err == nil && p.Staying && slices.ContainsFunc(daemons, func(other Lease) bool { return other.Process != l.Process }) {
			return store.ErrUnchanged
		}
		*p = Presence{Visited: true}
		return err
	})
	return err
}
