package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func (c *Command) startOnHost(ctx context.Context, cancel context.CancelCauseFunc) (stdout io.Reader, wait func() error, err error) {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Env, cmd.Stderr, cmd.SysProcAttr, cmd.WaitDelay = c.Env, &c.stderr, ownProcessGroup(), 5*time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	if c.Private != nil {
		reader, writer, err := os.Pipe()
		if err != nil {
			return nil, nil, err
		}
		defer reader.Close()
		cmd.ExtraFiles = []*os.File{reader}
		go func() {
			defer writer.Close()
			_, _ = writer.Write(c.Private) // fails only if the tool does not read it
		}()
	}
	dog, err := startWatchdog()
	if err != nil {
		return nil, nil, fmt.Errorf("starting the shell that watches over %s: %w", c.Path, err)
	}
	defer func() {
		if err != nil {
			dog.dismiss()
		}
	}()
	input := c.Stdin
	if cmd.Stdin, stdout = dog.toolEnd, strings.NewReader(""); input == nil {
		cmd.Stdin, input = nil, strings.NewReader("")
	}
	if !c.unheard {
		pipe, err := cmd.StdoutPipe()
		if err != nil {
			return nil, nil, err
		}
		widenPipe(pipe)
		stdout = pipe
		context.AfterFunc(ctx, func() { _ = pipe.Close() }) // a child that cannot be killed may hold it open
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	fmt.Fprintln(dog.lifeline, cmd.Process.Pid)
	fed := make(chan error, 1)
	go func() { fed <- dog.feed(guardedInput{input, cancel}) }()
	return stdout, func() error {
		defer dog.dismiss()
		err := cmd.Wait()
		_ = dog.ownEnd.SetWriteDeadline(time.Now()) // it is closed if all was written
		if c.leftInput = <-fed != nil; c.leftInput {
			_ = cmd.Cancel() // a child may still be reading
		}
		c.leftInput = c.leftInput || dog.holdsInput()
		if errors.Is(err, exec.ErrWaitDelay) { // what it has left in the background holds its standard error
			return nil
		}
		return err
	}, nil
}

// watchdogScript is told the tool's process group, and then that the input is whole. Until
// then it holds that input open, as its own output. If this process dies, it kills the group.
const watchdogScript = `trap '' HUP INT TERM; read -r group || exit; read -r whole && exec >&- && read -r never; kill -KILL -$group`

// watchdog is a shell that outlives this process. Without it the kernel would close a
// tool's input, and the tool's children would take a part of a dump for all of it.
type watchdog struct {
	shell    *exec.Cmd
	lifeline io.Writer
	// toolEnd and ownEnd are the pipe of the tool's input.
	toolEnd, ownEnd *os.File
}

func startWatchdog() (d watchdog, err error) {
	if d.toolEnd, d.ownEnd, err = os.Pipe(); err != nil {
		return d, err
	}
	widenPipe(d.ownEnd)
	d.shell = exec.Command("/bin/sh", "-c", watchdogScript)
	d.shell.Env, d.shell.Stdout, d.shell.SysProcAttr = []string{}, d.ownEnd, &syscall.SysProcAttr{Setpgid: true}
	if d.lifeline, err = d.shell.StdinPipe(); err == nil {
		err = d.shell.Start()
	}
	if err == nil { // handing the file over has made it deaf to deadlines
		err = syscall.SetNonblock(int(d.ownEnd.Fd()), true)
	}
	if err != nil {
		d.dismiss()
	}
	return d, err
}

// feed ends the tool's input only after all of it.
func (d watchdog) feed(input io.Reader) error {
	if _, err := io.Copy(d.ownEnd, input); err != nil {
		return err
	}
	fmt.Fprintln(d.lifeline) // one that is dead holds nothing open
	return d.ownEnd.Close()
}

func (d watchdog) holdsInput() bool {
	unread, _ := unix.IoctlGetInt(int(d.toolEnd.Fd()), countUnread) // never fails on an open pipe
	return unread != 0
}

func (d watchdog) dismiss() {
	if d.shell.Process != nil {
		_, _ = d.shell.Process.Kill(), d.shell.Wait()
	}
	_, _ = d.toolEnd.Close(), d.ownEnd.Close()
}

type guardedInput struct {
	source io.Reader
	failed func(error)
}

func (g guardedInput) Read(p []byte) (int, error) {
	n, err := g.source.Read(p)
	if err != nil && err != io.EOF {
		g.failed(err)
	}
	return n, err
}
