package testenv

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/cri-streaming/pkg/streaming/remotecommand"
	utilexec "k8s.io/utils/exec"
)

// kubelet answers the API server's execs with the container runtimes' own streaming code.
type kubelet struct {
	port       int
	containers sync.Map
}

type connectionKey struct{}

func startKubelet() *kubelet {
	k := &kubelet{}
	routes := http.NewServeMux()
	routes.HandleFunc("/exec/{namespace}/{pod}/{container}", k.serveExec)
	server := httptest.NewUnstartedServer(routes)
	server.Config.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connectionKey{}, conn.(*tls.Conn))
	}
	server.StartTLS()
	k.port = server.Listener.Addr().(*net.TCPAddr).Port
	return k
}

func (k *kubelet) add(pod string, path []string) *container {
	c := &container{path: strings.Join(slices.Concat(path, []string{"/usr/bin", "/bin"}), ":"), running: map[net.Conn]bool{}}
	k.containers.Store(pod, c)
	return c
}

func (k *kubelet) serveExec(w http.ResponseWriter, r *http.Request) {
	c, known := k.containers.Load(r.PathValue("pod"))
	options, err := remotecommand.NewOptions(r)
	if err != nil || !known || options.TTY {
		http.Error(w, "no such pod, or a TTY", http.StatusBadRequest)
		return
	}
	remotecommand.ServeExec(w, r, c.(*container), r.PathValue("pod"), "", r.PathValue("container"), r.URL.Query()["command"],
		options, time.Hour, time.Minute, []string{"v4.channel.k8s.io"})
}

// container runs local processes.
type container struct {
	path    string
	mu      sync.Mutex
	logged  []string
	running map[net.Conn]bool
}

// ExecInContainer does as a runtime does: the process gets a session, and a lost connection only ends its input.
func (c *container) ExecInContainer(ctx context.Context, _, _, _ string, command []string, in io.Reader, out, complaints io.WriteCloser, _ bool, _ <-chan remotecommand.TerminalSize, _ time.Duration) error {
	conn := ctx.Value(connectionKey{}).(net.Conn)
	c.locked(func() { c.logged, c.running[conn] = append(c.logged, command...), true })
	defer c.locked(func() { delete(c.running, conn) })
	cmd := exec.Command("/usr/bin/env", command...)
	cmd.Env, cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = []string{"PATH=" + c.path}, os.TempDir(), out, complaints, &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		defer stdin.Close()
		_, _ = io.Copy(stdin, in) // whatever ends it, the process sees an ordinary end
	}()
	err = cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return utilexec.CodeExitError{Err: err, Code: exit.ExitCode() & 0xff}
	}
	return err
}

func (c *container) locked(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
}

// Logged is all that the URLs of its execs held.
func (c *container) Logged() (text string) {
	c.locked(func() { text = strings.Join(c.logged, " ") })
	return text
}

// Idle reports whether every exec has ended.
func (c *container) Idle() (idle bool) {
	c.locked(func() { idle = len(c.running) == 0 })
	return idle
}

// Cut drops the connections of the running execs.
func (c *container) Cut() {
	c.locked(func() {
		for conn := range c.running {
			_ = conn.Close()
		}
	})
}
