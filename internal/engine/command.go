package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/agecask/terraform-provider-agecask/internal/secret"
)

// Of a tool's complaints, maxStderr is read and maxComplaints is shown.
const (
	maxStderr     = 1 << 20
	maxComplaints = 4 << 10
)

// PrivatePath is where a tool reads Command.Private.
const PrivatePath = "/dev/fd/3"

// Pod is a container that tools run in. It stays with the pod that it first finds.
type Pod interface {
	// Fingerprint names the pod and its UID.
	Fingerprint(ctx context.Context) (string, error)
	// Run succeeds only if the tool did, and all of its output has arrived.
	Run(ctx context.Context, c *Command, stdout, stderr io.Writer) error
}

// WithPod adds to a fingerprint that of the pod, if there is one.
func WithPod(ctx context.Context, pod Pod, fingerprint string) (string, error) {
	if pod == nil {
		return fingerprint, nil
	}
	in, err := pod.Fingerprint(ctx)
	return fingerprint + " in " + in, err
}

// Command is one run of a database's own tool. It ends with its context, and with this process.
type Command struct {
	Context context.Context
	// Pod, if set, runs the tool in place of this host. There Path is looked up in
	// the container's PATH, Env is added to the container's own, and Args are logged.
	Pod  Pod
	Path string
	Args []string
	Env  []string
	// Private, if set, can be read once at PrivatePath, and is on no disk.
	Private []byte
	// Stdin, if set, is fed to the tool. If reading it fails or this process dies, the tool and
	// its children are killed before they see an end, so that they cannot commit a part.
	Stdin io.Reader
	// Secret is removed from what the tool prints.
	Secret secret.Value
	// Censor, if set, removes from the complaints what may quote the data.
	Censor func(string) string
	// Vigil, if set, is kept while the tool runs.
	Vigil *Vigil

	stderr             headBuffer
	unheard, leftInput bool
}

type headBuffer struct{ kept []byte }

func (b *headBuffer) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p[:min(len(p), maxStderr-len(b.kept))]...)
	return len(p), nil
}

// Complaints returns what the tool wrote to its standard error.
func (c *Command) Complaints() string {
	text := c.Secret.Redact(string(c.stderr.kept))
	if len(c.stderr.kept) == maxStderr { // the cut may have gone through the secret
		text = text[:max(0, len(text)-len(c.Secret.Reveal()))]
	}
	if c.Censor != nil {
		text = c.Censor(text)
	}
	if len(text) > maxComplaints { // after many warnings, the reason comes last
		text = text[:maxComplaints/2] + " … " + text[len(text)-maxComplaints/2:]
	}
	return strings.TrimSpace(strings.ToValidUTF8(text, "?"))
}

// Output runs the tool and returns what it printed.
func (c *Command) Output() ([]byte, error) {
	var output bytes.Buffer
	err := c.Stream(func(stdout io.Reader) error {
		_, err := output.ReadFrom(stdout)
		return err
	})
	return output.Bytes(), err
}

// Run runs a tool whose output is of no use. What it leaves running in the background is not waited for.
func (c *Command) Run() error {
	c.unheard = true
	return c.Stream(func(stdout io.Reader) error {
		_, err := io.Copy(io.Discard, stdout)
		return err
	})
}

// LeftInput reports whether a tool on the host has ended without reading all of Stdin.
func (c *Command) LeftInput() bool { return c.leftInput }

// ExitCode returns the status of the tool that caused err, or -1.
func ExitCode(err error) int {
	type exit interface {
		error
		ExitCode() int
	}
	if e, ok := errors.AsType[exit](err); ok {
		return e.ExitCode()
	}
	return -1
}

// Stream runs the tool while consume reads its output to the end. It succeeds only if both do.
func (c *Command) Stream(consume func(stdout io.Reader) error) error {
	var keeping sync.WaitGroup
	defer keeping.Wait()
	ctx, cancel := context.WithCancelCause(c.Context)
	defer cancel(nil)
	if c.Vigil != nil {
		keeping.Go(func() { cancel(c.Vigil.keep(ctx)) })
		if !c.Vigil.OutputOnly {
			c.Stdin = c.Vigil.watch(c.Stdin)
		}
	}
	start := c.startOnHost
	if c.Pod != nil {
		start = c.startInPod
	}
	stdout, wait, err := start(ctx, cancel)
	if err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	if err := consume(c.Vigil.watch(stdout)); err != nil {
		cancel(err)
	}
	err = wait()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s failed (%w)%s", filepath.Base(c.Path), err, strings.TrimSuffix(": "+c.Complaints(), ": "))
	}
	return nil
}

func (c *Command) startInPod(ctx context.Context, _ context.CancelCauseFunc) (io.Reader, func() error, error) {
	reader, writer := io.Pipe()
	ended := make(chan error, 1)
	go func() {
		ended <- c.Pod.Run(ctx, c, writer, &c.stderr)
		writer.Close()
	}()
	return reader, func() error { reader.Close(); return <-ended }, nil
}
