package stores

import (
	"errors"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func TestUnusableAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for address, want := range map[string]string{
		"": "no store is named", "ftp://user:hunter2@db/store": "a store is", "host=db password=hunter2": "a store is",
		"postgres:/user:hunter2@db/store": "a store is", "s3://key:hunter2@bucket/store": "cannot carry credentials",
		"s3://bucket?secret=hunter2": `no option "secret"`, "s3://bucket/a/../b": "prefix", "s3://": "bucket",
		"s3://bucket?endpoint=minio:9000": "not a URL", "s3://bucket?path_style=maybe": "true or false",
	} {
		if _, err := Open(address); err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestArgumentCannotHoldAPassword(t *testing.T) {
	for address, want := range map[string]error{
		"postgresql://user:hunter2@db/store": spec.ErrPasswordInURL, "postgres://db/store?password=hunter2": spec.ErrPasswordInURL,
		"postgres://user@db/store": nil, "/var/lib/agecask": nil,
	} {
		if err := CheckArgument(address); !errors.Is(err, want) {
			t.Errorf("%q: %v", address, err)
		}
	}
}
