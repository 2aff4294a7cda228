package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

// This is also the API as OpenTofu's store, and the dashboard and the metrics over a store that is no directory.
func TestSealedDestinationsAndNotificationsThroughTheAPIOfARemoteStore(t *testing.T) {
	onRemoteStores(t, func(t *testing.T, newAddress func() string) {
		w := newWorld(t, "tofu")
		w.useStore(newAddress())
		w.module("runner", runnerHCL(w.runnerKey)).apply().ok()
		w.write("app/data.txt", "first")
		site := w.site("--key", "runner.key", "--identity", "ops.identity")
		client := &world{TB: t, dir: w.dir, bin: w.bin, cli: w.cli, ops: w.ops, offline: w.offline}
		client.env = append(slices.Clone(w.env), "AGECASK_STORE="+site.url, "PGPASSWORD=", "AWS_SECRET_ACCESS_KEY=", "TF_VAR_key="+testenv.SecretKey)
		client.hold(w.agecask("token", "create", "--role", "admin").line())

		bucket := testenv.MinIO(t).NewBucket(t, false)
		hook, received := w.webhook("main")
		parts := []string{"variable \"key\" {\n ephemeral = true\n}", w.recipientsHCL(), w.filesHCL("app"), scheduleHCL("app", "app", "bucket"),
			strings.ReplaceAll(hook, "agecask_runner.main.name", `"main"`),
			strings.Replace(bucketHCL("bucket", bucket), fmt.Sprintf("{ env = %q }", bucket.SecretAccessKey.Env), "{\n value_wo = var.key\n value_wo_version = 1\n runners = [\"main\"]\n}", 1)}
		m := client.module("backup", parts...)
		m.apply().ok()
		m.settled()
		client.agecask("backup", "app", "--wait").ok("succeeded")
		id := client.latest().ID
		client.restoreApp("INC-1").apply().ok()
		equal(w, "the restored file", w.read("restored/data.txt"), "first")
		testenv.Eventually(t, "the notification", func() bool { return strings.Contains(received.String(), "INC-1") })
		client.agecask("ls", id, "--identity", "offline.identity").ok("data.txt")
		client.agecask("audit", "verify").ok("Findings: 0")
		_, cursor, _ := strings.Cut(client.agecask("audit", "log", "--limit=2").ok().output(), "add --cursor ")
		client.agecask("audit", "log", "--cursor", cursor).ok("backup.completed")

		shown := site.output() + client.printed.String()
		for path, phrase := range map[string]string{
			"/": "app", "/schedules/app": id, "/backups": id, "/backups/" + id: "agecask_restore_review", "/audit": "restore.completed",
			"/metrics": `agecask_schedule_healthy{schedule="app",workspace="default"} 1`, "/v1/backups": id,
			"/v1/destinations/bucket": "value_wo_version", "/v1/notifications/hook": "value_wo_version",
		} {
			page := site.get(path, site.token)
			equal(w, path+" has "+phrase, strings.Contains(page, phrase), true)
			shown += page
		}
		shown += w.read("backup/terraform.tfstate")
		for _, secret := range []string{testenv.SecretKey, hookPath} {
			equal(w, secret+" was shown", strings.Contains(shown, secret), false)
		}
	})
}
