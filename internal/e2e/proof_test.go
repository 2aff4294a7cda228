package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/audit"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func flipByte(w *world, name string) {
	w.Helper()
	content := []byte(w.read(name))
	content[len(content)/2] ^= 1
	w.write(name, string(content))
}

func stem(id string) string { return "disk/default/app/" + id }

func (w *world) restoreFrom(id, from, identity, into string, more ...string) *process {
	w.Helper()
	return w.agecask(append([]string{"restore", id, "--from", from, "--signer", "runner.key.pub", "--identity", identity, "--into", into, "--yes"}, more...)...)
}

func (w *world) override() string {
	return fmt.Sprintf("allow_unverified = true\nrecipients = [%q]", w.ops)
}

// requireNothingRestored also requires that nothing was left beside the target or in staging.
func (w *world) requireNothingRestored() {
	w.Helper()
	equal(w, "leftovers", fmt.Sprint(w.glob("restored*"), w.glob(".agecask-*"), w.glob("tmp/agecask-*/process-*/*")), "[] [] []")
}

func TestDamageGivesAClearErrorAndNoTarget(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage func(w *world, object string)
		error  string
	}{
		"flipped byte": {flipByte, "its SHA-256 is"},
		"truncated":    {func(w *world, object string) { must(w, os.Truncate(w.path(object), 1000)) }, "it has 1000 bytes"},
		"deleted":      {func(w *world, object string) { w.remove(object) }, "no such object"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inTerraform(t)
			id := w.withApp()
			w.daemon()
			c.damage(w, stem(id)+".tar.gz.age")
			w.restoreFrom(id, "disk", "ops.identity", "restored").fails(c.error, "The target was not touched")
			w.restoreApp("first", w.override()).apply().fails(c.error, "The target was not touched")
			w.agecask("verify", id).fails(c.error)
			w.requireNothingRestored()
			equal(w, "listed after the damage was seen", len(w.artifacts()), 0)
			w.restoreApp("second", set("artifact", id), w.override()).tf("plan").fails("has no good copy")
			w.agecask("status").fails("the copy of " + id)
		})
	}
}

func TestAWrongKeyOpensNothing(t *testing.T) {
	w := inTerraform(t)
	id := w.withApp()
	w.agecask("keygen", "identity", "wrong.identity").ok()
	w.agecask("keygen", "runner", "wrong.key").ok()
	w.restoreFrom(id, "disk", "wrong.identity", "restored").fails("none of the given identities", "not touched")
	w.agecask("restore", id, "--from=disk", "--signer=wrong.key.pub", "--identity=ops.identity", "--into=restored", "--yes").fails("unknown key")
	w.agecask("daemon", "--key=wrong.key", "--once").fails("no runner has the key")
	w.agecask("daemon", "--key=ops.identity", "--once").fails("not an OpenSSH private key").without("AGE-SECRET")
	w.restoreFrom(id, "disk", "runner.key.pub", "restored").fails("not an identity")
	w.restoreFrom(id, "disk", w.read("ops.identity"), "restored").exits(2, "give the name of its file").without("AGE-SECRET")
	w.requireNothingRestored()
}

func TestADumpThatDiesHalfwayListsNothing(t *testing.T) {
	w := inTerraform(t)
	server, minio := testenv.Postgres(t, 18), testenv.MinIO(t)
	bucket := minio.NewBucket(t, false)
	shop := server.NewDatabase(t, testenv.UniqueName("shop"), "CREATE TABLE t AS SELECT md5(n::text) FROM generate_series(1, 1000000) n")
	w.write("broken/pg_dump", fmt.Sprintf("#!/bin/sh\n%s/pg_dump \"$@\" | head -c 25000000\n[ \"$1\" = --version ] || { echo 'server closed the connection' >&2; exit 1; }\n", server.Bin))
	must(t, os.Chmod(w.path("broken/pg_dump"), 0o755))
	w.prependPath(w.path("broken"))
	w.declare(w.directoryHCL("disk"), bucketHCL("bucket", bucket), postgresHCL("shop", shop), scheduleHCL("shop", "shop", "disk,bucket"))
	w.once().fails("server closed the connection")
	equal(w, "listed", len(w.artifacts("--all")), 0)
	equal(w, "objects", len(w.glob("disk/default/shop/*"))+len(bucketObjects(w, minio, bucket.Bucket)), 0)
	w.agecask("status").fails("shop failing", "server closed the connection")
	equal(w, "failures on record", len(w.records("--type=backup.failed")), 1)
}

