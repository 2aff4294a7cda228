package token

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var must = testenv.Must

func newWorkspace(t *testing.T) store.Workspace {
	directory, err := store.OpenDirectory(t.TempDir())
	must(t, err)
	w, err := store.Establish(t.Context(), directory, "shop")
	must(t, err)
	return w
}

func refused(t *testing.T, w store.Workspace, secret, phrase string) {
	t.Helper()
	_, err := Authenticate(t.Context(), w, secret)
	if _, ok := errors.AsType[Unauthenticated](err); !ok || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want a refusal with %q", err, phrase)
	}
}

func TestOnlyTheExactSecretAuthenticatesAndItIsNotStored(t *testing.T) {
	w := newWorkspace(t)
	made, secret, err := Create(t.Context(), w, Wish{Name: "ci", Role: Operator}, "ann")
	must(t, err)
	if got, err := Authenticate(t.Context(), w, secret); err != nil || got.ID != made.ID || got.Role != Operator || got.Workspace != "shop" {
		t.Fatalf("got %+v, %v", got, err)
	}
	_, random, _ := strings.CutLast(secret, ".")
	refused(t, w, secret[:len(secret)-1], "not known")
	refused(t, w, strings.Replace(secret, ".shop.", ".default.", 1), "not known")
	refused(t, w, strings.Replace(secret, ".shop.", ".../shop.", 1), "not a token")
	refused(t, w, random, "not a token")
	must(t, filepath.WalkDir(w.String(), func(name string, _ fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(name); strings.Contains(name+string(data), random) {
			t.Errorf("%s holds the secret", name)
		}
		return err
	}))
}

func TestTokenEndsWhenItExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorkspace(t)
		_, secret, err := Create(t.Context(), w, Wish{Role: Reader, ValidFor: "1d"}, "ann")
		must(t, err)
		time.Sleep(24*time.Hour - time.Second)
		_, err = Authenticate(t.Context(), w, secret)
		must(t, err)
		time.Sleep(time.Second)
		refused(t, w, secret, "expired")
	})
}

func TestRevocationIsForEverAndOutlastsDamage(t *testing.T) {
	w := newWorkspace(t)
	made, secret, err := Create(t.Context(), w, Wish{Role: Admin}, "ann")
	must(t, err)
	for _, by := range []string{"bob", "eve"} {
		if revoked, err := Revoke(t.Context(), w, made.ID, by); err != nil || revoked.Revoked.By != "bob" {
			t.Fatalf("got %+v, %v", revoked, err)
		}
	}
	refused(t, w, secret, "revoked by bob")
	must(t, w.Put(t.Context(), revocationKey(w, made.Actor()), []byte("{"), store.Any))
	refused(t, w, secret, "revoked")
	if _, err := Revoke(t.Context(), w, secret, "ann"); !errors.Is(err, ErrUnknown) || strings.Contains(err.Error(), secret) {
		t.Errorf("revoking by the secret gave %v", err)
	}
}

func TestBadWishesAreRefused(t *testing.T) {
	for phrase, wish := range map[string]Wish{
		"role must be":   {Role: "root"},
		"is not a name":  {Role: Admin, Name: "a.b"},
		"at most 50":     {Role: Admin, Name: strings.Repeat("a", 51)},
		"not a duration": {Role: Admin, ValidFor: "soon"},
		"at least 1s":    {Role: Admin, ValidFor: "0d"},
	} {
		if err := wish.Validate(); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("%+v: got %v, want %q", wish, err, phrase)
		}
	}
}

func TestTokenOverTheLimitIsRefusedAlsoAfterARevocation(t *testing.T) {
	w := newWorkspace(t)
	first, _, err := Create(t.Context(), w, Wish{Role: Reader}, "ann")
	must(t, err)
	dir := filepath.Join(w.String(), string(Key(w)))
	for i := range 10_000 - 2 { // only names are counted, and links need no fsync
		must(t, os.Link(filepath.Join(dir, first.ID+".json"), filepath.Join(dir, fmt.Sprintf("old-%d.json", i))))
	}
	last, _, err := Create(t.Context(), w, Wish{Role: Reader}, "ann")
	must(t, err)
	_, err = Revoke(t.Context(), w, last.ID, "ann")
	must(t, err)
	if _, _, err := Create(t.Context(), w, Wish{Role: Reader}, "ann"); err == nil || !strings.Contains(err.Error(), "10000 tokens, which is the limit") {
		t.Errorf("got %v", err)
	}
}

func FuzzClaimed(f *testing.F) {
	for _, seed := range []string{"", Prefix + "shop.ci-00ff00ff.ABC234", Prefix + "..", Prefix + "a.b.c.d", Prefix + "a/b.c.D", Prefix + "a.b.C\r\nX: y"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		claimed, err := Claimed(secret)
		if err == nil && (strings.ContainsAny(secret, "/ \r\n") || !strings.HasPrefix(secret, Prefix+claimed.Workspace+"."+claimed.ID+".")) {
			t.Errorf("%q claims %+v", secret, claimed)
		}
	})
}

func TestExpireAllEndsTokensWithoutRevokingThem(t *testing.T) {
	w := newWorkspace(t)
	made, secret, err := Create(t.Context(), w, Wish{Role: Admin}, "ann")
	must(t, err)
	must(t, ExpireAll(t.Context(), w.Store))
	refused(t, w, secret, "not known")
	if got, err := Get(t.Context(), w, made.ID); err != nil || got.Revoked != nil || got.ExpiresAt.IsZero() {
		t.Errorf("got %+v, %v", got, err)
	}
}
