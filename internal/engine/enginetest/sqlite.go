package enginetest

import (
	"bufio"
	"io"
	"os/exec"
	"sync"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv" //nolint:depguard // only tests link this package
)

// SQLite runs statements with the stock sqlite3 program, and returns their rows.
func SQLite(t testing.TB, path, sql string) string {
	t.Helper()
	return output(t, exec.Command(testenv.Tool(t, "sqlite3"), "-bail", "-cmd", ".timeout 60000", path, sql))
}

// Application is another process that has a database open. SQLite's locks do not work within one.
type Application struct {
	stdin io.Writer
	// Crash kills the process, and leaves its files as they are.
	Crash func()
}

// OpenSQLite returns once a process has run the statements. It keeps the database open.
func OpenSQLite(t testing.TB, path, sql string) Application {
	t.Helper()
	cmd := exec.Command(testenv.Tool(t, "sqlite3"), "-bail", "-cmd", ".timeout 60000", path)
	stdin, err := cmd.StdinPipe()
	testenv.Must(t, err)
	stdout, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	app := Application{stdin, sync.OnceFunc(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })}
	t.Cleanup(app.Crash)
	_, err = io.WriteString(stdin, sql+";\nSELECT 'ready';\n")
	testenv.Must(t, err)
	for lines := bufio.NewScanner(stdout); lines.Text() != "ready"; {
		if !lines.Scan() {
			t.Fatalf("sqlite3 failed on: %s", sql)
		}
	}
	return app
}

// Repeat has the process run lines that print nothing, until it crashes or the test ends.
func (a Application) Repeat(lines string) {
	go func() {
		for {
			if _, err := io.WriteString(a.stdin, lines+"\n"); err != nil {
				return
			}
		}
	}()
}
