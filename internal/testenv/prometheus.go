package testenv

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// PrometheusServer runs the example's configuration and rules.
type PrometheusServer struct{ url string }

// Prometheus starts a server that scrapes a daemon's host:port every second.
func Prometheus(t testing.TB, target, token string) PrometheusServer {
	t.Helper()
	program := Tool(t, "prometheus")
	dir, err := SharedDir()
	Must(t, err)
	ports, err := freePorts(1)
	Must(t, err)
	Must(t, os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "examples", "prometheus"))))
	example, err := os.ReadFile(filepath.Join(dir, "prometheus.yml"))
	Must(t, err)
	before, after, found := strings.Cut(string(example), "127.0.0.1:8420")
	if !found {
		t.Fatal("the example has another target")
	}
	config := "global: {scrape_interval: 1s, evaluation_interval: 1s}\n" + before + target + after
	Must(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	Must(t, os.WriteFile(filepath.Join(dir, "agecask.token"), []byte(token+"\n"), 0o600))

	address := fmt.Sprintf("127.0.0.1:%d", ports[0])
	s := PrometheusServer{"http://" + address}
	Must(t, serve(exec.Command(program, "--web.listen-address="+address), dir, syscall.SIGKILL, func() bool {
		_, err := s.Alerts()
		return err == nil
	}))
	return s
}

// Alerts returns the summaries of those that are pending or firing, a line each.
func (s PrometheusServer) Alerts() (string, error) {
	response, err := http.Get(s.url + "/api/v1/alerts")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	var answer struct {
		Data struct {
			Alerts []struct{ Annotations struct{ Summary string } }
		}
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	var summaries strings.Builder
	for _, alert := range answer.Data.Alerts {
		summaries.WriteString(alert.Annotations.Summary + "\n")
	}
	return summaries.String(), err
}
