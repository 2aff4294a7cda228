package replica

import (
	"strings"
	"testing"
	"time"

	"github.com/agecask/terraform-provider-agecask/internal/archive"
	"github.com/agecask/terraform-provider-agecask/internal/catalog"
	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestScanRefusesASidecarOrSignatureOverTheLimit(t *testing.T) {
	const id, limit = "20270102T023000Z-9f2c41d07be3a856", 64 << 10
	file, _, err := keys.NewRunnerKey()
	testenv.Must(t, err)
	signer, err := keys.ParseSigner(file)
	testenv.Must(t, err)
	stem := archive.NewStem("ws", "nightly", id)
	encoded, err := archive.Sidecar{
		Format: archive.Format, ID: id, Workspace: "ws", Schedule: "nightly", Source: "shop", Runner: "db-1", Engine: "files",
		CreatedAt: time.Date(2027, 1, 2, 2, 30, 0, 0, time.UTC), Key: stem.Object(), Size: 1, SHA256: digest.Of("x"),
	}.Encode()
	testenv.Must(t, err)
	pad := func(text string, size int) []byte { return []byte(text + strings.Repeat("\n", size-len(text))) }

	for name, c := range map[string]struct {
		sidecar, signature int
		standing           catalog.Standing
		reason             string
	}{
		"both at the limit": {limit, limit, catalog.Proven, ""},
		"sidecar over it":   {limit + 1, limit, catalog.Contradicted, "the sidecar is over 64 KiB"},
		"signature over it": {limit, limit + 1, catalog.Contradicted, "its signature is over 64 KiB"},
	} {
		t.Run(name, func(t *testing.T) {
			bucket, d := newDirectory(t, t.TempDir())
			sidecar := pad(string(encoded), c.sidecar)
			signature, err := signer.Sign(keys.SidecarNamespace, sidecar)
			testenv.Must(t, err)
			for key, data := range map[string][]byte{stem.Object(): []byte("x"), stem.Sidecar(): sidecar, stem.Signature(): pad(signature, c.signature)} {
				_, err := bucket.Put(t.Context(), key, data, time.Time{})
				testenv.Must(t, err)
			}
			scanner := Scanner{Bucket: bucket, Destination: d, Trusted: func(key keys.PublicKey) bool { return key == signer.Public() }}

			found, err := scanner.Scan(t.Context(), "ws/", "")
			if err != nil || len(found) != 1 {
				t.Fatalf("listed %d artifacts: %v", len(found), err)
			}
			if proof := found[0].Proof; proof.Standing != c.standing || proof.Reason != c.reason {
				t.Errorf("listed with %+v", proof)
			}
			if _, err := scanner.Find(t.Context(), "ws/", id); (err == nil) != (c.reason == "") || err != nil && !strings.Contains(err.Error(), c.reason) {
				t.Errorf("finding it gave %v", err)
			}
		})
	}
}