// forge does what anyone can who writes the destination and knows a public recipient.
func forge(w *world, genuine, id string) {
	w.write("forgery/data/data.txt", "forged")
	w.run("sh", "-ec", fmt.Sprintf("tar -C forgery -cz data | %s -r %s >%s.tar.gz.age", testenv.Tool(w, "age"), w.ops, stem(id))).ok()
	var sidecar archive.Sidecar
	must(w, json.Unmarshal([]byte(strings.ReplaceAll(w.read(stem(genuine)+".json"), genuine, id)), &sidecar))
	object := w.read(stem(id) + ".tar.gz.age")
	sidecar.Size, sidecar.SHA256 = int64(len(object)), digest.Of(object)
	text, err := sidecar.Encode()
	must(w, err)
	w.write(stem(id)+".json", string(text))
}

func TestForgedAndCopiedBackupsAreNeverListedOrRestored(t *testing.T) {
	inBoth(t, func(w *world) {
		id := w.withApp()
		other := func(digit string) string { return id[:17] + strings.Repeat(digit, 16) }
		unsigned, selfSigned, borrowed, renamed := other("a"), other("b"), other("c"), other("d")
		for _, forged := range []string{unsigned, selfSigned, borrowed} {
			forge(w, id, forged)
		}
		w.agecask("keygen", "runner", "forger").ok()
		w.run(testenv.Tool(w, "ssh-keygen"), "-Y", "sign", "-f", "forger", "-n", "agecask", stem(selfSigned)+".json").ok()
		w.write(stem(borrowed)+".json.sig", w.read(stem(id)+".json.sig"))
		for _, suffix := range []string{".tar.gz.age", ".json", ".json.sig"} {
			w.write(stem(renamed)+suffix, w.read(stem(id)+suffix))
			w.write("disk/default/other/"+id+suffix, w.read(stem(id)+suffix))
		}
		w.daemon()
		w.agecask("adopt", "disk", "--key=runner.key").fails("5 of 6 backups were refused")
		for _, listed := range [][]catalog.Summary{w.artifacts("--all"), w.artifacts("--from=disk", "--signer=runner.key.pub")} {
			equal(w, "listed", fmt.Sprint(len(listed), listed[0].ID, listed[0].Schedule), fmt.Sprint(1, id, "app"))
		}
		for forged, reason := range map[string]string{unsigned: "no signature", selfSigned: "unknown key", borrowed: "altered or swapped", renamed: "copied or swapped"} {
			w.restoreFrom(forged, "disk", "ops.identity", "restored").fails(reason)
		}
		w.restoreApp("renamed", set("artifact", renamed), w.override()).apply().fails("is not in the catalogue")

		// Even when someone has them catalogued, they are not listed, not the latest and not restored by default.
		w.agecask("adopt", "disk", "--key=runner.key", "--allow-unverified").fails("3 of 6 backups were refused")
		w.module("list", `data "agecask_artifacts" "all" {}`, `output "ids" { value = join(" ", concat(data.agecask_artifacts.all.artifacts[*].id, [data.agecask_artifacts.all.latest.id])) }`).
			apply().ok(fmt.Sprintf(`ids = "%s %[1]s"`, id))
		w.restoreApp("forged", set("artifact", selfSigned)).apply().fails("is not proven")
		w.requireNothingRestored()
	})
}

func TestSidecarsInTheDestinationNeitherBlockNorExcuse(t *testing.T) {
	inBoth(t, func(w *world) {
		first := w.withApp()
		w.write("app/data.txt", "second")
		second := w.backUp("app").ID
		w.daemon()

		w.write(stem(first)+".json", w.read(stem(second)+".json"))
		w.write(stem(first)+".json.sig", w.read(stem(second)+".json.sig"))
		w.restoreFrom(first, "disk", "ops.identity", "restored").fails("copied or swapped")
		w.remove(stem(first) + ".json.sig")
		w.restoreApp("genuine", set("artifact", first)).apply().ok()
		equal(w, "restored", w.read("restored/data.txt"), "first")
		w.remove("restored")

		forge(w, second, second)
		w.remove(stem(second) + ".json.sig")
		w.restoreApp("altered", set("artifact", second), w.override(), "allow_unaudited = true").apply().fails("the object is damaged", "not touched")
		w.requireNothingRestored()
	})
}

