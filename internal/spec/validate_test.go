package spec

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
)

const someID = "20270102T023000Z-9f2c41d07be3a856"

// placeholders stand for keys in the rules below.
var placeholders = func() *strings.Replacer {
	quoted := func(text string) string { encoded, _ := json.Marshal(text); return string(encoded) }
	identity, classic, _ := keys.NewIdentity(false)
	_, postQuantum, _ := keys.NewIdentity(true)
	private, runner, _ := keys.NewRunnerKey()
	_, old, _ := keys.NewRunnerKey()
	return strings.NewReplacer("$age", quoted(classic), "$pq", quoted(postQuantum), "$runner", quoted(string(runner)), "$old", quoted(string(old)),
		"$identity", quoted(string(identity)), "$private", quoted(string(private)), "$unknown", quoted(Unknown), "$id", quoted(someID))
}()

type validator interface{ Validate() Problems }

// changed lays the JSON fields of change over those of base, block by block.
func changed[T any](t *testing.T, base, change string) (value T) {
	t.Helper()
	for _, fields := range []string{base, change} {
		decoder := json.NewDecoder(strings.NewReader("{" + placeholders.Replace(fields) + "}"))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&value); err != nil {
			t.Fatalf("%s: %v", fields, err)
		}
	}
	return value
}

// rules maps a change to the start of the one problem that it causes, or to "" if it is valid.
type rules map[string]string

func check[T validator](t *testing.T, base string, cases rules) {
	t.Helper()
	cases = maps.Clone(cases)
	cases[""] = ""
	for change, want := range cases {
		problems := changed[T](t, base, change).Validate()
		if want == "" && len(problems) > 0 || want != "" && (len(problems) != 1 || !strings.HasPrefix(problems[0].Error(), want)) {
			t.Errorf("%s: got %q, want %q", change, problems, want)
		}
		for _, secret := range []string{"hunter2", "AGE-SECRET-KEY-1", "PRIVATE KEY---"} {
			if err := problems.Err(); err != nil && strings.Contains(err.Error(), secret) {
				t.Errorf("%s: a secret is echoed", change)
			}
		}
	}
}

// inBlock moves rules into a block.
func inBlock(block string, cases rules) rules {
	moved := rules{}
	for change, want := range cases {
		if want != "" {
			want = block + want
		}
		moved[`"`+block+`":{`+change+`}`] = want
	}
	return moved
}

func TestNameRules(t *testing.T) {
	check[Hold](t, `"name":"audit", "artifact":$id`, rules{
		`"name":""`:              "name: a value is required",
		`"name":"Audit"`:         `name: "Audit" is not a name`,
		`"name":"_installation"`: "name:",
		`"name":"a/../b"`:        "name:",
		`"name":"a\n"`:           "name:",
		`"name":"` + strings.Repeat("a", 63) + `"`: "",
		`"name":"` + strings.Repeat("a", 64) + `"`: "name:",
		`"name":$identity`:                         "name: this is a private key",
		`"name":$unknown, "artifact":$unknown`:     "",
		`"artifact":"latest"`:                      `artifact: "latest" is not an id`,
		`"reason":"a\u0000"`:                       "reason: it contains a NUL",
	})
}

func TestKeyRules(t *testing.T) {
	check[Recipient](t, `"name":"ops", "public_key":$age`, rules{
		`"public_key":$pq`:           "",
		`"public_key":$runner`:       "",
		`"public_key":"age1hunter2"`: "public_key:",
		`"public_key":$identity`:     "public_key: this is a private key",
	})
	check[Runner](t, `"name":"db", "public_key":$runner`, rules{
		`"public_key":$age`:                      "public_key:",
		`"public_key":$private`:                  "public_key: this is a private key",
		`"key_overlap":"2y"`:                     "key_overlap:",
		`"revoked_key":[{"public_key":$old}]`:    "",
		`"revoked_key":[{}]`:                     "revoked_key: a value is required",
		`"revoked_key":[{"public_key":$runner}]`: "revoked_key: this is the runner's current key",
		`"revoked_key":[{"public_key":$old, "last_trusted_record":"7"}]`: "revoked_key: last_trusted_record is",
		`"public_key":$unknown, "revoked_key":[{"public_key":$unknown}]`: "",
	})
}

