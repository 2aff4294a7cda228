package engine

import (
	"io"
	"syscall"
)

// Here a tool that outlives this process ends at its next read or write of the broken pipe.
func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func widenPipe(io.Reader) {}
