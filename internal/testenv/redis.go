package testenv

import (
	"cmp"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// RedisServer is a running server that wants the tests' password.
type RedisServer struct{ URL, client string }

// Redis starts a server from the snapshot in a directory, if there is one.
func Redis(t testing.TB, dataDir string) RedisServer {
	t.Helper()
	program, client := Tool(t, "redis-server"), Tool(t, "redis-cli")
	dir, err := SharedDir()
	ports, portErr := freePorts(1)
	Must(t, cmp.Or(err, portErr))
	s := RedisServer{fmt.Sprint("redis://127.0.0.1:", ports[0]), client}
	cmd := exec.Command(program, "--bind", "127.0.0.1", "--port", strconv.Itoa(ports[0]), "--dir", dataDir, "--save", "",
		"--repl-diskless-sync-delay", "0", "--requirepass", Password)
	cmd.SysProcAttr = serverAttributes(false)
	Must(t, serve(cmd, dir, syscall.SIGKILL, func() bool { _, err := s.try("DBSIZE"); return err == nil }))
	return s
}

func (s RedisServer) try(words ...string) (string, error) {
	cmd := exec.Command(s.client, append([]string{"-e", "-u", s.URL}, words...)...)
	cmd.Env = []string{"REDISCLI_AUTH=" + Password}
	answer, err := cmd.Output()
	return strings.TrimSpace(string(answer)), err
}

// Ask runs one command, and returns its answer.
func (s RedisServer) Ask(t testing.TB, words ...string) string {
	t.Helper()
	answer, err := s.try(words...)
	Must(t, err)
	return answer
}
