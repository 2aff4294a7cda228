// Package postgres backs up and restores one PostgreSQL database with the
// server's own tools.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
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

// ParseURL reads postgres://user@host:port/database?sslmode=…. The password is
// taken from PGPASSWORD or ~/.pgpass.
func ParseURL(text string) (spec.Postgres, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return spec.Postgres{}, errors.New("a PostgreSQL backup is restored into postgres://USER@HOST:PORT/NEW_DATABASE")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil { // Query would drop the parameter, which may be sslmode
		return spec.Postgres{}, errors.New("the URL's parameters are malformed")
	}
	if _, has := u.User.Password(); has || query.Has("password") {
		return spec.Postgres{}, fmt.Errorf("%w; set PGPASSWORD", spec.ErrPasswordInURL)
	}
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	p := spec.Postgres{
		Host: cmp.Or(take("host"), u.Hostname()), Database: strings.TrimPrefix(u.Path, "/"), User: cmp.Or(take("user"), u.User.Username(), os.Getenv("PGUSER")),
		SSLMode: cmp.Or(take("sslmode"), os.Getenv("PGSSLMODE")), SSLRootCert: take("sslrootcert"), SSLCert: take("sslcert"), SSLKey: take("sslkey"),
	}
	if text := cmp.Or(take("port"), u.Port()); text != "" {
		port, _ := strconv.Atoi(text) // not a number is port 0, which is refused below
		p.Port = &port
	}
	if os.Getenv("PGPASSWORD") != "" {
		p.Password = &spec.Secret{Env: "PGPASSWORD"}
	}
	for name := range query {
		return p, fmt.Errorf("the URL's parameter %q is not supported", name)
	}
	return p, spec.Source{Name: "into", Runner: "none", Postgres: &p}.Validate().Err()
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
