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

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// SQLSTATEs that the engine acts on.
const (
	noSuchDatabase    = "3D000"
	duplicateDatabase = "42P04"
	notPermitted      = "42501"
	notAuthorized     = "28000"
	unknownLocale     = "42809"
	invalidParameter  = "22023"
	notSupported      = "0A000"
)

type server struct {
	spec.Postgres
	password secret.Value
	env      engine.Env
}

// New returns the engine of a postgres source.
func New(settings spec.Postgres, env engine.Env) (engine.Engine, error) {
	password, err := secret.Resolve(settings.Password)
	if err != nil {
		return nil, fmt.Errorf("the database password: %w", err)
	}
	return server{settings, password, env}, nil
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

func (s server) connect(ctx context.Context, database string) (*pgx.Conn, error) {
	// The empty password keeps the runner's own PGPASSWORD from going to a declared host.
	settings := []string{setting("dbname", database), setting("password", "")}
	for _, p := range s.parameters() {
		if p.value != "" {
			settings = append(settings, setting(p.keyword, p.value))
		}
	}
	config, err := pgx.ParseConfig(strings.Join(settings, " "))
	if err != nil {
		return nil, fmt.Errorf("the connection settings: %w", err)
	}
	if s.Password != nil {
		config.Password = s.password.Reveal()
	}
	// An empty search path keeps a database's owner from standing in for the catalog's functions.
	config.RuntimeParams["search_path"], config.RuntimeParams["client_encoding"] = "", "UTF8"
	conn, err := pgx.ConnectConfig(ctx, config)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refused // without the attempts before it
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", s.Server(), err)
	}
	return conn, nil
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// connectAnywhere reaches the server also when the declared database is gone.
func (s server) connectAnywhere(ctx context.Context) (*pgx.Conn, error) {
	var first error
	for _, database := range []string{s.Database, "postgres", "template1"} {
		conn, err := s.connect(ctx, database)
		if state := sqlState(err); state != noSuchDatabase && state != notPermitted && state != notAuthorized {
			return conn, err
		}
		if first == nil || sqlState(first) == noSuchDatabase {
			first = err
		}
	}
	return nil, first
}

func (s server) Fingerprint(ctx context.Context) (string, error) {
	conn, err := s.connectAnywhere(ctx)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var id string
	err = conn.QueryRow(ctx, "SELECT system_identifier::text FROM pg_control_system()").Scan(&id)
	if sqlState(err) == notPermitted { // as on some managed services
		return "postgres at " + s.Server(), nil
	}
	return "postgres system " + id, err
}

func serverVersion(conn *pgx.Conn) string { return conn.PgConn().ParameterStatus("server_version") }
