package e2e

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const requiredProviders = `terraform {
  required_providers { agecask = { source = "terraform.local/agecask/agecask" } }
}
`

// module is a root module with a state of its own.
type module struct {
	*world
	name string
}

func (w *world) module(name string, parts ...string) module {
	w.Helper()
	w.write(filepath.Join(name, "main.tf"), requiredProviders+strings.Join(parts, "\n"))
	return module{w, name}
}

func (m module) tf(command string, args ...string) *process {
	m.Helper()
	return m.run(testenv.Tool(m, m.cli), append([]string{"-chdir=" + m.name, command, "-no-color"}, args...)...)
}

func (m module) apply(args ...string) *process {
	m.Helper()
	return m.tf("apply", append([]string{"-auto-approve"}, args...)...)
}

// settled requires an empty plan.
func (m module) settled(phrases ...string) {
	m.Helper()
	m.tf("plan", "-detailed-exitcode").ok(phrases...)
}

func runnerHCL(key string, more ...string) string {
	return fmt.Sprintf("resource \"agecask_runner\" \"main\" {\n name = \"main\"\n public_key = %q\n%s\n}", key, strings.Join(more, "\n"))
}

func recipientHCL(name, key string) string {
	return fmt.Sprintf("resource \"agecask_recipient\" %q {\n name = %[1]q\n public_key = %q\n}", name, key)
}

func (w *world) recipientsHCL() string {
	return recipientHCL("ops", w.ops) + "\n" + recipientHCL("offline", w.offline)
}

func destinationHCL(name string, body ...string) string {
	return fmt.Sprintf("resource \"agecask_destination\" %q {\n name = %[1]q\n%s\n}", name, strings.Join(body, "\n"))
}

func (w *world) directoryHCL(name string, more ...string) string {
	return destinationHCL(name, append(more, fmt.Sprintf("directory { path = %q }", w.path(name)))...)
}

func bucketHCL(name string, s *spec.S3) string {
	return destinationHCL(name, fmt.Sprintf(`s3 {
    bucket     = %q
    prefix     = "/prod/"
    endpoint   = %q
    allow_http = true
    access_key_id { env = %q }
    secret_access_key { env = %q }
  }`, s.Bucket, s.Endpoint, s.AccessKeyID.Env, s.SecretAccessKey.Env))
}

func sourceHCL(name, block string) string {
	return fmt.Sprintf("resource \"agecask_source\" %q {\n name = %[1]q\n runner = \"main\"\n%s\n}", name, block)
}

func (w *world) filesHCL(name string, more ...string) string {
	return sourceHCL(name, fmt.Sprintf("files {\n path = %q\n%s\n}", w.path(name), strings.Join(more, "\n")))
}

func postgresHCL(name string, p *spec.Postgres) string {
	return sourceHCL(name, fmt.Sprintf("postgres {\n host = %q\n port = %d\n database = %q\n user = %q\n password { env = %q }\n}", p.Host, *p.Port, p.Database, p.User, p.Password.Env))
}

// scheduleHCL backs up a source daily to a destination, for both recipients.
func scheduleHCL(name, source, destination string, more ...string) string {
	return fmt.Sprintf(`resource "agecask_schedule" %q {
  name         = %[1]q
  source       = agecask_source.%s.name
  destinations = [%s]
  recipients   = [agecask_recipient.ops.public_key, agecask_recipient.offline.public_key]
  every        = "1d"
%s
}`, name, source, `"`+strings.ReplaceAll(destination, ",", `", "`)+`"`, strings.Join(more, "\n"))
}

// declare applies the runner and the recipients, with more.
func (w *world) declare(parts ...string) module {
	w.Helper()
	m := w.module("backup", append(parts, runnerHCL(w.runnerKey), w.recipientsHCL())...)
	m.apply().ok()
	return m
}

// appHCL backs up the folder "app" to the directory "disk".
func (w *world) appHCL() string {
	return strings.Join([]string{w.directoryHCL("disk"), w.filesHCL("app"), scheduleHCL("app", "app", "disk")}, "\n")
}

// withApp makes the first backup of a small folder, and returns its id.
func (w *world) withApp() string {
	w.Helper()
	w.write("app/data.txt", "first")
	w.declare(w.appHCL())
	w.once().ok()
	return w.latest().ID
}

func restoreHCL(label, requestID string, review ...string) string {
	return fmt.Sprintf(`data "agecask_restore_review" %q {
%s
}
resource "agecask_restore" %[1]q {
  request_id = %[3]q
  review     = data.agecask_restore_review.%[1]s.token
}`, label, strings.Join(review, "\n"), requestID)
}

func set(name, value string) string { return fmt.Sprintf("%s = %q", name, value) }

// restoreApp is a module that restores the folder "app" as "restored": its latest backup, unless review names one.
func (w *world) restoreApp(requestID string, review ...string) module {
	w.Helper()
	if !strings.Contains(strings.Join(review, " "), "artifact =") {
		review = append(review, set("source", "app"))
	}
	return w.module("restore", restoreHCL("it", requestID, append(review, set("target", "app"), set("into", w.path("restored")))...))
}
