// Package spec holds the declarations and their rules. Each declaration is one
// struct whose JSON names are its Terraform names. Values are kept as typed,
// and methods supply defaults and canonical forms. It does no I/O.
package spec

// Kind is the sort of a declaration: its resource type without "agecask_".
type Kind string

// The kinds of declaration.
const (
	KindRunner       Kind = "runner"
	KindRecipient    Kind = "recipient"
	KindDestination  Kind = "destination"
	KindSource       Kind = "source"
	KindSchedule     Kind = "schedule"
	KindNotification Kind = "notification"
	KindDrill        Kind = "drill"
	KindHold         Kind = "hold"
)

// Declaration is something that a client declares and a runner acts on.
type Declaration interface {
	Kind() Kind
	DeclaredName() string
	Validate() Problems
}

// DefaultWorkspace is where declarations go when no workspace is named.
const DefaultWorkspace = "default"

func valueOr[T comparable](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
