package secret_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/secret"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

const password = " " + testenv.Password + " "

// places puts text in a variable and in a file.
func places(t *testing.T, text string) []*spec.Secret {
	t.Helper()
	file := filepath.Join(t.TempDir(), "secret")
	testenv.Must(t, os.WriteFile(file, []byte(text), 0o600))
	t.Setenv("TEST_SECRET", text)
	return []*spec.Secret{{File: file}, {Env: "TEST_SECRET"}}
}

func TestOnlyLineEndingsAreTrimmed(t *testing.T) {
	for _, ending := range []string{"", "\n", "\r\n"} {
		for _, ref := range places(t, password+ending) {
			if value, err := secret.Resolve(ref); value.Reveal() != password {
				t.Errorf("%+v: got %q, %v", ref, value.Reveal(), err)
			}
		}
	}
}

func TestSecretIsNeverPrinted(t *testing.T) {
	value, err := secret.Resolve(places(t, password)[0])
	testenv.Must(t, err)
	holder := struct{ Shown, hidden secret.Value }{value, value}
	encoded, err := json.Marshal(holder)
	testenv.Must(t, err)
	printed := string(encoded) + value.Redact("rejected"+password+"and"+password)
	for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
		printed += fmt.Sprintf(verb, value) + fmt.Sprintf(verb, &holder)
	}
	if strings.Contains(printed, "marker-pw") {
		t.Error(printed)
	}
}

func TestNoSecretIsEmptyAndRedactsNothing(t *testing.T) {
	if value, err := secret.Resolve(nil); err != nil || value.Reveal() != "" || value.Redact("text") != "text" {
		t.Errorf("got %q, %v", value.Redact("text"), err)
	}
}

func TestEmptySecretOrPrivateKeyIsRefusedByItsPlace(t *testing.T) {
	identity, _, err := keys.NewIdentity(false)
	testenv.Must(t, err)
	runnerKey, _, err := keys.NewRunnerKey()
	testenv.Must(t, err)
	for text, want := range map[string]string{"\n": "empty", string(identity): "private key", string(runnerKey): "private key"} {
		for _, ref := range places(t, text) {
			if _, err := secret.Resolve(ref); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ref.File+ref.Env) {
				t.Errorf("%+v: got %v, want %q", ref, err, want)
			}
		}
	}
}

func TestReadFileRefusals(t *testing.T) {
	for name, want := range map[string]string{
		places(t, strings.Repeat("x", 64<<10+1))[0].File: "too large",
		"AGE-SECRET-KEY-1MARKER":                         "a private key was given",
		filepath.Join(t.TempDir(), "typo"):               "typo",
	} {
		if _, err := secret.ReadFile(name); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "MARKER") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