func (w *world) recordFile(sequence int64) string {
	return fmt.Sprintf("store/_installation/runner/trail/main/%012d.json", sequence)
}

func TestOnlyMissingProofCanBeOverriddenAndThatIsOnRecord(t *testing.T) {
	w := inTerraform(t)
	id := w.withApp()
	w.daemon()
	w.restoreApp("narrowed", fmt.Sprintf("signers = [%q]", w.agecask("keygen", "runner", "other").line())).tf("plan").fails("not signed by one of signers")
	w.write(w.recordFile(w.records("--type=backup.completed")[0].Sequence), "torn")
	equal(w, "listed", len(w.artifacts()), 0)

	chosen := set("artifact", id)
	w.restoreApp("plain", chosen).tf("plan").fails("is not proven", "unreadable")
	w.restoreApp("no-recipients", chosen, "allow_unverified = true").tf("plan").fails("it needs recipients")
	w.restoreApp("other-recipient", chosen, "allow_unverified = true", fmt.Sprintf("recipients = [%q]", w.agecask("keygen", "identity", "stranger").line())).
		tf("plan").fails("is not encrypted to", "no option overrides")
	w.restoreApp("overridden", chosen, w.override()).apply().ok("UNVERIFIED", "proven = false")
	var story []string
	for _, r := range w.records("--type=restore") {
		story = append(story, fmt.Sprint(r.Type, " ", strings.Contains(r.Restore.Unverified, "unreadable")))
	}
	equal(w, "records, newest first", fmt.Sprint(story), "[restore.completed true restore.started true restore.override true]")
	w.remove("restored")

	trail := "store/_installation/runner/trail/main"
	w.remove(trail)
	w.write(trail, "a file, so that no record can be read or written")
	w.restoreApp("unaudited", chosen, w.override()).apply().fails("must be on record", "not touched")
	w.requireNothingRestored()
	w.restoreApp("unaudited-allowed", chosen, w.override(), "allow_unaudited = true").apply().ok()
	equal(w, "restored", w.read("restored/data.txt"), "first")
}

func TestProofThatDisagreesIsNeverOverridden(t *testing.T) {
	w := inTerraform(t)
	id := w.withApp()
	// Whoever writes the catalogue swaps in a forgery, and drops the signature to make it look merely unverified.
	forge(w, id, id)
	entry := w.glob("store/default/runner/catalog/*/*.json")[0]
	var record struct {
		Format int           `json:"format"`
		Value  catalog.Entry `json:"value"`
	}
	name, err := filepath.Rel(w.dir, entry)
	must(t, errors.Join(err, json.Unmarshal([]byte(w.read(name)), &record)))
	record.Value.Sidecar, record.Value.Signature = w.read(stem(id)+".json"), ""
	changed, err := json.Marshal(record)
	must(t, err)
	w.write(name, string(changed))
	w.restoreApp("swapped", set("artifact", id), w.override(), "allow_unaudited = true").tf("plan").fails("disagrees with record", "no option overrides")
}

