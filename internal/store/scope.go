package store

// Scope is what a token makes of a client: one actor in one workspace.
type Scope struct{ Workspace, Actor string }

// Scoped is a Store that a daemon keeps for a client with a token. The daemon
// checks and announces each write, and withholds other workspaces' part of the trail.
type Scoped interface{ Scope() Scope }

// ScopeOf returns a store's scope, which is zero for one that is reached directly.
func ScopeOf(s Store) (scope Scope, scoped bool) {
	if s, ok := kindOf(s).(Scoped); ok {
		return s.Scope(), true
	}
	return Scope{}, false
}
