package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
)

// flavor is MySQL or MariaDB. The programs of one make wrong dumps of the other.
type flavor struct {
	name, client, dumper string
	// oldest is the first release whose dumper knows invisible columns and has this name.
	oldest               version
	clientArgs, dumpArgs []string
	// tls holds the options for each sslmode that its programs can keep to.
	tls map[string]string
	// namesInUTF8 are the kinds whose names the server prints in UTF-8, whatever their definitions are in.
	namesInUTF8 []string
}

var (
	mySQL = &flavor{
		name: "MySQL", client: "mysql", dumper: "mysqldump", oldest: version{8, 0, 23},
		namesInUTF8: []string{"EVENT", "TRIGGER", "PROCEDURE", "FUNCTION"},
		dumpArgs:    []string{"--set-gtid-purged=OFF", "--column-statistics=0"},
		tls: map[string]string{
			"disable": "ssl-mode=DISABLED\nget-server-public-key", "prefer": "ssl-mode=PREFERRED\nget-server-public-key",
			"require": "ssl-mode=REQUIRED", "verify-ca": "ssl-mode=VERIFY_CA", "verify-full": "ssl-mode=VERIFY_IDENTITY",
		},
	}
	mariaDB = &flavor{
		name: "MariaDB", client: "mariadb", dumper: "mariadb-dump", oldest: version{10, 5, 0},
		namesInUTF8: []string{"EVENT"},
		clientArgs:  []string{"--loose-skip-print-query-on-error"},
		tls:         map[string]string{"disable": "skip-ssl", "prefer": "ssl\nskip-ssl-verify-server-cert", "verify-full": "ssl\nssl-verify-server-cert"},
	}
)

// flavorOf takes a server's or a program's version text.
func flavorOf(text string) *flavor {
	if strings.Contains(text, "-MariaDB") {
		return mariaDB
	}
	return mySQL
}

type version [3]int

var versionPattern = regexp.MustCompile(`(?:^|\s)(\d+)\.(\d+)\.(\d+)`)

func versionOf(text string) (v version) {
	if match := versionPattern.FindStringSubmatch(text); match != nil {
		for i := range v {
			v[i], _ = strconv.Atoi(match[i+1])
		}
	}
	return v
}

