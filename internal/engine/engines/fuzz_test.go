package engines_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/engines"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func FuzzATargetKeepsItsEngineAndShowsNoPassword(f *testing.F) {
	for _, seed := range []string{"", "/", "@", "?", "1/", "1?", "1/a?sslmode=", "#", "%zz", "@h/", "me@db:1/copy?staging=s3://bucket"} {
		f.Add(seed)
	}
	f.Setenv("PGUSER", "me")
	const password = "hunter2"
	f.Fuzz(func(t *testing.T, text string) {
		for name, start := range map[spec.EngineName]string{"postgres": "postgres://", "mysql": "mysql://", "clickhouse": "https://", "command": "tool/"} {
			for _, into := range []string{text, start + text} {
				if settings, _, err := engines.Undeclared(name, into); err == nil && settings.Engine() != name {
					t.Errorf("%s: %q is for %s", name, into, settings.Engine())
				}
			}
			if name == "command" {
				start = "postgres://"
			}
			for _, form := range []string{"me:%s@db/copy", "me@corp:%s@db/copy?staging=s3://bucket", "me@db/copy?password=%s", "me@db/copy?staging=s3://id:%s@bucket"} {
				into := start + fmt.Sprintf(form, text+password)
				if _, _, err := engines.Undeclared(name, into); err == nil || strings.Contains(err.Error(), password) {
					t.Errorf("%s: %q: %v", name, into, err)
				}
			}
		}
	})
}