func TestDestinationRules(t *testing.T) {
	const base = `"name":"main", "s3":{"bucket":"backups"}`
	check[Destination](t, base, rules{
		`"s3":null`:                                 "a destination needs exactly one block",
		`"directory":{"path":"/srv"}`:               "a destination needs exactly one block",
		`"s3":null, "directory":{"path":"/srv"}`:    "",
		`"s3":null, "directory":{"path":"srv"}`:     `directory.path: "srv" is not an absolute path`,
		`"scrub_every":"0s"`:                        "scrub_every: 0s is not between",
		`"scrub_every":"30d", "read_back":false`:    "scrub_every: scrubbing reads copies",
		`"scrub_every":$unknown, "read_back":false`: "",
	})
	const keyID = `"access_key_id":{"env":"ID"}, `
	check[Destination](t, base, inBlock("s3", rules{
		`"bucket":""`:                         ".bucket: a value is required",
		`"bucket":"s3://backups"`:             ".bucket:",
		`"bucket":"s3://id:hunter2@backups"`:  ".bucket:",
		`"prefix":"/prod/eu/"`:                "",
		`"prefix":"a//b"`:                     ".prefix:",
		`"prefix":"a/../b"`:                   ".prefix:",
		`"endpoint":"s3.test"`:                `.endpoint: "s3.test" is not a URL`,
		`"endpoint":"http://s3.test"`:         ".endpoint: the endpoint is not HTTPS",
		`"endpoint":"https://id:hunter2@s3"`:  ".endpoint: an endpoint cannot carry credentials",
		`"endpoint":"https://s3?sig=hunter2"`: ".endpoint: an endpoint cannot carry credentials",
		`"ca_file":"ca.pem"`:                  ".ca_file:",
		`"storage_class":"deep_archive"`:      ".storage_class: objects in deep_archive cannot be read",
		`"part_size":"5MB"`:                   ".part_size: 5MB is not between",
		`"max_parts":10001`:                   ".max_parts:",
		`"server_side_encryption":"yes"`:      ".server_side_encryption:",
		`"kms_key_id":"k"`:                    ".kms_key_id:",
		`"kms_key_id":$unknown`:               "",
		`"assume_role":{}`:                    ".assume_role.role_arn:",
		`"access_key_id":{"env":"ID"}`:        ": set both",

		`"endpoint":"http://s3.test", "allow_http":true`:                   "",
		`"kms_key_id":"k", "server_side_encryption":$unknown`:              "",
		`"object_lock":{"mode":"governance"}`:                              ".object_lock.duration:",
		`"object_lock":{"mode":"strict", "duration":"1d"}`:                 ".object_lock.mode:",
		`"assume_role":{"role_arn":"r", "sts_endpoint":"http://sts.test"}`: ".assume_role.sts_endpoint: the endpoint is not HTTPS",
		keyID + `"secret_access_key":{"file":"/run/key"}`:                  "",
		keyID + `"secret_access_key":{"env":"hunter2/+"}`:                  ".secret_access_key.env: env takes the name",
	}))
}

func TestSourceRules(t *testing.T) {
	const files = `"name":"shop", "runner":"db", "files":{"path":"/srv"}`
	check[Source](t, files, rules{
		`"runner":""`:                          "runner: a value is required",
		`"files":null`:                         "a source needs exactly one block",
		`"sqlite":{"path":"/a.db"}`:            "a source needs exactly one block",
		`"files":null, "sqlite":{"path":"db"}`: "sqlite.path:",
	})
	check[Source](t, files, inBlock("files", rules{
		`"path":"srv"`:                     ".path:",
		`"include":["a/**/*.go",$unknown]`: "",
		`"include":[""]`:                   ".include: an entry is empty",
		`"include":["/srv/a"]`:             `.include: "/srv/a" must lie below`,
		`"include":["a/../../b"]`:          ".include:",
		`"exclude":["./"]`:                 ".exclude:",
		`"exclude":["[a"]`:                 `.exclude: "[a" is not a pattern`,
	}))
	check[Source](t, `"name":"shop", "runner":"db", "mysql":{"host":"db", "database":"q3 report", "user":"backup"}`, inBlock("mysql", rules{
		`"host":""`:             ".host: a value is required",
		`"host":"db:3306"`:      ".host:",
		`"database":"😀"`:        ".database:",
		`"lock_timeout":"0s"`:   ".lock_timeout:",
		`"sslmode":"REQUIRED"`:  ".sslmode:",
		`"sslmode":"verify-ca"`: ": sslrootcert goes with",

		`"sslmode":"require", "sslrootcert":"/ca"`:                          ": sslrootcert goes with",
		`"sslmode":"verify-ca", "sslrootcert":$unknown`:                     "",
		`"host":"", "kubernetes":{"namespace":"shop", "selector":"app=db"}`: "",
	}))
	check[Source](t, `"name":"shop", "runner":"db", "postgres":{"host":"db", "database":"q3 report", "user":"backup"}`, inBlock("postgres", rules{
		`"host":"::1"`:                     "",
		`"host":"/run/postgresql"`:         "",
		`"host":"db:5432"`:                 `.host: "db:5432" has a port`,
		`"host":"postgres://u:hunter2@db"`: ".host: give one host",
		`"port":0`:                         ".port:",
		`"user":""`:                        ".user:",
		`"sslmode":"on"`:                   ".sslmode:",
		`"sslrootcert":"ca.pem"`:           ".sslrootcert:",
		`"sslcert":"/c"`:                   ": set both",
		`"sslcert":$unknown`:               "",
		`"password":{}`:                    ".password: set exactly one",
		`"password":{"file":"hunter2"}`:    ".password.file: env takes the name",

		`"sslcert":"/c", "sslkey":$private`:            ".sslkey: this is a private key",
		`"password":{"env":"A", "file":"/a"}`:          ".password: set exactly one",
		`"password":{"env":$unknown, "file":$unknown}`: "",
		`"database":"` + strings.Repeat("é", 32) + `"`: ".database:",
	}))
}

