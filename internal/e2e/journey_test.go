package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"golang.org/x/sys/unix"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
	"github.com/agecask/terraform-provider-agecask/internal/version"
)

const marker = "marker-data-5be1d0"

const shopSchema = `
	CREATE TYPE state AS ENUM ('open', 'paid');
	CREATE TABLE orders (id serial PRIMARY KEY, item text UNIQUE, state state, photo bytea);
	CREATE VIEW paid AS SELECT item FROM orders WHERE state = 'paid';
	INSERT INTO orders (item, state, photo) SELECT '` + marker + ` 🫖 ' || n, 'paid', sha256(n::text::bytea) FROM generate_series(1, 2000) n`

const shopContents = `SELECT md5(string_agg(o::text, ',' ORDER BY id)), count(*), (SELECT count(*) FROM paid), (SELECT last_value FROM orders_id_seq) FROM orders o`

// writeUploads makes a tree with one of each thing that a tree can hold.
func writeUploads(w *world) {
	w.write("uploads/"+marker+".txt", marker)
	w.write("uploads/deep/er/line\nbreak \\ ü", strings.Repeat("text ", 600_000))
	w.write("uploads/sparse", "start")
	must(w, os.Truncate(w.path("uploads/sparse"), 64<<20))
	must(w, os.Mkdir(w.path("uploads/empty"), 0o750))
	must(w, os.Symlink("deep/er", w.path("uploads/link")))
	must(w, os.Link(w.path("uploads", marker+".txt"), w.path("uploads/twin")))
	must(w, os.Chmod(w.path("uploads/twin"), 0o604))
	must(w, unix.Setxattr(w.path("uploads/twin"), "user.colour", []byte("blue"), 0))
}

// describeTree returns all that a restore must bring back.
func describeTree(w *world, dir string) string {
	w.Helper()
	var lines []string
	must(w, filepath.WalkDir(w.path(dir), func(name string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err != nil || unix.Lstat(name, &st) != nil {
			return fmt.Errorf("cannot describe %s: %w", name, err)
		}
		line := fmt.Sprintf("%q %o %d:%d %d", strings.TrimPrefix(name, w.path(dir)), st.Mode, st.Uid, st.Gid, st.Mtim.Nano())
		if link, err := os.Readlink(name); err == nil {
			line += " -> " + link
		} else if content, err := os.ReadFile(name); err == nil {
			colour := make([]byte, 8)
			_, _ = unix.Getxattr(name, "user.colour", colour)
			line += fmt.Sprintf(" %s links=%d holes=%v %q", digest.Of(content), st.Nlink, st.Blocks*512 < st.Size/2, colour)
		}
		lines = append(lines, line)
		return nil
	}))
	return strings.Join(lines, "\n")
}

// recordArguments puts wrappers first on PATH that write down how each tool was called.
func recordArguments(w *world, bin string, tools ...string) {
	for _, tool := range tools {
		w.write("wrappers/"+tool, fmt.Sprintf("#!/bin/sh\necho %s \"$@\" >>%s\nexec %s \"$@\"\n", tool, w.path("arguments"), filepath.Join(bin, tool)))
		must(w, os.Chmod(w.path("wrappers", tool), 0o755))
	}
	w.prependPath(w.path("wrappers"))
}

func requireNoMarkers(w *world, what string, content []byte) {
	w.Helper()
	for _, secret := range []string{marker, "marker-pw", testenv.SecretKey, "AGE-SECRET-KEY"} {
		if bytes.Contains(content, []byte(secret)) {
			w.Errorf("%s holds %q", what, secret)
		}
	}
}

func bucketObjects(w *world, server testenv.S3Server, bucket string) map[string][]byte {
	w.Helper()
	listing, err := server.Client.ListObjectsV2(w.Context(), &s3.ListObjectsV2Input{Bucket: &bucket})
	must(w, err)
	objects := map[string][]byte{}
	for _, o := range listing.Contents {
		got, err := server.Client.GetObject(w.Context(), &s3.GetObjectInput{Bucket: &bucket, Key: o.Key})
		must(w, err)
		objects[*o.Key], err = io.ReadAll(got.Body)
		must(w, errors.Join(err, got.Body.Close()))
	}
	return objects
}

