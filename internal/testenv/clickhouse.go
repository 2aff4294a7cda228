package testenv

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// ClickHouseServer is ClickHouse's engine behind the HTTP server of ./chdb. Its one user is "admin".
type ClickHouseServer struct{ URL string }

var (
	clickHouse  shared[ClickHouseServer]
	chdbProgram shared[string]
)

// ClickHouse returns the package's server.
func ClickHouse(t testing.TB) ClickHouseServer {
	t.Helper()
	return clickHouse.get(t, clickHouseStarter(t))
}

// LimitedClickHouse starts another server, whose user has only these grants.
func LimitedClickHouse(t testing.TB, grants ...string) ClickHouseServer {
	t.Helper()
	server, err := clickHouseStarter(t, grants...)()
	Must(t, err)
	return server
}

func clickHouseStarter(t testing.TB, grants ...string) func() (ClickHouseServer, error) {
	t.Helper()
	libraries, _ := filepath.Glob(filepath.Join(Root(), ".tools", "chdb", "node_modules", "@chdb", "*", "libchdb.so"))
	if len(libraries) == 0 {
		Missing(t, "chDB")
	}
	program := chdbProgram.get(t, func() (string, error) {
		dir, err := SharedDir()
		if err != nil {
			return "", err
		}
		build := exec.Command("go", "build", "-o", dir, "./internal/testenv/chdb")
		build.Dir, build.Stderr = Root(), os.Stderr
		return filepath.Join(dir, "chdb"), build.Run()
	})
	return func() (ClickHouseServer, error) {
		dir, err := serverDir()
		ports, portErr := freePorts(1)
		if err != nil || portErr != nil {
			return ClickHouseServer{}, cmp.Or(err, portErr)
		}
		address := fmt.Sprintf("127.0.0.1:%d", ports[0])
		cmd := exec.Command(program, append([]string{libraries[0], address}, grants...)...)
		cmd.Env, cmd.SysProcAttr = append(os.Environ(), "CHDB_PASSWORD="+Password), serverAttributes(false)
		server := ClickHouseServer{"http://" + address}
		return server, serve(cmd, dir, syscall.SIGKILL, func() bool {
			_, err := server.Try("", "SELECT 1")
			return err == nil
		})
	}
}

// Try runs a statement, in a database if one is named, and returns its rows as TabSeparated.
func (s ClickHouseServer) Try(database, statement string) (string, error) {
	address := s.URL
	if database != "" {
		address += "?database=" + url.QueryEscape(database)
	}
	request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(statement))
	if err != nil {
		return "", err
	}
	request.SetBasicAuth("admin", Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", statement, body)
	}
	return strings.TrimSpace(string(body)), err
}

// Run is Try for statements that must succeed. It returns the last one's rows.
func (s ClickHouseServer) Run(t testing.TB, database string, statements ...string) (rows string) {
	t.Helper()
	for _, statement := range statements {
		var err error
		rows, err = s.Try(database, statement)
		Must(t, err)
	}
	return rows
}

// Source returns the settings for a database, with a new staging bucket on MinIO.
func (s ClickHouseServer) Source(t testing.TB, database string) *spec.ClickHouse {
	t.Helper()
	bucket := MinIO(t).NewBucket(t, false)
	return &spec.ClickHouse{
		URL: s.URL, AllowHTTP: new(true), Database: database, User: "admin", Password: &spec.Secret{Env: PasswordVariable},
		Staging: &spec.Staging{
			Bucket: bucket.Bucket, Prefix: "staging", Endpoint: bucket.Endpoint, AllowHTTP: new(true),
			AccessKeyID: bucket.AccessKeyID, SecretAccessKey: bucket.SecretAccessKey,
		},
	}
}

// Proxy puts a handler in front of the server, to inject faults by statement, and returns its URL.
func (s ClickHouseServer) Proxy(t testing.TB, handle func(w http.ResponseWriter, statement string, passOn func())) string {
	t.Helper()
	target, err := url.Parse(s.URL)
	Must(t, err)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		statement, _ := io.ReadAll(r.Body) // a broken request fails at the server
		r.Body = io.NopCloser(strings.NewReader(string(statement)))
		handle(w, string(statement), func() { httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r) })
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}
