// Package postgres backs up and restores one PostgreSQL database with the
// server's own tools.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/pod"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

type server struct {
	spec.Postgres
	password secret.Value
	pod      engine.Pod
	env      engine.Env
}

// New returns the engine of a postgres source.
func New(settings spec.Postgres, env engine.Env) (engine.Engine, error) {
	password, err := secret.Resolve(settings.Password)
	if err != nil {
		return nil, fmt.Errorf("the database password: %w", err)
	}
	return server{settings, password, pod.Open(settings.Kubernetes), env}, nil
}

var urlForm = engine.URLForm{
	Schemes: []string{"postgres", "postgresql"}, PasswordVariable: "PGPASSWORD",
	Usage: errors.New("a PostgreSQL backup is restored into postgres://USER@HOST:PORT/NEW_DATABASE"),
}

// ParseURL reads postgres://user@host:port/database?sslmode=…. The password is
// taken from PGPASSWORD or ~/.pgpass.
func ParseURL(text string) (spec.Postgres, error) {
	u, err := urlForm.Parse(text)
	if err != nil {
		return spec.Postgres{}, err
	}
	p := spec.Postgres{
		Host: cmp.Or(u.Take("host"), u.Hostname()), Port: u.TakePort(), Database: u.Database,
		User: cmp.Or(u.Take("user"), u.User.Username(), os.Getenv("PGUSER")), Password: u.Password,
		SSLMode: cmp.Or(u.Take("sslmode"), os.Getenv("PGSSLMODE")), SSLRootCert: u.Take("sslrootcert"), SSLCert: u.Take("sslcert"), SSLKey: u.Take("sslkey"),
	}
	return p, u.Check(spec.Source{Postgres: &p})
}

// parameter is one connection setting, by its two names in libpq.
type parameter struct{ keyword, variable, value string }

func (s server) parameters() []parameter {
	return []parameter{
		{"host", "PGHOST", s.Host},
		{"port", "PGPORT", s.PortNumber()},
		{"user", "PGUSER", s.User},
		{"sslmode", "PGSSLMODE", s.TLSMode()},
		{"sslrootcert", "PGSSLROOTCERT", s.SSLRootCert},
		{"sslcert", "PGSSLCERT", s.SSLCert},
		{"sslkey", "PGSSLKEY", s.SSLKey},
		{"connect_timeout", "PGCONNECT_TIMEOUT", "15"},
		{"application_name", "PGAPPNAME", "agecask"},
	}
}

var escapeValue = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

func setting(keyword, value string) string { return keyword + "='" + escapeValue.Replace(value) + "'" }

func (s server) Fingerprint(ctx context.Context) (string, error) {
	in, err := s.enter(ctx)
	if err != nil {
		return "", err
	}
	id, err := s.ask(ctx, in.database, "SELECT 'system ' || system_identifier FROM pg_control_system()")
	if sqlState(err) == notPermitted { // as on some managed services
		id, err = "at "+s.Server(), nil
	}
	if err != nil {
		return "", err
	}
	return engine.WithPod(ctx, s.pod, "postgres "+id)
}