func TestEachEngineComesBackFromEachDestinationAndLeaksNothing(t *testing.T) {
	inBoth(t, func(w *world) {
		minio, server, sqlite := testenv.MinIO(w), testenv.Postgres(w, 18), testenv.Tool(w, "sqlite3")
		bucket, shop := minio.NewBucket(w, false), server.NewDatabase(w, testenv.UniqueName("q3 report"), shopSchema)
		writeUploads(w)
		w.run(sqlite, "notes.db", "PRAGMA journal_mode = WAL; CREATE TABLE notes (text); INSERT INTO notes VALUES ('"+marker+"'), (x'00ff')").ok()
		recordArguments(w, server.Bin, "pg_dump", "pg_restore")
		w.env = append(w.env, "TF_LOG_PROVIDER=trace", "TF_LOG_PATH="+w.path("terraform.log"))

		declarations := []string{w.directoryHCL("disk"), bucketHCL("bucket", bucket),
			w.filesHCL("uploads"), sourceHCL("notes", fmt.Sprintf("sqlite { path = %q }", w.path("notes.db"))), postgresHCL("shop", shop)}
		var restores []string
		for _, destination := range []string{"disk", "bucket"} {
			for source, into := range map[string]string{"uploads": w.path("uploads"), "notes": w.path("notes"), "shop": shop.Database} {
				name := source + "-" + destination
				// Without compression, data that missed encryption would show.
				declarations = append(declarations, scheduleHCL(name, source, destination, "compression_level = 0"))
				restores = append(restores, restoreHCL(name, name, set("schedule", name), set("target", source), set("into", into+"-"+destination)))
			}
		}
		w.declare(declarations...).settled()
		w.once().ok()
		equal(w, "backups", len(w.artifacts()), 6)
		w.agecask("status").ok("shop-bucket ok")

		w.daemon()
		restore := w.module("restore", restores...)
		restore.tf("plan", "-out=plan").ok("6 to add", w.latest().ID, string(w.latest().SHA256), "A dump runs code", "postgres system ")
		restore.tf("apply", "plan").ok()
		restore.settled()
		for _, destination := range []string{"disk", "bucket"} {
			equal(w, "files", describeTree(w, "uploads-"+destination), describeTree(w, "uploads"))
			equal(w, "SQLite", w.run(sqlite, "notes-"+destination, ".dump").line(), w.run(sqlite, "notes.db", ".dump").line())
			equal(w, "PostgreSQL", server.Query(w, shop.Database+"-"+destination, shopContents), server.Query(w, shop.Database, shopContents))
		}
		equal(w, "backups that were restored", len(w.artifacts("--require", "restored")), 6)
		w.agecask("audit", "verify").ok("Findings: 0").without("Not checked")

		objects := bucketObjects(w, minio, bucket.Bucket)
		equal(w, "objects in the bucket", len(objects), 9)
		for key, content := range objects {
			requireNoMarkers(w, key, content)
		}
		for _, place := range []string{"disk", "store", "backup", "restore", "tmp", "terraform.log", "arguments"} {
			must(w, filepath.WalkDir(w.path(place), func(name string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					content, _ := os.ReadFile(name) // the daemon may have just replaced it
					requireNoMarkers(w, name, content)
				}
				return err
			}))
		}
		for line := range strings.Lines(w.printed.String()) {
			if !strings.HasPrefix(line, "INSERT INTO notes") { // this test's own sqlite3
				requireNoMarkers(w, "the output", []byte(line))
			}
		}
		loaded := slices.ContainsFunc(strings.Split(w.read("arguments"), "\n"), func(call string) bool {
			return strings.HasPrefix(call, "pg_restore ") && strings.Contains(call, " --single-transaction") && strings.Contains(call, " --exit-on-error")
		})
		if !loaded || !strings.Contains(w.read("terraform.log"), "restore pending") {
			w.Errorf("the arguments and the log that were searched are not the real ones:\n%s", w.read("arguments"))
		}
	})
}

func byHand(w *world, stem, keys, identity, out string) *process {
	w.Helper()
	w.prependPath(filepath.Dir(testenv.Tool(w, "age")))
	w.prependPath(filepath.Dir(testenv.Tool(w, "ssh-keygen")))
	return w.run(filepath.Join(testenv.Root(), "examples/recovery/by-hand.sh"), stem, keys, identity, out)
}

func TestStockToolsOpenABackupAsDocumented(t *testing.T) {
	w := inTerraform(t)
	server := testenv.Postgres(t, 18)
	shop := server.NewDatabase(t, testenv.UniqueName("shop"), shopSchema)
	writeUploads(w)
	w.prependPath(server.Bin)
	w.declare(w.directoryHCL("disk"), w.filesHCL("uploads"), postgresHCL("shop", shop), scheduleHCL("uploads", "uploads", "disk"), scheduleHCL("shop", "shop", "disk"))
	w.once().ok()
	w.write("kit.txt", w.agecask("kit").line())

	files := "disk/default/uploads/" + w.latest("--source", "uploads").ID
	byHand(w, files, "kit.txt", "offline.identity", "files").ok(`Good "agecask" signature`)
	equal(w, "files", describeTree(w, "files/data"), describeTree(w, "uploads"))

	byHand(w, "disk/default/shop/"+w.latest("--source", "shop").ID, "runner.key.pub", "ops.identity", "database").ok()
	var manifest archive.Manifest
	must(t, json.Unmarshal([]byte(w.read("database/manifest.json")), &manifest))
	copyName := testenv.UniqueName("copy")
	load := strings.ReplaceAll(strings.Join(manifest.ByHand[len(manifest.ByHand)-3:], "\n"), "NEW_NAME", copyName)
	w.env = append(w.env, "PGHOST=127.0.0.1", fmt.Sprint("PGPORT=", server.Port), "PGUSER=admin", "PGPASSWORD="+testenv.Password)
	w.prependPath(server.Bin)
	w.run("sh", "-ec", "cd database\n"+load).ok()
	equal(w, "PostgreSQL", server.Query(t, copyName, shopContents), server.Query(t, shop.Database, shopContents))

	w.write("other.pub", w.agecask("keygen", "runner", "other").line())
	byHand(w, files, "other.pub", "ops.identity", "wrong-signer").exits(255)
	flipByte(w, files+".tar.gz.age")
	byHand(w, files, "kit.txt", "ops.identity", "altered").fails("FAILED")
	equal(w, "decrypted after a failed check", w.exists("wrong-signer/backup.tar.gz") || w.exists("altered/backup.tar.gz"), false)
}

