package token

import (
	"fmt"
	"slices"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// Role is how much a token may do in its workspace.
type Role string

// The roles. Each may do all that the one before it may.
const (
	Reader   Role = "reader"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists them, lowest first.
var Roles = []Role{Reader, Operator, Admin}

// Action is something that needs a role. It completes "may not …".
type Action string

// The actions.
const (
	Read           Action = "read"
	Write          Action = "write to the store"
	Run            Action = "start or cancel runs"
	Hold           Action = "hold backups"
	Download       Action = "download backups"
	Restore        Action = "restore"
	Delete         Action = "delete backups or clear the way for that"
	OverrideProof  Action = "restore a backup without its proof"
	Declare        Action = "change declarations"
	DeclareRunners Action = "change runners"
	ManageTokens   Action = "manage tokens"
)

// Needs returns the lowest role that may do it.
func (a Action) Needs() Role {
	switch a {
	case Read:
		return Reader
	case Write, Run, Hold, Download, Restore:
		return Operator
	}
	return Admin
}

// Forbidden is the refusal of something that a valid token may not do.
type Forbidden string

func (f Forbidden) Error() string { return string(f) }

// Allow returns Forbidden unless the token may do this.
func (t Token) Allow(a Action) error {
	if slices.Index(Roles, t.Role) < slices.Index(Roles, a.Needs()) {
		return Forbidden(fmt.Sprintf("token %s has the role %s and may not %s; that takes %s", t.ID, t.Role, a, a.Needs()))
	}
	if a == DeclareRunners && t.Workspace != spec.DefaultWorkspace {
		return Forbidden(fmt.Sprintf("token %s may not %s: they belong to the whole installation, and so to the admins of workspace %q", t.ID, a, spec.DefaultWorkspace))
	}
	return nil
}
