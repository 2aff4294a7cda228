package engine

import (
	"io"
	"syscall"
)

// countUnread is FIONREAD, the ioctl that tells how much waits in a pipe.
const countUnread = 0x4004667f

func ownProcessGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func widenPipe(io.Reader) {}
