package clickhouse

import (
	"errors"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var (
	toCopy = separation{from: "q 3", to: "it's", unique: "u"}
	// These need a cluster or a queue, or look like what is changed and are not.
	separated = map[string]string{
		"CREATE TABLE `q 3`.d (`x` Int32) ENGINE = Distributed('main', 'q 3', 't', f(x, 1))":                                                         "CREATE TABLE `q 3`.d (`x` Int32) ENGINE = Distributed('main', 'it\\'s', 't', f(x, 1))",
		"CREATE TABLE `q 3`.d (`x` Int32) ENGINE = Distributed('q 3', 'other', 't')":                                                                 "",
		"CREATE TABLE a.t (`x` Int32) ENGINE = SharedSummingMergeTree('/p/{uuid}', '{replica}', (x, y)) ORDER BY x":                                  "CREATE TABLE a.t (`x` Int32) ENGINE = SummingMergeTree((x, y)) ORDER BY x",
		"CREATE TABLE a.t (`x` Int32) ENGINE = ReplicatedGraphiteMergeTree('rollup') ORDER BY x":                                                     "CREATE TABLE a.t (`x` Int32) ENGINE = GraphiteMergeTree('rollup') ORDER BY x",
		"CREATE TABLE a.t (`x` Int32) ENGINE = ReplicatedMergeTree('/a\\'), (', 'r') ORDER BY x":                                                     "CREATE TABLE a.t (`x` Int32) ENGINE = MergeTree() ORDER BY x",
		"CREATE TABLE a.t (`x` Int32) ENGINE = S3Queue('u', 'CSV') SETTINGS mode = 'ordered' COMMENT 'ENGINE = NATS'":                                "CREATE TABLE a.t (`x` Int32) ENGINE = Null COMMENT 'ENGINE = NATS'",
		"CREATE TABLE a.t (`ENGINE` String DEFAULT 'ENGINE = Kafka') ENGINE = Log COMMENT ') ENGINE = Kafka'":                                        "",
		"CREATE VIEW a.v (`x` Int32) AS SELECT x FROM a.t WHERE ENGINE = Kafka":                                                                      "",
		"CREATE VIEW a.v (`x` Int32) AS (SELECT 1) UNION ALL SELECT x FROM a.t WHERE ENGINE = Kafka":                                                 "",
		"CREATE MATERIALIZED VIEW `q 3`.v REFRESH EVERY 1 DAY TO `q 3`.t (`x` Int32) AS SELECT x FROM a.t":                                           "CREATE MATERIALIZED VIEW `q 3`.v REFRESH EVERY 100 YEAR TO `q 3`.t (`x` Int32) AS SELECT x FROM a.t",
		"CREATE MATERIALIZED VIEW `q 3`.v TO `q 3`.t (`x` Int32) AS SELECT (SELECT 1 FROM a.t) FROM `q 3`.u JOIN a.t USING (x)":                      "",
		"CREATE MATERIALIZED VIEW `q 3`.v (`x` Int32) ENGINE = ReplicatedMergeTree AS WITH c AS (SELECT x FROM a.t) SELECT x FROM (SELECT x FROM c)": "CREATE TABLE `q 3`.v (`x` Int32) ENGINE = MergeTree",
		"CREATE TABLE a.t (`x` Int32) ENGINE = EmbeddedRocksDB(0, 'shared', 1) PRIMARY KEY x":                                                        "",
	}
)

func TestSeparation(t *testing.T) {
	for statement, want := range separated {
		if want == "" {
			want = statement
		}
		got, _ := toCopy.apply(statement)
		enginetest.Equal(t, statement, got, want)
	}
}

func FuzzSeparation(f *testing.F) {
	for statement := range separated {
		f.Add(statement)
	}
	f.Fuzz(func(t *testing.T, statement string) {
		if got, _ := toCopy.apply(statement); got != statement && !strings.Contains(statement, "ENGINE") && !strings.Contains(statement, "MATERIALIZED") {
			t.Errorf("changed to %q", got)
		}
	})
}

func FuzzTextStaysText(f *testing.F) {
	f.Add("it's \\ `a`\t\n\\N")
	f.Fuzz(func(t *testing.T, text string) {
		for _, quoted := range []string{literal(text), identifier(text)} {
			if tokens := tokenize(quoted); len(tokens) != 1 || tokens[0].value() != text {
				t.Errorf("%s reads as %v", quoted, tokens)
			}
		}
		enginetest.Equal(t, "rows", len(parseRows(text+"\n")), strings.Count(text, "\n")+1)
	})
}

func FuzzExceptionKeepsNoText(f *testing.F) {
	f.Add("Code: 62. DB::Exception: Syntax error: failed at position 9 (", "). (SYNTAX_ERROR) (version 26.7.2.1)")
	f.Add("Code: 497. necessary to have the grant ", " ON a.t. (ACCESS_DENIED)")
	f.Fuzz(func(t *testing.T, before, after string) {
		for _, key := range []string{testenv.SecretKey, "AKIAIOSFODNN7EXAMPLE"} {
			if got := parseException(before + "'" + key + "'" + after).Error(); strings.Contains(got, key) {
				t.Error(got)
			}
		}
	})
}

func TestParseURL(t *testing.T) {
	settings, err := ParseURL("https://admin@ch:8443/q3%20report?staging=s3://bucket/a/b")
	testenv.Must(t, err)
	enginetest.Equal(t, "target", settings.Location()+" "+settings.Staging.Destination().Location().URL, "ch:8443/q3 report s3://bucket/a/b")
	for _, text := range []string{"copy", "https://admin@ch/copy", "https://ch/copy?staging=s3://bucket"} {
		if _, err := ParseURL(text); !errors.Is(err, urlForm.Usage) {
			t.Errorf("%s: %v", text, err)
		}
	}
	for parameter, want := range map[string]string{"stagin=x": `"stagin" is not supported`, "ca_file=/a;b.pem": "malformed"} {
		_, err := ParseURL("https://admin@ch/copy?staging=s3://bucket&" + parameter)
		enginetest.WantError(t, err, want)
	}
	if _, err := ParseURL("https://admin:pw@ch/copy?staging=s3://bucket"); !errors.Is(err, spec.ErrPasswordInURL) {
		t.Error(err)
	}
}
