package spec

import (
	"strings"
	"testing"
)

const clickHouseSource = `"name":"events", "runner":"db", "clickhouse":{"url":"https://ch:8443", "database":"q3 report", "user":"backup",
	"staging":{"bucket":"data", "prefix":"/staging/", "access_key_id":{"env":"ID"}, "secret_access_key":{"env":"KEY"}}}`

func TestClickHouseRules(t *testing.T) {
	check[Source](t, clickHouseSource, inBlock("clickhouse", rules{
		`"url":$unknown, "mode":$unknown`:           "",
		`"url":"ch:9000"`:                           ".url:",
		`"url":"http://ch:8123"`:                    ".url: the URL is not HTTPS",
		`"url":"http://ch:8123", "allow_http":true`: "",
		`"url":"https://u:hunter2@ch"`:              ".url: the URL cannot carry",
		`"url":"https://ch/?password=hunter2"`:      ".url: the URL cannot carry",
		`"user":"u:hunter2"`:                        ".user:",
		`"mode":"Direct"`:                           ".mode:",
		`"staging":null`:                            ": a staging block is required",
		`"staging":{"secret_access_key":null}`:      ".staging: access_key_id and secret_access_key are required",
		`"staging":{"prefix":"a{1..2}"}`:            ".staging.prefix:",
		`"staging":{"server_endpoint":"http://s3"}`: ".staging.server_endpoint: the endpoint is not HTTPS",
	}))
}

func TestStagingOverlapsNoDestination(t *testing.T) {
	source := changed[Source](t, clickHouseSource, "")
	for place, overlaps := range map[string]bool{"data": true, "data/staging": true, "data/staging/deeper": true, "data/staging2": false, "data2": false} {
		bucket, prefix, _ := strings.Cut(place, "/")
		if err := source.CheckApart(Destination{S3: &S3{Bucket: bucket, Prefix: prefix}}); (err != nil) != overlaps {
			t.Errorf("%s: %v", place, err)
		}
	}
}

func TestSealedStagingKeyIsBoundToWhereItIsSent(t *testing.T) {
	address := changed[Source](t, clickHouseSource, "").Needs().Address
	for _, change := range []string{`"url":"https://other"`, `"ca_file":"/ca"`, `"staging":{"endpoint":"https://other"}`, `"staging":{"server_endpoint":"https://other"}`} {
		if changed[Source](t, clickHouseSource, `"clickhouse":{`+change+`}`).Needs().Address == address {
			t.Errorf("%s leaves the address as it is", change)
		}
	}
}

func TestServerURL(t *testing.T) {
	for want, s := range map[string]Staging{
		"https://s3.eu-west-1.amazonaws.com/b/p/id/tree": {Region: "eu-west-1"},
		"https://inside:9000/b/p/id/tree":                {Endpoint: "https://outside/", ServerEndpoint: "https://inside:9000/"},
		"https://b.s3.example.com/p/id/tree":             {Endpoint: "https://s3.example.com", PathStyle: new(false)},
	} {
		s.Bucket, s.Prefix = "b", "/p/"
		if got, err := s.ServerURL(s.Destination().Location(), "id/tree/"); got != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}
