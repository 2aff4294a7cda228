package testenv

import (
	"os"
	"syscall"
)

// serverAttributes end a server with the tests, even if they crash. PostgreSQL
// refuses root, so a user namespace shows it root's files as another user's.
func serverAttributes(notRoot bool) *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if notRoot && os.Geteuid() == 0 {
		nobody := []syscall.SysProcIDMap{{ContainerID: 65534, HostID: 0, Size: 1}}
		attributes.Cloneflags, attributes.UidMappings, attributes.GidMappings = syscall.CLONE_NEWUSER, nobody, nobody
	}
	return attributes
}

// Unprivileged starts a process to which file modes apply, also when the tests run as root.
func Unprivileged() *syscall.SysProcAttr { return serverAttributes(true) }
