package declared

import (
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/spec"
	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func newSigner(t *testing.T) *keys.Signer {
	file, _, err := keys.NewRunnerKey()
	testenv.Must(t, err)
	signer, err := keys.ParseSigner(file)
	testenv.Must(t, err)
	return &signer
}

func TestASealedSecretCanBeNeitherMovedNorRedirected(t *testing.T) {
	s, err := store.OpenDirectory(t.TempDir())
	testenv.Must(t, err)
	w, err := store.Establish(t.Context(), s, "default")
	testenv.Must(t, err)
	key := newSigner(t)
	_, err = Create(t.Context(), w, spec.Runner{Name: "one", PublicKey: string(key.Public())}, "tester")
	testenv.Must(t, err)
	sealed := func(value spec.Cleartext) *spec.Secret {
		return &spec.Secret{Value: value, ValueVersion: new(1), Runners: []string{"one"}}
	}
	_, err = Create(t.Context(), w, spec.Destination{Name: "main", S3: &spec.S3{Bucket: "backups", AccessKeyID: sealed("id"), SecretAccessKey: sealed("secret")}}, "tester")
	testenv.Must(t, err)
	stored := func() spec.Destination {
		d, _, err := Find[spec.Destination](t.Context(), w, "main")
		testenv.Must(t, err)
		return d
	}
	original := stored()
	opened, err := Unseal(w, original, key)
	if err != nil || opened.S3.SecretAccessKey.Value != "secret" || original.S3.SecretAccessKey.Value != "" {
		t.Fatalf("unsealing failed, or changed the stored declaration: %v", err)
	}
	if _, err := Unseal(w, original, newSigner(t)); err == nil || !strings.Contains(err.Error(), "not sealed to this runner's key") {
		t.Errorf("another key: %v", err)
	}
	for name, change := range map[string]func(*store.Workspace, *spec.Destination){
		"name":         func(_ *store.Workspace, d *spec.Destination) { d.Name = "other" },
		"endpoint":     func(_ *store.Workspace, d *spec.Destination) { d.S3.Endpoint = "https://s3.example.com" },
		"sts":          func(_ *store.Workspace, d *spec.Destination) { d.S3.AssumeRole = &spec.AssumeRole{RoleARN: "arn"} },
		"block":        func(_ *store.Workspace, d *spec.Destination) { d.S3.AccessKeyID = d.S3.SecretAccessKey },
		"workspace":    func(w *store.Workspace, _ *spec.Destination) { w.Name = "other" },
		"installation": func(w *store.Workspace, _ *spec.Destination) { w.Installation = "other" },
	} {
		elsewhere, d := w, stored()
		change(&elsewhere, &d)
		if _, err := Unseal(elsewhere, d, key); err == nil || !strings.Contains(err.Error(), "sealed for another") {
			t.Errorf("with another %s: %v", name, err)
		}
	}
}
