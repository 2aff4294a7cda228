package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/queue"
	"github.com/agecask/terraform-provider-agecask/internal/review"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/token"
)

const fixtureNotes = "first\ntea 🫖"

func loads[T any](key store.Key, data []byte) error {
	_, err := store.Decode[T](key, data)
	return err
}

// recordKinds has the type of each kind of record, by its role and kind.
var recordKinds = map[string]func(store.Key, []byte) error{
	"client/runner": loads[declared.Record[spec.Runner]], "client/recipient": loads[declared.Record[spec.Recipient]],
	"client/destination": loads[declared.Record[spec.Destination]], "client/source": loads[declared.Record[spec.Source]],
	"client/schedule": loads[declared.Record[spec.Schedule]], "client/drill": loads[declared.Record[spec.Drill]],
	"client/hold": loads[declared.Record[spec.Hold]], "client/notification": loads[declared.Record[spec.Notification]],
	"client/token": loads[token.Record], "client/revocation": loads[token.Revocation],
	"client/request": loads[queue.Waiting], "client/review-use": loads[string], "client/changed": loads[struct{}], "client/redeclared": loads[struct{}],

	"runner/catalog": loads[catalog.Entry], "runner/catalog-by-schedule": loads[struct{}], "runner/catalog-by-source": loads[struct{}], "runner/catalog-held": loads[struct{}],
	"runner/run": loads[queue.Run], "runner/slot": loads[queue.Slot], "runner/probe": loads[queue.Probe], "runner/presence": loads[queue.Presence],
	"runner/news": loads[queue.News], "runner/chore": loads[string], "runner/established": loads[spec.Location],
	"runner/receipt": loads[review.Receipt], "runner/recent-restores": loads[[]review.Outcome],
	"runner/trail-head": loads[archive.TrailHead], "runner/recorded-tokens": loads[struct{}], "runner/recorded-revisions": loads[map[spec.Kind]map[string]int],
	"runner/progress": loads[struct {
		Run string `json:"run"`
		queue.Progress
	}],

	// These types are private. The proof below reads the first three, and package notify has a test for the last.
	"client/installation": loads[any], "runner/trail": loads[any], "runner/trail-index": loads[any], "runner/notification": loads[any],
}

// inEachFixture runs a test on a copy of each folder of testdata/fixtures.
func inEachFixture(t *testing.T, test func(*testing.T, func(*testing.T) *world)) {
	t.Parallel()
	for _, dir := range testenv.Fixtures(t, "store") {
		dir = filepath.Dir(dir)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			test(t, func(t *testing.T) *world {
				w := inTerraform(t)
				must(t, os.CopyFS(w.path("fixture"), os.DirFS(dir)))
				w.env = append(w.env, "AGECASK_STORE="+w.path("fixture/store"))
				return w
			})
		})
	}
}

// loadEveryRecord returns how many a directory store has.
func (w *world) loadEveryRecord(dir string) (count int) {
	w.Helper()
	must(w, fs.WalkDir(os.DirFS(w.path(dir)), ".", func(name string, _ fs.DirEntry, err error) error {
		key, isRecord := strings.CutSuffix(name, ".json")
		if err != nil || !isRecord {
			return err
		}
		count++
		load := recordKinds[strings.Join(strings.Split(key, "/")[1:3], "/")]
		if load == nil {
			return fmt.Errorf("%s is of a kind that the test has no type for", key)
		}
		return load(store.Key(key), []byte(w.read(filepath.Join(dir, name))))
	}))
	return count
}