func (v version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

type tool struct {
	path    string
	version version
}

// findTool passes over MariaDB's programs where they go by MySQL's names.
func (s server) findTool(ctx context.Context, f *flavor, name string) (tool, error) {
	const notFound = 127 // from the pod's shell
	candidates, hint := []string{name}, "in the pod"
	if s.pod == nil {
		candidates, hint = s.env.FindTools(name), "in tool_dirs or on PATH"
	}
	for _, candidate := range candidates {
		output, err := s.program(ctx, candidate, "--no-defaults", "--version").Output()
		if err != nil && engine.ExitCode(err) != notFound {
			return tool{}, err
		}
		if v := versionOf(string(output)); flavorOf(string(output)) == f && slices.Compare(v[:], f.oldest[:]) >= 0 {
			return tool{candidate, v}, nil
		}
	}
	return tool{}, fmt.Errorf("a %s server needs its own %s and %s, %s or newer, and no such %s is installed %s", f.name, f.client, f.dumper, f.oldest, name, hint)
}

// program keeps the runner's own variables and login paths from changing the connection.
func (s server) program(ctx context.Context, path string, args ...string) *engine.Command {
	var env []string
	if s.pod == nil {
		env = slices.DeleteFunc(os.Environ(), func(v string) bool {
			return strings.HasPrefix(v, "MYSQL_") || strings.HasPrefix(v, "MARIADB_") || strings.HasPrefix(v, "LIBMYSQL_")
		})
	}
	env = append(env, "MYSQL_TEST_LOGIN_FILE=/nonexistent")
	return &engine.Command{Context: ctx, Pod: s.pod, Path: path, Args: args, Env: env, Secret: s.password, Censor: withoutRows}
}

var rowQuotation = regexp.MustCompile(`(?s)(entry|near|value:?|string:?|record) '.*`)

// withoutRows cuts a server's error where it starts to quote data, since errors are stored in clear.
func withoutRows(complaints string) string {
	return rowQuotation.ReplaceAllString(complaints, "$1 …")
}

// connection is a server with the client that fits it. Each use of it is a session of its own.
type connection struct {
	server
	flavor    *flavor
	client    string
	variables variables
}

// variables are a server's answer to askVariables.
type variables map[string]string

const askVariables = `SHOW VARIABLES WHERE Variable_name IN ('version', 'server_uuid', 'hostname', 'port', 'datadir',
	'lower_case_table_names', 'partial_revokes', 'log_bin', 'log_bin_trust_function_creators', 'system_versioning_insert_history', 'secure_timestamp')`

func variablesOf(rows [][]string) variables {
	v := variables{}
	for _, row := range rows {
		v[row[0]] = row[len(row)-1]
	}
	return v
}

// serverID makes do with a place for MariaDB, which keeps no id with its data.
func (v variables) serverID() string {
	return cmp.Or(v["server_uuid"], v["hostname"]+":"+v["port"]+" "+v["datadir"])
}

// sameForAnyClient matches a refused login and a server that is not there.
var sameForAnyClient = regexp.MustCompile(`Access denied|ERROR 200[235] `)

// connect tries each client, as only the server can say which of the two it is.
func (s server) connect(ctx context.Context) (connection, error) {
	var failures []error
	for _, f := range []*flavor{mySQL, mariaDB} {
		c, err := s.connectAs(ctx, f)
		if actual := flavorOf(c.variables["version"]); err == nil && actual != f {
			if c, err = s.connectAs(ctx, actual); err != nil {
				return c, fmt.Errorf("%s is a %s server: %w", s.Server(), actual.name, err)
			}
		}
		if err == nil {
			return c, nil
		}
		if sameForAnyClient.MatchString(err.Error()) || len(failures) > 0 && failures[0].Error() == err.Error() {
			failures = []error{err}
			break
		}
		failures = append(failures, err)
	}
	return connection{}, fmt.Errorf("connecting to %s: %w", s.Server(), errors.Join(failures...))
}

func (s server) connectAs(ctx context.Context, f *flavor) (connection, error) {
	client, err := s.findTool(ctx, f, f.client)
	if err != nil {
		return connection{}, err
	}
	if f.tls[s.TLSMode()] == "" {
		return connection{}, fmt.Errorf("the programs of %s cannot keep to sslmode %s; they insist on TLS only with verify-full", f.name, s.TLSMode())
	}
	c := connection{server: s, flavor: f, client: client.path}
	rows, err := c.ask(ctx, "", askVariables)
	c.variables = variablesOf(rows)
	return c, err
}

var escapeOption = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`)

// command passes the connection in the only option file that the program reads.
func (c connection) command(ctx context.Context, program string, args ...string) *engine.Command {
	options := [][2]string{{"protocol", "tcp"}, {"host", c.HostName()}, {"port", c.PortNumber()}}
	if path.IsAbs(c.Host) {
		options = [][2]string{{"protocol", "socket"}, {"host", "localhost"}, {"socket", c.Host}}
	}
	options = append(options, [][2]string{{"user", c.User}, {"ssl-ca", c.SSLRootCert}, {"ssl-cert", c.SSLCert}, {"ssl-key", c.SSLKey}}...)
	file := "[client]\ndefault-character-set=utf8mb4\nmax-allowed-packet=1G\n"
	for _, option := range options {
		if option[1] != "" {
			file += option[0] + `="` + escapeOption.Replace(option[1]) + "\"\n"
		}
	}
	// An empty password is given too, or a pod's own MYSQL_PWD would go to the declared host.
	file += `password="` + escapeOption.Replace(c.password.Reveal()) + "\"\n" + c.flavor.tls[c.TLSMode()] + "\n"
	cmd := c.program(ctx, program, append([]string{"--defaults-file=" + engine.PrivatePath}, args...)...)
	cmd.Private, cmd.Vigil = []byte(file), c.vigil()
	if !strings.HasPrefix(c.TLSMode(), "verify-") { // MariaDB's programs would spend most of a short session on reading the system's CAs
		cmd.Env = append(cmd.Env, "SSL_CERT_FILE=/dev/null")
	}
	return cmd
}

const connectLimit = 15 * time.Second

// session is the client, which stops at the first error and takes no command that reaches its own host.
func (c connection) session(ctx context.Context, database string, args ...string) *engine.Command {
	args = slices.Concat(c.flavor.clientArgs, []string{
		"--batch", "--skip-column-names", "--binary-mode", "--comments", "--local-infile=0", "--skip-reconnect",
		fmt.Sprintf("--connect-timeout=%.0f", connectLimit.Seconds()),
		fmt.Sprintf("--init-command=SET SESSION lock_wait_timeout = %.0f, sql_select_limit = ~0", c.LockLimit().Seconds()),
	}, args)
	if database != "" {
		args = append(args, "--database="+database)
	}
	return c.command(ctx, c.client, args...)
}

var unescapeField = strings.NewReplacer(`\\`, `\`, `\t`, "\t", `\n`, "\n", `\0`, "\x00")

// ask returns the rows of all the statements.
func (c connection) ask(ctx context.Context, database, statements string) ([][]string, error) {
	cmd := c.session(ctx, database)
	cmd.Stdin = strings.NewReader(statements)
	return rowsOf(cmd)
}

func rowsOf(session *engine.Command) ([][]string, error) {
	output, err := session.Output()
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for line := range strings.Lines(string(output)) {
		row := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		for i := range row {
			row[i] = unescapeField.Replace(row[i])
		}
		rows = append(rows, row)
	}
	return rows, nil
}

func (c connection) column(ctx context.Context, database, statements string) ([]string, error) {
	rows, err := c.ask(ctx, database, statements)
	values := make([]string, len(rows))
	for i, row := range rows {
		values[i] = row[0]
	}
	return values, err
}

// foldsNames reports whether the server takes Shop and shop for one name.
func (c connection) foldsNames() bool { return c.variables["lower_case_table_names"] != "0" }

func sameName(fold bool, a, b string) bool { return a == b || fold && strings.EqualFold(a, b) }
