package clickhouse

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

const passwordVariable = "CLICKHOUSE_PASSWORD"

var errURLForm = errors.New("a ClickHouse backup is restored into https://USER@HOST:PORT/NEW_DATABASE?staging=s3://BUCKET/PREFIX, " +
	"with any password in " + passwordVariable + " and the staging's key in STAGING_ACCESS_KEY_ID and STAGING_SECRET_ACCESS_KEY")

// ParseURL reads a target from a command line. Whoever types http:// there has allowed it.
func ParseURL(text string) (spec.ClickHouse, error) {
	u, err := url.Parse(text)
	if err != nil {
		return spec.ClickHouse{}, errURLForm
	}
	if _, hasPassword := u.User.Password(); hasPassword || u.Query().Has("password") {
		return spec.ClickHouse{}, fmt.Errorf("%w; set %s", spec.ErrPasswordInURL, passwordVariable)
	}
	query := u.Query()
	take := func(name string) string {
		defer query.Del(name)
		return query.Get(name)
	}
	place, isS3 := strings.CutPrefix(take("staging"), "s3://")
	bucket, prefix, _ := strings.Cut(place, "/")
	settings := spec.ClickHouse{
		URL: u.Scheme + "://" + u.Host, AllowHTTP: new(true), CAFile: take("ca_file"), Database: strings.TrimPrefix(u.Path, "/"), User: u.User.Username(),
		Staging: &spec.Staging{
			Bucket: bucket, Prefix: prefix, Region: os.Getenv("AWS_REGION"), AllowHTTP: new(true),
			ServerEndpoint: cmp.Or(take("server_endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL")),
			AccessKeyID:    &spec.Secret{Env: "STAGING_ACCESS_KEY_ID"}, SecretAccessKey: &spec.Secret{Env: "STAGING_SECRET_ACCESS_KEY"},
		},
	}
	if os.Getenv(passwordVariable) != "" {
		settings.Password = &spec.Secret{Env: passwordVariable}
	}
	if !isS3 || len(query) > 0 || settings.User == "" || settings.Database == "" {
		return spec.ClickHouse{}, errURLForm
	}
	return settings, spec.Source{Name: "target", Runner: "here", ClickHouse: &settings}.Validate().Err()
}
