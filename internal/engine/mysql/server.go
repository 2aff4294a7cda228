// Package mysql backs up and restores one MySQL or MariaDB database. It speaks
// to the server only through the server's own programs, so that it works alike
// on the runner's host and in the database's pod.
package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/pod"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type server struct {
	spec.MySQL
	password secret.Value
	env      engine.Env
	pod      engine.Pod
	// lookInterval is how long a session may be silent before its server is looked for.
	lookInterval time.Duration
}

// New returns the engine of a mysql source.
func New(settings spec.MySQL, env engine.Env) (engine.Engine, error) {
	password, err := secret.Resolve(settings.Password)
	if err != nil {
		return nil, fmt.Errorf("the database password: %w", err)
	}
	return server{settings, password, env, pod.Open(settings.Kubernetes), 30 * time.Second}, nil
}

var urlForm = engine.URLForm{
	Schemes: []string{"mysql", "mariadb"}, PasswordVariable: "MYSQL_PWD",
	Usage: errors.New("a MySQL or MariaDB backup is restored into mysql://USER@HOST:PORT/NEW_DATABASE"),
}

// ParseURL reads mysql://user@host:port/database?sslmode=…. The password is taken from MYSQL_PWD.
func ParseURL(text string) (spec.MySQL, error) {
	u, err := urlForm.Parse(text)
	if err != nil {
		return spec.MySQL{}, err
	}
	m := spec.MySQL{
		Host: cmp.Or(u.Take("host"), u.Hostname()), Port: u.TakePort(), Database: u.Database, User: u.User.Username(), Password: u.Password,
		SSLMode: u.Take("sslmode"), SSLRootCert: u.Take("sslrootcert"), SSLCert: u.Take("sslcert"), SSLKey: u.Take("sslkey"),
	}
	return m, u.Check(spec.Source{MySQL: &m})
}

func (s server) Fingerprint(ctx context.Context) (string, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return "", err
	}
	return engine.WithPod(ctx, s.pod, c.flavor.name+" "+c.variables.serverID())
}

var systemDatabases = []string{"information_schema", "mysql", "performance_schema", "sys"}

func (s server) Databases(ctx context.Context) ([]string, error) {
	c, err := s.connect(ctx)
	if err != nil {
		return nil, err
	}
	names, err := c.column(ctx, "", "SHOW DATABASES")
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(systemDatabases, name) }), err
}

func (s server) Remove(ctx context.Context, name string) error {
	c, err := s.connect(ctx)
	if err != nil {
		return err
	}
	// A session outlives a killed client until its statement ends, and holds its locks.
	sessions, err := c.column(ctx, "", "SELECT id FROM information_schema.PROCESSLIST WHERE CAST(db AS BINARY) = CAST("+literal(name)+" AS BINARY)")
	if err != nil {
		return err
	}
	for _, id := range sessions {
		_, _ = c.ask(ctx, "", "KILL "+id) // it may have ended, or be another user's
	}
	_, err = c.ask(ctx, "", "DROP DATABASE IF EXISTS "+quote(name))
	return err
}

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// literal reads the same under every sql_mode.
func literal(text string) string { return fmt.Sprintf("_utf8mb4 X'%x'", text) }
