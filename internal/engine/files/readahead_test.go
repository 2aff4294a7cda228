package files_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
)

// crowd makes enough tiny files, xaa to xxb, that they and their neighbours are read ahead.
const crowd = "seq 600 | split -l 1; "

func TestFilesThatAreReadAheadComeBackIdentical(t *testing.T) {
	f := newFixture(t, crowd+"ln xab xzz; chmod 751 xac; : > xad; seq 9000 > xae; truncate -s 12K xaf; head -c 16384 /dev/urandom > xag; head -c 16383 /dev/urandom > xah")
	equal(t, "the tree", describe(t, f.copy(t)), describe(t, f.Path))
}

func TestReadingAheadTakesNothingThatIsLeftOut(t *testing.T) {
	f := newFixture(t, crowd+"echo secret | tee runner.key excluded .agecask-partial-X")
	f.Exclude, f.Env.Own = []string{"excluded"}, []engine.OwnPath{{Path: f.in("runner.key"), What: "the runner's key"}}
	enginetest.OpenSQLite(t, f.in("app.db"), inWAL+"CREATE TABLE t AS SELECT 'committed' x")
	restored := f.copy(t)
	others, _, _ := strings.Cut(names(t, restored), " xaa ")
	equal(t, "names", others, "app.db")
	equal(t, "contents", enginetest.SQLite(t, filepath.Join(restored, "app.db"), contents), "ok\ncommitted")
	f.WantNote("runner.key", "the runner's key")
}

func TestAnUnreadableFileAmongManyFails(t *testing.T) {
	if rerunUnprivileged(t) {
		return
	}
	f := newFixture(t, crowd+"chmod 0 xab")
	_, err := f.TryBackUp(t.Context(), f.source())
	enginetest.WantError(t, err, f.in("xab"), "permission denied")
}
