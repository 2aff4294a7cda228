package pod

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/tools/remotecommand"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// guard runs a tool in the container. An exec cannot tell a dropped connection
// from the end of a stream, in either direction, so both ends are made explicit:
//
//	from the pod: "R", the tool's output, then \001, the mark and a three-digit status
//	to the pod:   the mark, the private file and each variable on a line, an empty
//	              line, the input as frames of "SIZE\n" and bytes, "0\n", and a goodbye
//
// If its input ends before the goodbye, halt stops and then kills the tool, whose own
// input is still open. It spares the guard's shells, so that they reap the tool: an orphan
// goes to process 1, and PostgreSQL restarts when a child of its own dies of a signal.
//
//go:embed guard.sh
var guard string

const frameSize = 1 << 20

var errCut = errors.New("the connection ended before the program did")

// exitStatus is that of a tool that failed.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func (s exitStatus) ExitCode() int { return int(s) }

func (c *chooser) Run(ctx context.Context, cmd *engine.Command, stdout, stderr io.Writer) error {
	ctx = quietly(ctx)
	t, err := c.choose(ctx)
	if err != nil {
		return err
	}
	err = t.exec(ctx, cmd, stdout, stderr)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return cmp.Or(t.checkUID(ctx), err)
}

func (t *target) exec(ctx context.Context, cmd *engine.Command, stdout, stderr io.Writer) error {
	request := t.pods("POST").Name(t.name).SubResource("exec").Param("container", t.container).
		Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	for _, word := range append([]string{"sh", "-c", guard, "agecask", cmd.Path}, cmd.Args...) {
		request.Param("command", word)
	}
	executor, err := t.executor(request.URL())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	mark := rand.Text()
	out := newOutput(stdout, mark)
	stdin, feed := io.Pipe()
	go func() {
		defer feed.Close()
		// The check comes once the exec stands and before it is told anything, so no other pod can have taken the name between.
		err := await(ctx, out.started)
		if err == nil {
			err = t.checkUID(ctx)
		}
		if err == nil {
			err = send(ctx, feed, cmd, mark, out.ended)
		}
		if err != nil {
			cancel(err)
		}
	}()
	// After a cancellation, client-go returns while it may still be writing.
	gatedOut, gatedErr := &gate{to: out}, &gate{to: stderr}
	err = executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: stdin, Stdout: gatedOut, Stderr: gatedErr})
	err = cmp.Or(context.Cause(ctx), err, errCut)
	cancel(nil)
	stdin.Close()
	gatedOut.shut()
	gatedErr.shut()
	switch {
	case !isClosed(out.ended):
		return fmt.Errorf("in the pod %s: %w", t, err)
	case out.status != 0:
		return out.status
	}
	return nil
}

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func isClosed(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	default:
		return false
	}
}

// send writes all that the guard reads. It leaves it to the output to report a broken connection.
func send(ctx context.Context, to io.Writer, cmd *engine.Command, mark string, ended <-chan struct{}) error {
	lines := []string{mark, escape(string(cmd.Private))}
	for _, variable := range cmd.Env {
		lines = append(lines, escape(variable))
	}
	_, broken := io.WriteString(to, strings.Join(lines, "\n")+"\n\n")
	var frame []byte
	if cmd.Stdin != nil {
		frame = make([]byte, frameSize)
	}
	for more := cmd.Stdin != nil; more && broken == nil && !isClosed(ended); {
		n, err := cmd.Stdin.Read(frame)
		if more = err == nil; !more && err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure, not the end
			return err
		}
		if n > 0 {
			fmt.Fprintln(to, n)
			_, broken = to.Write(frame[:n])
		}
	}
	if broken == nil {
		fmt.Fprintln(to, 0)
	}
	if await(ctx, ended) == nil {
		fmt.Fprintln(to, "goodbye")
	}
	return nil
}

// escape makes one line for printf %b.
func escape(text string) string {
	var line strings.Builder
	for _, b := range []byte(text) {
		if b > ' ' && b <= '~' && b != '\\' {
			line.WriteByte(b)
		} else {
			fmt.Fprintf(&line, `\0%03o`, b)
		}
	}
	return line.String()
}

// gate passes writes on until it is shut.
type gate struct {
	mu sync.Mutex
	to io.Writer
}

func (g *gate) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.to.Write(p)
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.to = io.Discard
}

// output takes the guard's words out of the tool's output.
type output struct {
	to             io.Writer
	mark, held     []byte
	started, ended chan struct{}
	status         exitStatus
}

func newOutput(to io.Writer, mark string) *output {
	return &output{to: to, mark: []byte("\x01" + mark), started: make(chan struct{}), ended: make(chan struct{})}
}

func (o *output) Write(p []byte) (int, error) {
	size := len(p)
	if size == 0 || isClosed(o.ended) {
		return size, nil
	}
	if !isClosed(o.started) {
		close(o.started)
		p = p[1:]
	}
	o.held = append(o.held, p...)
	end := bytes.Index(o.held, o.mark)
	if end < 0 { // only what may be the start of the mark is held back
		for end = max(0, len(o.held)-len(o.mark)); !bytes.HasPrefix(o.mark, o.held[end:]); {
			end++
		}
	}
	if end > 0 {
		if _, err := o.to.Write(o.held[:end]); err != nil {
			return 0, err
		}
	}
	o.held = append(o.held[:0], o.held[end:]...)
	if digits, ok := bytes.CutPrefix(o.held, o.mark); ok && len(digits) >= 3 {
		status, err := strconv.Atoi(string(digits[:3]))
		if err != nil {
			return 0, err
		}
		o.status = exitStatus(status)
		close(o.ended)
	}
	return size, nil
}
