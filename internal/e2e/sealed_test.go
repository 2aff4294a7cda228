package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestASealedSecretWorksFromTheFirstApplyAndOnlyWhereItWasSealedFor(t *testing.T) {
	inBoth(t, func(w *world) {
		server := testenv.Postgres(w, 18)
		w.prependPath(server.Bin)
		shop := server.NewDatabase(w, testenv.UniqueName("shop"), "CREATE TABLE t AS SELECT 1")
		w.env = append(w.env, "TF_VAR_password="+testenv.Password+"\r\n")
		source := strings.Replace(postgresHCL("shop", shop), fmt.Sprintf("{ env = %q }", shop.Password.Env),
			"{\n value_wo = var.password\n value_wo_version = 1\n runners = [agecask_runner.main.name]\n}", 1)
		parts := []string{"variable \"password\" {\n ephemeral = true\n}", w.directoryHCL("disk"), source, scheduleHCL("shop", "shop", "disk"), w.recipientsHCL()}
		m := w.module("backup", append(parts, runnerHCL(w.runnerKey))...)
		m.tf("plan", "-out=saved").ok()
		m.tf("apply", "saved").ok()
		m.settled()
		w.once().ok("backup succeeded")
		w.agecask("check").fails("is sealed, so only a daemon")

		rotated := w.agecask("keygen", "runner", "new.key").line()
		m = w.module("backup", append(parts, runnerHCL(rotated))...)
		m.apply().ok("A secret is sealed anew", "2 changed")
		m.settled()
		for _, key := range []string{"new.key", "runner.key"} {
			w.agecask("backup", "shop").ok()
			w.agecask("daemon", "--once", "--key", key).ok("backup succeeded")
		}
		w.run("grep", "-rF", "marker-pw", "store", "backup", "disk").exits(1)
		equal(w, "the password was printed", strings.Contains(w.printed.String(), "marker-pw"), false)

		const record = "store/default/client/source/shop.json"
		w.write(record, strings.ReplaceAll(w.read(record), `"host":"127.0.0.1"`, `"host":"localhost"`))
		w.agecask("backup", "shop").ok()
		w.once().fails("sealed for another declaration or server")
	})
}
