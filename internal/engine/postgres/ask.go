package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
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

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

func literal(text string) string { return "E'" + escapeValue.Replace(text) + "'" }

func identifier(parts ...string) string { return pgx.Identifier(parts).Sanitize() }

// do makes a statement of a PL/pgSQL block.
func do(block string) string { return "DO " + literal(block) }

// ask runs statements on a connection of their own. Only the last may have
// rows, and the answer is the first column of its first row.
func (s server) ask(ctx context.Context, database string, statements ...string) (string, error) {
	// An empty search path keeps a database's owner from standing in for the catalog's functions.
	statements = append([]string{"SET search_path = ''"}, statements...)
	if s.pod != nil {
		return s.askPsql(ctx, database, statements)
	}
	conn, err := s.connect(ctx, database)
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	var results []*pgconn.Result
	for _, statement := range statements {
		if results, err = conn.Exec(ctx, statement).ReadAll(); err != nil {
			return "", err
		}
	}
	if rows := results[0].Rows; len(rows) > 0 && len(rows[0]) > 0 {
		return string(rows[0][0]), nil
	}
	return "", nil
}

func (s server) connect(ctx context.Context, database string) (*pgconn.PgConn, error) {
	// The empty password keeps the runner's own PGPASSWORD from going to a declared host.
	settings := []string{setting("dbname", database), setting("password", ""), setting("client_encoding", "UTF8")}
	if s.env.Confined { // as noHostLogins; the declared files come later, and so prevail
		settings = append(settings, setting("passfile", ""), setting("sslcert", ""), setting("sslkey", ""))
	}
	for _, p := range s.parameters() {
		if p.value != "" {
			settings = append(settings, setting(p.keyword, p.value))
		}
	}
	config, err := pgconn.ParseConfig(strings.Join(settings, " "))
	if err != nil {
		return nil, fmt.Errorf("the connection settings: %w", err)
	}
	if s.Password != nil {
		config.Password = s.password.Reveal()
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if refused, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = refused // without the attempts before it
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", s.Server(), err)
	}
	return conn, nil
}

// The exit statuses of psql.
const (
	noConnection    = 2
	failedStatement = 3
)

var psqlError = regexp.MustCompile(`(?m)^psql:<stdin>:\d+: (\S+):  ([0-9A-Z]{5}): (.*)`)

// askPsql is for a pod, to whose server the runner need have no route.
func (s server) askPsql(ctx context.Context, database string, statements []string) (string, error) {
	script := "SET client_min_messages = error;\n" + strings.Join(statements, ";\n") + ";\n"
	if !utf8.ValidString(script) { // psql would take a quote for part of a broken character
		return "", errors.New("a name or query is not valid UTF-8")
	}
	cmd := s.command(ctx, "psql", "--no-psqlrc", "--no-password", "--quiet", "--no-align", "--tuples-only", "--field-separator-zero", "--record-separator-zero",
		"--set=ON_ERROR_STOP=1", "--set=VERBOSITY=verbose", "--file=-", databaseArgument(database)+" client_encoding=UTF8")
	cmd.Stdin, cmd.Censor = strings.NewReader(script), func(text string) string { return cmp.Or(psqlError.FindString(text), text) }
	output, err := cmd.Output()
	if failure := psqlError.FindStringSubmatch(cmd.Complaints()); failure != nil && engine.ExitCode(err) == failedStatement {
		err = &pgconn.PgError{Severity: failure[1], Code: failure[2], Message: failure[3]}
	}
	answer, _, _ := strings.Cut(string(output), "\x00")
	return answer, err
}

// entrance is a database that takes connections.
type entrance struct{ database, version string }

// enter reaches the server also when the declared database is gone.
func (s server) enter(ctx context.Context) (entrance, error) {
	var first error
	for _, database := range []string{s.Database, "postgres", "template1"} {
		version, err := s.ask(ctx, database, "SHOW server_version")
		// psql tells no reason apart, so the last is shown too.
		if engine.ExitCode(err) == noConnection {
			if first == nil || database == "postgres" {
				first = errors.Join(first, err)
			}
			continue
		}
		if state := sqlState(err); state != noSuchDatabase && state != notPermitted && state != notAuthorized {
			return entrance{database, version}, err
		}
		if first == nil || sqlState(first) == noSuchDatabase {
			first = err
		}
	}
	return entrance{}, first
}

// askServer is for what any database can answer.
func (s server) askServer(ctx context.Context, statement string) (string, error) {
	in, err := s.enter(ctx)
	if err != nil {
		return "", err
	}
	return s.ask(ctx, in.database, statement)
}