const validSchedule = `"name":"nightly", "source":"shop", "destinations":["main"], "recipients":[$age,$runner], "every":"1d"`

func TestScheduleRules(t *testing.T) {
	check[Schedule](t, validSchedule, rules{
		`"source":""`:                        "source:",
		`"destinations":[]`:                  "destinations: a schedule needs",
		`"destinations":["a","a"]`:           `destinations: "a" is named twice`,
		`"destinations":[$unknown,$unknown]`: "",
		`"recipients":[]`:                    "recipients: a schedule needs",
		`"recipients":[$age,$pq]`:            "recipients:",
		`"recipients":[$identity]`:           "recipients: this is a private key",
		`"every":""`:                         "a timing needs exactly one of every and cron",
		`"cron":"0 3 * * *"`:                 "a timing needs exactly one of every and cron",
		`"every":$unknown, "cron":$unknown`:  "",
		`"every":"0s"`:                       "every:",
		`"every":"367d"`:                     "every:",
		`"every":"", "cron":"0 3 31 4 *"`:    `cron: "0 3 31 4 *" is never due`,
		`"timezone":"Mars/Olympus"`:          "timezone:",
		`"jitter":"-1s"`:                     "jitter:",
		`"timeout":"0s"`:                     "timeout:",
		`"compression_level":0`:              "",
		`"compression_level":10`:             "compression_level:",
		`"bandwidth_limit":"fast"`:           "bandwidth_limit:",
		`"max_size":"1,5GB"`:                 "max_size:",
		`"max_size":"99EB"`:                  "max_size:",
		`"shrink_limit":1.5`:                 "shrink_limit:",
		`"retention":{}`:                     "retention: this retention keeps nothing",
		`"retention":{"last":0, "daily":0}`:  "retention: this retention keeps nothing",
		`"retention":{"last":0, "daily":1}`:  "",
		`"retention":{"weekly":-1}`:          "retention.weekly:",
		`"retention":{"within":"0d"}`:        "retention.within:",
		`"retention":{"within":$unknown}`:    "",
	})
}

func TestScheduleAdvice(t *testing.T) {
	for change, want := range map[string]string{
		`"every":"60s"`: "", `"every":"59s"`: "every", `"every":$unknown`: "",
		`"recipients":[$age,$age]`: "recipients", `"recipients":[$age,$unknown]`: "",
	} {
		got := ""
		for _, advice := range changed[Schedule](t, validSchedule, change).Advice() {
			got += strings.Join(advice.Path, ".")
		}
		if got != want {
			t.Errorf("%s: advice on %q, want %q", change, got, want)
		}
	}
}

func TestRestoreRules(t *testing.T) {
	check[Restore](t, `"source":"shop", "target":"shop"`, rules{
		`"source":""`:                    "name a backup",
		`"source":"", "artifact":$id`:    "",
		`"artifact":$id`:                 "artifact: it names one backup",
		`"artifact":$unknown`:            "",
		`"target":""`:                    "target:",
		`"before":"2027-01-02"`:          "before:",
		`"require":"signed"`:             "require:",
		`"valid_for":"8d"`:               "valid_for:",
		`"signers":[$age]`:               "signers:",
		`"swap":true, "only":["a"]`:      "swap:",
		`"swap":true, "only":[$unknown]`: "",
		`"allow_unverified":true`:        "allow_unverified: it needs recipients",
		`"allow_unaudited":true`:         "allow_unaudited:",

		`"allow_unverified":true, "allow_unaudited":true, "recipients":[$age]`: "",
	})
	check[Listing](t, "", rules{`"limit":0`: "limit:", `"schedule":"A"`: "schedule:"})
}
