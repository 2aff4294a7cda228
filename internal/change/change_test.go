package change_test

import (
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/change"
	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestRetentionWhereNothingMayBeReadIsWarnedOf(t *testing.T) {
	directory, err := store.OpenDirectory(t.TempDir())
	testenv.Must(t, err)
	w, err := store.Establish(t.Context(), directory, "default")
	testenv.Must(t, err)
	for name, readBack := range map[string]bool{"usual": true, "dropbox": false} {
		_, err := declared.Create(t.Context(), w, spec.Destination{Name: name, Directory: &spec.Directory{Path: t.TempDir()}, ReadBack: &readBack}, "tester")
		testenv.Must(t, err)
	}
	s := spec.Schedule{Name: "nightly", Source: "app", Destinations: []string{"usual", "dropbox"}}
	if warnings, err := change.Schedule(t.Context(), w, nil, &s); len(warnings) > 0 || err != nil {
		t.Errorf("without a retention: %q, %v", warnings, err)
	}
	s.Retention = &spec.Retention{Last: new(7)}
	if warnings, err := change.Schedule(t.Context(), w, nil, &s); len(warnings) != 1 || !strings.Contains(warnings[0], `"dropbox"`) || err != nil {
		t.Errorf("with one: %q, %v", warnings, err)
	}
}
