package declared

import (
	"slices"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

func newKey(t *testing.T) keys.PublicKey {
	_, key, err := keys.NewRunnerKey()
	is(t, err, nil)
	return key
}

func runner(name string, key keys.PublicKey, revoked ...spec.RevokedKey) spec.Runner {
	return spec.Runner{Name: name, PublicKey: string(key), KeyOverlap: "1h", RevokedKeys: revoked}
}

// actsAsDB returns why a key may not act as the runner "db".
func actsAsDB(t *testing.T, w store.Workspace, key keys.PublicKey, at time.Time) error {
	t.Helper()
	name, err := RunnerOf(load(t, w).Runners, key, at)
	if err == nil && name != "db" {
		t.Errorf("the key acts as %q", name)
	}
	return err
}

func TestReplacedKeyWorksUntilTheOverlapEnds(t *testing.T) {
	w, old, current := newWorkspace(t), newKey(t), newKey(t)
	declare(t, w, runner("db", old))
	declare(t, w, runner("db", current))
	end := get[spec.Runner](t, w, "db").History[1].At.Add(time.Hour)
	declare(t, w, runner("db", current)) // a later change does not start it again

	is(t, actsAsDB(t, w, old, end.Add(-1)), nil)
	is(t, actsAsDB(t, w, old, end), ErrKeyRetired)
	is(t, actsAsDB(t, w, current, end), nil)
	says(t, actsAsDB(t, w, newKey(t), end), "no runner has the key")
}

func TestKeyOfADeletedRunnerIsOnlyHistory(t *testing.T) {
	w, old, current := newWorkspace(t), newKey(t), newKey(t)
	declare(t, w, runner("db", old))
	destroy[spec.Runner](t, w, "db")
	declare(t, w, runner("db", current))
	declare(t, w, runner("db", current+" a comment"))
	says(t, actsAsDB(t, w, old, time.Now()), "no runner has the key")
	if got := KeyHistory(get[spec.Runner](t, w, "db")); !slices.Equal(got, []keys.PublicKey{old, current}) {
		t.Errorf("got %q", got)
	}
}

func TestTwoRunnersCannotShareAKey(t *testing.T) {
	w, key := newWorkspace(t), newKey(t)
	declare(t, w, runner("db", key))
	declare(t, w, runner("web", key))
	says(t, actsAsDB(t, w, key, time.Now()), "have the same key")
}

func TestRevocationsAreNeverUndone(t *testing.T) {
	w, stolen, current := newWorkspace(t), newKey(t), newKey(t)
	marks := []digest.SHA256{digest.Of("early"), digest.Of("late")}
	declare(t, w, runner("db", stolen))
	for _, mark := range marks {
		declare(t, w, runner("db", current, spec.RevokedKey{PublicKey: string(stolen), LastTrustedRecord: mark}))
	}
	is(t, actsAsDB(t, w, stolen, time.Now()), ErrKeyRetired)
	declare(t, w, runner("db", current))
	destroy[spec.Runner](t, w, "db")
	declare(t, w, runner("web", stolen))

	is(t, actsAsDB(t, w, stolen, time.Now()), ErrKeyRetired)
	if got := Revocations(load(t, w).Runners); len(got) != 1 || !slices.Equal(got[stolen], marks) {
		t.Errorf("got %v", got)
	}
}