func (w *world) provenSchedules(args ...string) string {
	w.Helper()
	var names []string
	for _, a := range w.artifacts(args...) {
		equal(w, a.ID+" is proven", a.Proven, true)
		names = append(names, a.Schedule)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestStoreOfEveryReleaseLoadsAndProvesItsBackups(t *testing.T) {
	inEachFixture(t, func(t *testing.T, open func(*testing.T) *world) {
		w := open(t)
		equal(w, "it has records", w.loadEveryRecord("fixture/store") > 0, true)
		equal(w, "what the store proves", w.provenSchedules(), "clickhouse command files mysql postgres sqlite store")
		equal(w, "what the signatures prove", w.provenSchedules(fromFixture...), w.provenSchedules())
		w.agecask("audit", "verify").ok("Findings: 0")
	})
}

var fromFixture = []string{"--from", "fixture/backups", "--signer", "fixture/runner.key.pub"}

// fixtureEngines restore a backup through their real engine, and return its notes.
var fixtureEngines = map[string]func(w *world, restore func(into string, more ...string)) string{
	"files": func(w *world, restore func(string, ...string)) string {
		restore("copy")
		return w.read("copy/shown")
	},
	"sqlite": func(w *world, restore func(string, ...string)) string {
		restore("copy.db")
		return w.run(testenv.Tool(w, "sqlite3"), "copy.db", selectNotes).line()
	},
	"postgres": func(w *world, restore func(string, ...string)) string {
		server, name := testenv.Postgres(w, 18), testenv.UniqueName("fixture")
		w.prependPath(server.Bin)
		w.env = append(w.env, "PGPASSWORD="+testenv.Password)
		restore(fmt.Sprintf("postgres://admin@127.0.0.1:%d/%s", server.Port, name))
		return server.Query(w, name, selectNotes)
	},
	"mysql": func(w *world, restore func(string, ...string)) string {
		server, name := testenv.MySQL(w), testenv.UniqueName("fixture")
		w.withMySQL(server)
		restore(fmt.Sprintf("mysql://admin@127.0.0.1:%d/%s", server.Port, name))
		return server.Query(w, name, selectNotes)
	},
	"clickhouse": func(w *world, restore func(string, ...string)) string {
		server, minio, name := testenv.ClickHouse(w), testenv.MinIO(w), testenv.UniqueName("fixture")
		w.env = append(w.env, "AWS_ENDPOINT_URL="+minio.Endpoint, "CLICKHOUSE_PASSWORD="+testenv.Password,
			"STAGING_ACCESS_KEY_ID="+testenv.AccessKey, "STAGING_SECRET_ACCESS_KEY="+testenv.SecretKey)
		restore(strings.Replace(server.URL, "://", "://admin@", 1) + "/" + name + "?staging=s3://" + minio.NewBucket(w, false).Bucket)
		return server.Run(w, name, selectNotes)
	},
	"command": func(w *world, restore func(string, ...string)) string {
		w.write("host.hcl", programsConfig)
		must(w, os.Mkdir(w.path("notes"), 0o700))
		restore("notes/copy", "--config", "host.hcl")
		return w.read("notes/copy")
	},
	"store": func(w *world, restore func(string, ...string)) string {
		restore("copy")
		w.loadEveryRecord("copy")
		w.env = append(w.env, "AGECASK_STORE="+w.path("copy"))
		equal(w, "what the new store proves", w.provenSchedules(), "clickhouse command files mysql postgres sqlite")
		w.restoreFixture(w.latest("--schedule", "files").ID, "files")
		return w.read("files/shown")
	},
}

const (
	selectNotes     = "SELECT note FROM shown ORDER BY id"
	fixtureIdentity = "--identity=fixture/public-test.identity"
)

func (w *world) restoreFixture(id, into string, more ...string) {
	w.Helper()
	w.agecask(slices.Concat([]string{"restore", id, fixtureIdentity, "--yes", "--into", into}, fromFixture, more)...).ok()
}

func TestBackupsOfEveryReleaseRestore(t *testing.T) {
	inEachFixture(t, func(t *testing.T, open func(*testing.T) *world) {
		for name, notesOf := range fixtureEngines {
			t.Run(name, func(t *testing.T) {
				w := open(t)
				id := w.latest("--schedule", name).ID
				w.agecask(append([]string{"verify", id, fixtureIdentity}, fromFixture...)...).ok("decrypts").without("not proven")
				equal(w, "it lists members", w.agecask(append([]string{"ls", id, fixtureIdentity}, fromFixture...)...).line() != "", true)
				equal(w, "the notes", notesOf(w, func(into string, more ...string) { w.restoreFixture(id, into, more...) }), fixtureNotes)
			})
		}
	})
}
