package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// inModules declares the schedules "daily" and "weekly" of the folder "app", with for_each in a child module.
func (w *world) inModules(settings string) module {
	w.write("app/data.txt", "first")
	w.module("backup/schedules", fmt.Sprintf(`resource "agecask_schedule" "each" {
  for_each     = toset(["daily", "weekly"])
  name         = each.key
  source       = "app"
  destinations = ["disk"]
  recipients   = [%q]
  every        = "1d"
}`, w.ops))
	m := w.module("backup", "terraform {\n"+settings+"\n}", runnerHCL(w.runnerKey), w.recipientsHCL(), w.directoryHCL("disk"), w.filesHCL("app"),
		"module \"schedules\" {\n source = \"./schedules\"\n depends_on = [agecask_recipient.ops, agecask_source.app, agecask_destination.disk]\n}")
	// Only an installed provider lets init pass without a registry.
	platform := "mirror/terraform.local/agecask/agecask/1.0.0/" + runtime.GOOS + "_" + runtime.GOARCH
	must(w, os.MkdirAll(w.path(platform), 0o755))
	w.write(platform+"/terraform-provider-agecask", "")
	w.write("terraformrc", strings.TrimSuffix(w.read("terraformrc"), "}\n")+fmt.Sprintf("filesystem_mirror { path = %q }\n}\n", w.path("mirror")))
	m.tf("init").ok()
	m.apply().ok()
	return m
}

// behindTerraformsBack writes a declaration into the directory store.
func behindTerraformsBack[T spec.Declaration](w *world, declaration T) {
	s, err := store.OpenDirectory(w.path("store"))
	must(w, err)
	workspace, err := store.Connect(w.Context(), s, "default")
	must(w, err)
	record, err := declared.Get[T](w.Context(), workspace, declaration.DeclaredName())
	if must(w, err); record.Revision() == 0 {
		_, err = declared.Create(w.Context(), workspace, declaration, "mallory")
	} else {
		_, err = declared.Update(w.Context(), workspace, declaration, record.Revision(), "mallory")
	}
	must(w, err)
}

func (w *world) straySchedule(name string) spec.Schedule {
	return spec.Schedule{Name: name, Source: "app", Destinations: []string{"disk"}, Recipients: []string{w.ops}, Every: "1d"}
}

