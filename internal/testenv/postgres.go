package testenv

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// The superuser's password, with every character that quoting gets wrong, and the variable that Main puts it in.
const (
	Password         = `marker-pw a:b\c #"'$@/%`
	PasswordVariable = "TEST_DATABASE_PASSWORD"
)

// PostgresServer is a running server whose superuser is "admin".
type PostgresServer struct {
	Port int
	// Bin holds the programs of its version, and Data is its data directory.
	Bin, Data string
}

var postgresServers = map[int]*shared[PostgresServer]{15: {}, 18: {}}

// PostgresBin returns the directory of the programs of version 15 or 18.
func PostgresBin(t testing.TB, major int) string {
	t.Helper()
	dirs := append([]string{filepath.Join(Root(), ".tools", fmt.Sprintf("postgresql-%d", major), "bin"), fmt.Sprintf("/usr/lib/postgresql/%d/bin", major)},
		filepath.SplitList(os.Getenv("PATH"))...)
	for _, dir := range dirs {
		if version, _ := exec.Command(filepath.Join(dir, "initdb"), "--version").Output(); strings.Contains(string(version), fmt.Sprintf(") %d", major)) {
			return dir
		}
	}
	Missing(t, fmt.Sprintf("PostgreSQL %d", major))
	return ""
}

// Postgres returns the package's server of version 15 or 18.
func Postgres(t testing.TB, major int) PostgresServer {
	t.Helper()
	bin := PostgresBin(t, major)
	return postgresServers[major].get(t, func() (PostgresServer, error) { return startPostgres(bin) })
}

func startPostgres(bin string) (PostgresServer, error) {
	dir, err := serverDir()
	ports, portErr := freePorts(1)
	if err != nil || portErr != nil {
		return PostgresServer{}, cmp.Or(err, portErr)
	}
	s := PostgresServer{ports[0], bin, filepath.Join(dir, "data")}
	passwordFile := filepath.Join(dir, "password")
	if err := os.WriteFile(passwordFile, []byte(Password), 0o600); err != nil {
		return s, err
	}
	initdb := exec.Command(filepath.Join(bin, "initdb"), "--no-sync", "--username=admin", "--pwfile="+passwordFile, "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", s.Data)
	initdb.SysProcAttr, initdb.Dir = serverAttributes(true), dir
	if output, err := initdb.CombinedOutput(); err != nil {
		return s, fmt.Errorf("initdb: %w\n%s", err, output)
	}
	cmd := exec.Command(filepath.Join(bin, "postgres"), "-D", s.Data, "-p", strconv.Itoa(s.Port), "-h", "127.0.0.1", "-k", "", "-c", "fsync=off")
	cmd.SysProcAttr = serverAttributes(true)
	return s, serve(cmd, dir, syscall.SIGQUIT, func() bool {
		conn, err := s.connect(context.Background(), "postgres")
		return err == nil && conn.Close(context.Background()) == nil
	})
}

func (s PostgresServer) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	config, err := pgx.ParseConfig(fmt.Sprintf("host=127.0.0.1 port=%d user=admin", s.Port))
	if err != nil {
		return nil, err
	}
	config.Database, config.Password = database, Password
	return pgx.ConnectConfig(ctx, config)
}

// Connect opens a connection that lasts as long as the test.
func (s PostgresServer) Connect(t testing.TB, database string) *pgx.Conn {
	t.Helper()
	conn, err := s.connect(t.Context(), database)
	Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

// Query runs statements on a connection of their own, and returns the last one's rows as psql -At would.
func (s PostgresServer) Query(t testing.TB, database, sql string) string {
	t.Helper()
	conn, err := s.connect(t.Context(), database)
	Must(t, err)
	defer conn.Close(t.Context())
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	Must(t, err)
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(rows, "\n")
}

// UniqueName returns a database or role name that no other test has.
func UniqueName(stem string) string { return stem + "_" + strings.ToLower(rand.Text()[:8]) }

// NewDatabase makes a database, runs statements in it, and returns a source's settings for it.
func (s PostgresServer) NewDatabase(t testing.TB, name, sql string) *spec.Postgres {
	t.Helper()
	s.Query(t, "postgres", "CREATE DATABASE "+pgx.Identifier{name}.Sanitize())
	s.Query(t, name, sql)
	return &spec.Postgres{Host: "127.0.0.1", Port: &s.Port, Database: name, User: "admin", Password: &spec.Secret{Env: PasswordVariable}}
}

// Has reports whether a database exists.
func (s PostgresServer) Has(t testing.TB, database string) bool {
	t.Helper()
	return slices.Contains(strings.Split(s.Query(t, "postgres", "SELECT datname FROM pg_database"), "\n"), database)
}
