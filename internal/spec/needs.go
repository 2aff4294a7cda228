package spec

import "slices"

// Needs is all that a declaration asks of the runner's host, its secret blocks
// aside, which Secrets finds. A workspace is granted each of these, or is not.
type Needs struct {
	// Paths are the files and directories that are read or written.
	Paths []string
	// SecretFiles hold credentials, and say where to send them.
	SecretFiles []string
	// Hosts are the servers that are connected to, as host:port.
	Hosts []string
	// Address is where the secrets are sent, and how safely. A sealed secret opens for this one alone.
	Address string
	// Commands and Hooks are names in the host configuration.
	Commands, Hooks []string
	// Namespaces are those of the Kubernetes pods that tools run in, as CONTEXT/NAMESPACE if a context is named.
	Namespaces []string
	// AWSChain is the host's own AWS identity, and Store the whole installation's records.
	AWSChain, Store bool
}

// Needy is a declaration that a runner acts on with the host's own access.
type Needy interface {
	Declaration
	Needs() Needs
}

// present drops the values that are left out.
func present(values ...string) []string {
	return slices.DeleteFunc(values, func(v string) bool { return v == "" })
}
