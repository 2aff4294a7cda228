package store

import "context"

// An idle daemon polls one record of its workspace, and not all. It also looks
// on its own, less often, which is why no failure here fails the write that it is about.

// Announce tells daemons that there is a new request, or another thing to look at.
func (w Workspace) Announce(ctx context.Context) { w.announce(ctx, "changed") }

// AnnounceDeclarations tells them to read the declarations again.
func (w Workspace) AnnounceDeclarations(ctx context.Context) {
	w.announce(ctx, "redeclared")
	w.Announce(ctx)
}

func (w Workspace) announce(ctx context.Context, what string) {
	if _, scoped := ScopeOf(w); !scoped {
		_ = Save(ctx, w, w.Client(what), struct{}{}, Any)
	}
}

// Announcement returns a value that differs after each announcement. It is cheap enough to poll.
func (w Workspace) Announcement(ctx context.Context) (Version, error) {
	return Peek(ctx, w, w.Client("changed"))
}

// DeclarationsVersion returns a value that differs after each AnnounceDeclarations.
func (w Workspace) DeclarationsVersion(ctx context.Context) (Version, error) {
	_, version, err := LoadOrZero[struct{}](ctx, w, w.Client("redeclared"))
	return version, err
}
