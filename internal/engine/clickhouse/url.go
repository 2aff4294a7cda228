package clickhouse

import (
	"cmp"
	"errors"
	"os"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/engine"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

var urlForm = engine.URLForm{
	Schemes: []string{"https", "http"}, PasswordVariable: "CLICKHOUSE_PASSWORD",
	Usage: errors.New("a ClickHouse backup is restored into https://USER@HOST:PORT/NEW_DATABASE?staging=s3://BUCKET/PREFIX, " +
		"with any password in CLICKHOUSE_PASSWORD and the staging's key in STAGING_ACCESS_KEY_ID and STAGING_SECRET_ACCESS_KEY"),
}

// ParseURL reads a target from a command line. Whoever types http:// there has allowed it.
func ParseURL(text string) (spec.ClickHouse, error) {
	u, err := urlForm.Parse(text)
	if err != nil {
		return spec.ClickHouse{}, err
	}
	place, isS3 := strings.CutPrefix(u.Take("staging"), "s3://")
	bucket, prefix, _ := strings.Cut(place, "/")
	settings := spec.ClickHouse{
		URL: u.Scheme + "://" + u.Host, AllowHTTP: new(true), CAFile: u.Take("ca_file"), Database: u.Database, User: u.User.Username(), Password: u.Password,
		Staging: &spec.Staging{
			Bucket: bucket, Prefix: prefix, Region: os.Getenv("AWS_REGION"), AllowHTTP: new(true),
			ServerEndpoint: cmp.Or(u.Take("server_endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")),
			AccessKeyID:    &spec.Secret{Env: "STAGING_ACCESS_KEY_ID"}, SecretAccessKey: &spec.Secret{Env: "STAGING_SECRET_ACCESS_KEY"},
		},
	}
	if !isS3 || settings.User == "" || settings.Database == "" {
		return spec.ClickHouse{}, urlForm.Usage
	}
	return settings, u.Check(spec.Source{ClickHouse: &settings})
}