func TestEveryKindOfRecipientOpensItsBackups(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	quantum := w.agecask("keygen", "identity", "--pq", "pq").line()
	for _, kind := range []string{"ed25519", "rsa"} {
		w.run(testenv.Tool(t, "ssh-keygen"), "-q", "-N", "", "-t", kind, "-f", kind).ok()
	}
	// As an editor on Windows would save them.
	for _, name := range []string{"pq", "ed25519", "rsa.pub", "runner.key", "runner.key.pub"} {
		w.write(name, strings.ReplaceAll("# kept by ops\n\n"+w.read(name)+"\n", "\n", "\r\n"))
	}
	schedule := func(name, recipients string) string {
		return strings.Replace(scheduleHCL(name, "app", "disk"), "[agecask_recipient.ops.public_key, agecask_recipient.offline.public_key]", recipients, 1)
	}
	w.runnerKey = w.read("runner.key.pub")
	w.declare(w.directoryHCL("disk"), w.filesHCL("app"), recipientHCL("pq", quantum), recipientHCL("ed", w.read("ed25519.pub")), recipientHCL("rsa", w.read("rsa.pub")),
		schedule("pq", "[agecask_recipient.pq.public_key]"), schedule("ssh", "[agecask_recipient.ed.public_key, agecask_recipient.rsa.public_key]"),
	).settled(`schedule "pq" has only one recipient`)
	w.once().ok()
	for identity, name := range map[string]string{"pq": "pq", "ed25519": "ssh", "rsa": "ssh"} {
		w.restoreFrom(w.latest("--schedule", name).ID, "disk", identity, "from-"+identity).ok()
		equal(w, identity, w.read("from-"+identity+"/data.txt"), "first")
	}
}

func TestTheDemoRunsTwice(t *testing.T) {
	inBoth(t, func(w *world) {
		plugins := filepath.Join("plugins/terraform.local/agecask/agecask", version.Number, runtime.GOOS+"_"+runtime.GOARCH)
		must(w, os.MkdirAll(w.path(plugins), 0o755))
		must(w, os.Link(filepath.Join(w.bin, "terraform-provider-agecask"), w.path(plugins, "terraform-provider-agecask")))
		// The demo takes the first terraform on PATH, and this has it take the CLI under test.
		w.write("cli/.keep", "")
		must(w, os.Symlink(testenv.Tool(w, w.cli), w.path("cli/terraform")))
		for _, dir := range []string{filepath.Dir(testenv.Tool(w, "age")), filepath.Dir(testenv.Tool(w, "sqlite3")), filepath.Dir(testenv.Tool(w, "ssh-keygen")), w.path("cli")} {
			w.prependPath(dir)
		}
		for range 2 {
			w.run("env", "-u", "TMPDIR", filepath.Join(testenv.Root(), "examples/demo/run.sh"), w.path("demo"), w.path("plugins")).ok("2 to add", "Both are back", `Good "agecask" signature`)
		}
	})
}

func TestEveryExampleIsValid(t *testing.T) {
	w := inTerraform(t)
	files, err := filepath.Glob(filepath.Join(testenv.Root(), "examples/*/*/*.tf"))
	must(t, err)
	files = slices.DeleteFunc(files, func(name string) bool { return strings.Contains(name, "/demo/") }) // it is run
	if len(files) == 0 {
		t.Fatal("there are no examples")
	}
	for i, name := range append(files, filepath.Join(testenv.Root(), "examples/provider/provider.tf")) {
		content, err := os.ReadFile(name)
		must(t, err)
		dir := fmt.Sprintf("example-%d-%s", i, filepath.Base(filepath.Dir(name)))
		w.write(dir+"/main.tf", string(content))
		if !bytes.Contains(content, []byte("required_providers")) {
			w.write(dir+"/providers.tf", requiredProviders)
		}
		module{w, dir}.tf("validate").ok()
	}
}
