package engine

import (
	"io"
	"syscall"

	"golang.org/x/sys/unix"
)

// countUnread is the ioctl that tells how much waits in a pipe.
const countUnread = unix.TIOCINQ

func ownProcessGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// widenPipe spares a fast tool from waiting on each 64 KiB. It is only a hint.
func widenPipe(pipe io.Reader) {
	if file, ok := pipe.(syscall.Conn); ok {
		if raw, err := file.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, 1<<20) })
		}
	}
}
