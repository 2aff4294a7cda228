package tfstate

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
)

// The states that Terraform and OpenTofu write are in the tests of internal/e2e. This one has what they seldom leave behind.
const rareState = `{"version": 4, "resources": [
	{"mode": "managed", "type": "agecask_source", "instances": [
		{"status": "tainted", "attributes": {"name": "shop", "revision": 3}}, {"deposed": "a1", "attributes": {"name": "old", "revision": 1}}]},
	{"mode": "data", "type": "agecask_source", "instances": [{"attributes": {"name": "read", "revision": 1}}]},
	{"mode": "managed", "type": "agecask_restore", "instances": [{"attributes": {"request_id": "INC-1"}}]},
	{"mode": "managed", "type": "other_thing", "instances": [{"attributes": {"name": ["hunter2"], "revision": "x"}}]}]}`

func TestOnlyInstancesInForceAreListed(t *testing.T) {
	if got, err := parse([]byte(rareState + "\r\n")); err != nil || !slices.Equal(got, []declared.Listed{{Kind: "source", Name: "shop", Revision: 3}}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestNoPartOfAStateIsAState(t *testing.T) {
	for end := range len(rareState) {
		if _, err := parse([]byte(rareState[:end])); !errors.Is(err, errTorn) && end > 0 || err == nil {
			t.Fatalf("the first %d bytes: %v", end, err)
		}
	}
}

func TestStateOverTheLimitIsRefused(t *testing.T) {
	const limit = 256 << 20
	zeros := make([]byte, limit+1) // they take no memory until they are touched
	if _, err := parse(zeros); err == nil || err.Error() != "it is over 256 MiB" {
		t.Errorf("a byte over the limit: %v", err)
	}
	if _, err := parse(zeros[:limit]); !errors.Is(err, errTorn) {
		t.Errorf("at the limit, the contents decide: %v", err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{rareState, "null", "{}", `{"version": 3, "modules": []}`, `{"version": 4, "resources": []}`, `{"encrypted_data": "hunter2"}`, "hunter2"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		listed, err := parse([]byte(text))
		if err != nil && (len(listed) > 0 || strings.Contains(err.Error(), "hunter2")) || err == nil && !strings.Contains(strings.ToLower(text), "mode") && len(listed) > 0 {
			t.Errorf("got %v, %v", listed, err)
		}
	})
}
