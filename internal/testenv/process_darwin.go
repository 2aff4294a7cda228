package testenv

import "syscall"

func serverAttributes(bool) *syscall.SysProcAttr { return nil }

// Unprivileged starts a process to which file modes apply.
func Unprivileged() *syscall.SysProcAttr { return nil }
