package s3store

import (
	"errors"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/blob"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestExamplePoliciesSeparateClientsFromRunners(t *testing.T) {
	ctx, s := t.Context(), newSite(t, false)
	for _, role := range []string{"client", "runner"} {
		for name, value := range s.StoreSession(t, s.bucket, role) {
			t.Setenv(name, value)
		}
		b := s.established(s.Endpoint)
		testenv.Must(t, store.Save(ctx, b, store.Key("default/"+role+"/first"), 1, store.Absent))
		for key, writers := range map[store.Key]string{
			"default/client/source/shop": "client", "default/client/hold/a": "client", "_installation/client/runner/db": "client",
			"default/client/source/runner/x": "client", "default/runner/slot/client/x": "runner", "default/runner/probe/source/client/db": "runner",
			"default/runner/catalog/a": "runner", "_installation/runner/trail/client/1": "runner",
			"default/client/request/a": "client runner", "default/client/cancel/a": "client runner", "default/client/restore/a": "client runner",
		} {
			err := store.Save(ctx, b, key, 1, store.Absent)
			if err == nil {
				err = b.Delete(ctx, key, store.Any)
			}
			if may := strings.Contains(writers, role); may && err != nil || !may && !errors.Is(err, blob.ErrDenied) {
				t.Errorf("a %s writes %s: %v", role, key, err)
			}
		}
	}
}