func (w *world) backedUp() string {
	var names []string
	for _, a := range w.artifacts() {
		names = append(names, a.Schedule)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

// holdLock starts a destroy, which keeps the state locked while it waits for an answer.
func (m module) holdLock() (release func()) {
	cmd, asked := exec.Command(testenv.Tool(m, m.cli), "-chdir="+m.name, "destroy", "-no-color", "-target=module.schedules"), &transcript{}
	environment.RLock()
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = m.dir, append(os.Environ(), m.env...), asked, asked
	environment.RUnlock()
	answer, err := cmd.StdinPipe()
	must(m, err)
	must(m, cmd.Start())
	release = func() { _, _ = io.WriteString(answer, "no\n"); _ = cmd.Wait() }
	m.Cleanup(release)
	testenv.Eventually(m, "the question", func() bool { return strings.Contains(asked.String(), "Enter a value") })
	return release
}

func TestDaemonRunsOnlyWhatAStateHas(t *testing.T) {
	for name, backend := range map[string]func(*world) (settings, address string){
		"local": func(*world) (string, string) { return "", "backup/terraform.tfstate" },
		"s3": func(w *world) (string, string) {
			server := testenv.MinIO(w)
			bucket := server.NewBucket(w, false).Bucket
			return fmt.Sprintf(`backend "s3" {
  bucket       = %q
  key          = "team/backup.tfstate"
  region       = "us-east-1"
  endpoints    = { s3 = %q }
  use_lockfile = true
  use_path_style              = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}`, bucket, server.Endpoint), "s3://" + bucket + "/team/backup.tfstate?endpoint=" + server.Endpoint
		},
		"pg": func(w *world) (string, string) {
			server, database := testenv.Postgres(w, 18), testenv.UniqueName("states")
			server.NewDatabase(w, database, "SELECT 1")
			address := fmt.Sprintf("postgres://admin@127.0.0.1:%d/%s?sslmode=disable", server.Port, database)
			return fmt.Sprintf("backend \"pg\" {\n conn_str = %q\n}", address), address
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBoth(t, func(w *world) {
				w.logIn()
				settings, address := backend(w)
				m := w.inModules(settings)
				behindTerraformsBack(w, w.straySchedule("stray"))
				behindTerraformsBack(w, w.straySchedule("weekly"))
				leftOut := []string{`schedule "stray" is left out: mallory wrote its revision 1, and Terraform's state does not have it`, "state has revision 1"}
				w.once("--terraform-state", address).fails(leftOut...)
				equal(w, "backups", w.backedUp(), "daily")
				w.agecask("status").ok(leftOut...)

				release := m.holdLock()
				w.agecask("backup", "daily").ok()
				w.once("--terraform-state", address).fails(leftOut...)
				equal(w, "backups while it is locked", w.backedUp(), "daily daily")
				w.agecask("status").ok("stays in force: it is locked")
				release()
			})
		})
	}
}

func TestDaemonFollowsSeveralStatesAndKeepsTheLastGoodSet(t *testing.T) {
	w := inTerraform(t)
	const first, second = "backup/terraform.tfstate", "team/terraform.tfstate"
	m := w.inModules("")
	daemon := w.agecask("daemon", "--key", "runner.key", "--terraform-state", first, "--terraform-state", second)
	w.await(daemon, "has never been read, so nothing in it is run: it does not exist")
	w.module("team", fmt.Sprintf("resource \"agecask_schedule\" \"it\" {\n name = \"team\"\n source = \"app\"\n destinations = [\"disk\"]\n recipients = [%q]\n every = \"1d\"\n}", w.ops)).apply().ok()
	testenv.Eventually(t, "the backups of both states", func() bool { return w.backedUp() == "daily team weekly" })

	good := w.read(first)
	for trouble, text := range map[string]string{"it is not a whole state file": good[:len(good)/2], "it is empty": ""} {
		w.write(first, text)
		w.await(daemon, "stays in force: "+trouble)
		w.agecask("backup", "daily", "--wait").ok()
	}
	w.agecask("status").fails("stays in force")
	w.write(first, good)

	// A source that is pointed elsewhere stops its schedules, until an apply puts it back.
	w.write("private/key", "not for the backup")
	behindTerraformsBack(w, spec.Source{Name: "app", Runner: "main", Files: &spec.Files{Path: w.path("private")}})
	w.agecask("backup", "daily", "--wait").fails(`source "app" is left out`)
	m.apply().ok("1 changed")
	w.agecask("backup", "daily", "--wait").ok()
	w.agecask("status").ok().without("left out")
}

func TestEncryptedStateKeepsTheLastGoodSet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "tofu")
	m := w.inModules("")
	w.once("--terraform-state", "backup/terraform.tfstate").ok()
	w.write("backup/encryption.tf", `terraform {
  encryption {
    key_provider "pbkdf2" "it" {
      passphrase = "correct horse battery staple"
      iterations = 200000
    }
    method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
    method "unencrypted" "before" {}
    state {
      method = method.aes_gcm.it
      fallback { method = method.unencrypted.before }
    }
  }
}
resource "terraform_data" "change" {}`)
	m.apply().ok()
	w.agecask("backup", "daily").ok()
	w.once("--terraform-state", "backup/terraform.tfstate").ok("stays in force: it is encrypted")
	equal(w, "backups", w.backedUp(), "daily daily weekly")

	w.once().ok()
	w.agecask("status").ok().without("Terraform state")
}

func TestHoldsAndRevocationsCountWithoutTheState(t *testing.T) {
	w := inTerraform(t)
	w.write("app/data.txt", "first")
	w.declare(w.appHCL())
	once := func() *process { return w.once("--terraform-state", "backup/terraform.tfstate") }
	once().ok()
	id := w.latest().ID
	behindTerraformsBack(w, spec.Hold{Name: "evidence", Artifact: id})
	w.agecask("delete", id, "--yes").ok()
	once().fails("evidence")
	equal(w, "the held backup", w.latest().ID, id)
	equal(w, "holds on record", len(w.records("--type", "hold.placed")), 1)

	other := w.agecask("keygen", "runner", "other.key").line()
	behindTerraformsBack(w, spec.Runner{Name: "main", PublicKey: other, RevokedKeys: []spec.RevokedKey{{PublicKey: w.runnerKey}}})
	once().fails("revoked")
}
