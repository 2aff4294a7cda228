// Package testenv finds the real programs that tests run against, and starts
// their servers on free loopback ports.
package testenv

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	cleanupMu sync.Mutex
	cleanups  []func()
)

func atExit(cleanup func()) {
	cleanupMu.Lock()
	defer cleanupMu.Unlock()
	cleanups = append(cleanups, cleanup)
}

// Main is the TestMain of a package that uses servers, which its tests share.
// It keeps every SDK and tool from looking beyond loopback or at this user's settings.
func Main(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.ContainsFunc([]string{"AWS_", "PG", "AGECASK_", "TF_", "KUBE", "ETCD"}, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"CHECKPOINT_DISABLE": "1", "AWS_EC2_METADATA_DISABLED": "true", "MINIO_UPDATE": "off", "MINIO_BROWSER": "off",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "TF_CLI_CONFIG_FILE": os.DevNull, "KUBECONFIG": os.DevNull,
		AccessKeyVariable: AccessKey, SecretKeyVariable: SecretKey, PasswordVariable: Password,
	} {
		_ = os.Setenv(name, value)
	}
	m.Run()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}
}

// These are read before Main clears the variables.
var (
	soaking = os.Getenv("AGECASK_SOAK") != ""
	// memory is a directory in RAM, or empty for the usual temporary one.
	memory = os.Getenv("AGECASK_TEST_MEMORY")
)

// Soaking reports whether seeded tests should run at full length, as under make soak.
func Soaking() bool { return soaking }

// Root is the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Missing skips a test for want of something, which under CI is a failure.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing, and under CI no test may be skipped", what)
	}
	t.Skipf("%s is missing", what)
}

// Tool returns a program from .tools/, or else from PATH.
func Tool(t testing.TB, name string) string {
	t.Helper()
	if installed, _ := filepath.Glob(filepath.Join(Root(), ".tools", "*", "bin", name)); len(installed) > 0 {
		return installed[0]
	}
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, name)
	}
	return path
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits for something that another process does.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	Must(t, await(what, done))
}

func await(what string, done func() bool) error {
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

// SharedDir makes a directory that lasts until the package's tests end.
func SharedDir() (string, error) { return sharedDirIn("") }

// serverDir is a SharedDir for a server's data.
func serverDir() (string, error) { return sharedDirIn(memory) }

// QuickDir is t.TempDir for a test whose subject is not the disk.
func QuickDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(memory, "agecask-test-")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(dir)) })
	return dir
}

func sharedDirIn(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "agecask-test-")
	atExit(func() { _ = os.RemoveAll(dir) })
	return dir, err
}

// freePorts returns ports that were free a moment ago.
func freePorts(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}

// serve starts a server, waits until it is ready, and has it stopped by signal when the tests end.
func serve(cmd *exec.Cmd, dir string, stop syscall.Signal, ready func() bool) error {
	logName := filepath.Join(dir, "server.log")
	log, err := os.Create(logName)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr, cmd.Dir = log, log, dir
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan struct{})
	go func() { _ = cmd.Wait(); close(ended) }()
	atExit(func() { _ = cmd.Process.Signal(stop); <-ended })
	died := false
	err = await(cmd.Path, func() bool {
		select {
		case <-ended:
			died = true
		default:
		}
		return died || ready()
	})
	if err != nil || died {
		output, _ := os.ReadFile(logName)
		return errors.Join(err, fmt.Errorf("%s did not start:\n%s", cmd.Path, output))
	}
	return nil
}

// shared starts a server the first time that a test asks for it.
type shared[T any] struct {
	once   sync.Once
	server T
	err    error
}

func (s *shared[T]) get(t testing.TB, start func() (T, error)) T {
	t.Helper()
	s.once.Do(func() { s.server, s.err = start() })
	Must(t, s.err)
	return s.server
}
