package testenv

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

// MySQLServer is a running MySQL or MariaDB server, on which "admin" has all privileges.
type MySQLServer struct {
	Port                         int
	Socket, Certificate, Key     string
	ClientProgram, DumperProgram string
}

var mysqlServer, mariaDBServer shared[MySQLServer]

// MySQL returns the package's MySQL server, which keeps a binary log with GTIDs.
func MySQL(t testing.TB) MySQLServer {
	t.Helper()
	s, server := MySQLServer{ClientProgram: Tool(t, "mysql"), DumperProgram: Tool(t, "mysqldump")}, Tool(t, "mysqld")
	return mysqlServer.get(t, func() (MySQLServer, error) {
		return s.start([]string{server, "--initialize-insecure"}, []string{server, "--mysqlx=OFF", "--sync-binlog=0", "--performance-schema=OFF"})
	})
}

// MariaDB returns the package's MariaDB server.
func MariaDB(t testing.TB) MySQLServer {
	t.Helper()
	s, server := MySQLServer{ClientProgram: Tool(t, "mariadb"), DumperProgram: Tool(t, "mariadb-dump")}, Tool(t, "mariadbd")
	install := []string{Tool(t, "mariadb-install-db"), "--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=8M"}
	if strings.HasPrefix(server, filepath.Join(Root(), ".tools")) {
		install = append(install, "--basedir="+filepath.Join(server, "..", "..", "usr"))
	}
	return mariaDBServer.get(t, func() (MySQLServer, error) {
		return s.start(install, []string{server, "--innodb-log-file-size=8M", "--debug-no-sync"})
	})
}

func (s MySQLServer) start(install, server []string) (MySQLServer, error) {
	dir, dirErr := serverDir()
	ports, portErr := freePorts(1)
	me, userErr := user.LookupId(strconv.Itoa(os.Geteuid()))
	err := errors.Join(dirErr, portErr, userErr)
	if err != nil {
		return s, err
	}
	if s.Certificate, s.Key, err = WriteCertificate(dir); err != nil {
		return s, err
	}
	s.Port, s.Socket = ports[0], filepath.Join(dir, "socket")
	command := func(words []string, more ...string) *exec.Cmd {
		cmd := exec.Command(words[0], slices.Concat([]string{
			"--no-defaults", "--datadir=" + filepath.Join(dir, "data"), "--skip-name-resolve", "--innodb-flush-method=nosync", "--innodb-flush-log-at-trx-commit=0",
		}, words[1:], more)...)
		cmd.SysProcAttr = serverAttributes(false)
		return cmd
	}
	if output, err := command(install).CombinedOutput(); err != nil {
		return s, fmt.Errorf("%s: %w\n%s", install[0], err, output)
	}
	cmd := command(server, "--user="+me.Username, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.Port), "--socket="+s.Socket,
		"--ssl-cert="+s.Certificate, "--ssl-key="+s.Key, "--ssl-ca="+s.Certificate)
	if err := serve(cmd, dir, syscall.SIGKILL, func() bool { _, err := s.TryQuery("", "DO 1"); return err == nil }); err != nil {
		return s, err
	}
	_, err = s.TryQuery("", createUser("admin")+"GRANT ALL ON *.* TO admin WITH GRANT OPTION")
	return s, err
}

func createUser(name string) string {
	return "CREATE USER " + name + " IDENTIFIED BY '" + strings.NewReplacer(`\`, `\\`, `'`, `''`).Replace(Password) + "';"
}

// Client returns a session of root's, not yet started, that prints rows with tabs between the columns.
func (s MySQLServer) Client(database string) *exec.Cmd {
	cmd := exec.Command(s.ClientProgram, "--no-defaults", "--socket="+s.Socket, "--user=root", "--default-character-set=utf8mb4",
		"--batch", "--raw", "--unbuffered", "--skip-column-names", "--binary-mode", "--comments", "--database="+database)
	cmd.Env = []string{} // without a MYSQL_PWD that a test has set
	return cmd
}

// TryQuery runs statements in a session of their own, and returns all their rows.
func (s MySQLServer) TryQuery(database, sql string) (string, error) {
	var complaints bytes.Buffer
	cmd := s.Client(database)
	cmd.Stdin, cmd.Stderr = strings.NewReader(sql), &complaints
	output, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, &complaints)
	}
	return strings.TrimSuffix(string(output), "\n"), err
}

// Query is TryQuery, and fails the test on an error.
func (s MySQLServer) Query(t testing.TB, database, sql string) string {
	t.Helper()
	rows, err := s.TryQuery(database, sql)
	Must(t, err)
	return rows
}

// Settings are a source's, for a database that need not exist.
func (s MySQLServer) Settings(database string) spec.MySQL {
	return spec.MySQL{Host: "127.0.0.1", Port: &s.Port, Database: database, User: "admin", Password: &spec.Secret{Env: PasswordVariable}}
}

// NewDatabase makes a database and runs statements in it.
func (s MySQLServer) NewDatabase(t testing.TB, name, sql string) {
	t.Helper()
	s.Query(t, "", "CREATE DATABASE `"+strings.ReplaceAll(name, "`", "``")+"` CHARACTER SET utf8mb4")
	s.Query(t, name, sql)
}

// NewUser makes a user with the tests' password, and grants it each "PRIVILEGES ON OBJECT".
func (s MySQLServer) NewUser(t testing.TB, grants ...string) string {
	t.Helper()
	name := UniqueName("user")
	sql := createUser(name)
	for _, grant := range grants {
		sql += "GRANT " + grant + " TO " + name + ";"
	}
	s.Query(t, "", sql)
	return name
}

// Has reports whether a database exists.
func (s MySQLServer) Has(t testing.TB, database string) bool {
	t.Helper()
	return slices.Contains(strings.Split(s.Query(t, "", "SHOW DATABASES"), "\n"), database)
}