func TestRotationKeepsBackupsAndRevocationCostsOnlyTheLaterOnes(t *testing.T) {
	w := inTerraform(t)
	before := w.withApp()
	lastTrusted := w.records()[0].Hash
	oldKey, newKey := w.runnerKey, w.agecask("keygen", "runner", "new.key").line()
	declare := func(more ...string) module {
		return w.module("backup", runnerHCL(newKey, more...), w.recipientsHCL(), w.appHCL())
	}
	declare().apply().ok("Print the recovery kit again")
	during := w.backUp("app").ID // by the old key, in the overlap
	declare(`key_overlap = "0s"`).apply().ok()
	w.once().fails("the overlap ended")
	equal(w, "proven after the rotation", len(w.artifacts()), 2)

	revoke := func(hash digest.SHA256) module {
		return declare(fmt.Sprintf("revoked_key {\n public_key = %q\n last_trusted_record = %q\n}", oldKey, hash))
	}
	revoke(digest.Of("mistyped")).tf("plan").fails("is the hash of no record")
	revoke(lastTrusted).apply().ok()
	declare().apply().ok() // which must undo nothing
	w.once().fails("revoked")
	equal(w, "proven after the revocation", fmt.Sprint(len(w.artifacts()), w.latest().ID), fmt.Sprint(1, before))
	w.agecask("list").ok("Not listed: " + during + ": UNPROVEN")
	w.agecask("kit").ok("REVOKED", newKey)

	must(t, os.Rename(w.path("new.key"), w.path("runner.key")))
	after := w.backUp("app").ID
	w.daemon()
	w.restoreApp("old", set("artifact", before)).apply().ok("This is not the latest backup of its source: " + after)
}

func TestAuditVerifyExposesWhatWasTakenAway(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		tamper  func(w *world, first string, records []audit.Record)
		finding string
	}{
		"a record is edited": {func(w *world, _ string, _ []audit.Record) {
			w.write(w.recordFile(2), strings.Replace(w.read(w.recordFile(2)), `\"actor\":\"`, `\"actor\":\"x`, 1))
		}, "record 2 of runner \"main\": the signature does not match"},
		"a record is removed": {func(w *world, _ string, _ []audit.Record) { w.remove(w.recordFile(2)) }, "records 2 to 2"},
		"the trail and the catalogue are cut back": {func(w *world, _ string, records []audit.Record) {
			w.remove(w.recordFile(records[0].Sequence), w.recordFile(records[1].Sequence), "store/_installation/runner/trail-head", "store/default/runner/catalog")
		}, "was shortened or rewritten"},
		"objects vanish": {func(w *world, first string, _ []audit.Record) {
			w.remove(stem(first)+".json", stem(first)+".json.sig", stem(first)+".tar.gz.age")
		}, "has vanished from destination"},
		"objects and entry vanish": {func(w *world, first string, _ []audit.Record) {
			w.remove(stem(first)+".json", stem(first)+".tar.gz.age", "store/default/runner/catalog/"+first[:8]+"/"+first+".json")
		}, "has vanished from the catalogue"},
	} {
		t.Run(name, func(t *testing.T) {
			w := inTerraform(t)
			first := w.withApp()
			w.backUp("app")
			w.agecask("audit", "verify").ok("Findings: 0")
			c.tamper(w, first, w.records())
			w.agecask("audit", "verify").fails(c.finding)
		})
	}
}

func TestTheTrailNamesEachActorAndPages(t *testing.T) {
	w := inTerraform(t)
	w.env = append(w.env, "AGECASK_ACTOR=ci")
	id := w.withApp()
	daemon := w.daemon()
	w.agecask("hold", id, "--reason=evidence", "--actor=legal").ok("succeeded")
	w.agecask("hold", id, "--release", "--actor=legal").ok()
	w.start("yes\n", filepath.Join(w.bin, "agecask"), "delete", id).fails("not confirmed")
	w.start(id+"\n", filepath.Join(w.bin, "agecask"), "delete", id, "--actor=ops").ok()
	daemon.signal(syscall.SIGTERM)
	daemon.ok()
	equal(w, "objects", len(w.glob("disk/default/app/*")), 0)
	w.agecask("audit", "verify").ok("Findings: 0")

	var story []string
	for _, r := range w.records("--artifact", id) {
		story = append(story, fmt.Sprint(r.Type, " by ", r.Actor))
	}
	equal(w, "records", strings.Join(story, ", "), "backup.deleted by ops, hold.released by legal, hold.placed by legal, backup.completed by schedule app")
	equal(w, "declarations by ci", len(w.records("--type=declaration", "--by=ci", "--since=1h")), 6)
	_, cursor, _ := strings.Cut(w.agecask("audit", "log", "--limit=4").ok().output(), "add --cursor ")
	equal(w, "the next page", w.records("--limit=1", "--cursor", cursor)[0].Hash, w.records()[4].Hash)
}
