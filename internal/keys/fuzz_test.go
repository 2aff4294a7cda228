package keys

import (
	"errors"
	"strings"
	"testing"
)

func FuzzKeysAreCanonicalAndErrorsQuoteNothing(f *testing.F) {
	identity, recipient, _ := NewIdentity(false)
	private, public, _ := NewRunnerKey()
	for _, seed := range []string{string(identity), "# ops\r\n" + recipient + "\r\n", string(private), string(public) + " comment"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		const marker = "q7marker"
		marked := text + marker
		_, recipientErr := ParseRecipient(marked)
		_, publicErr := ParsePublicKeys([]byte(marked))
		_, identityErr := ParseIdentities([]byte(marked))
		_, signerErr := ParseSigner([]byte(marked))
		_, signatureErr := SignedBy(SidecarNamespace, nil, marked)
		if err := errors.Join(recipientErr, publicErr, identityErr, signerErr, signatureErr); strings.Contains(err.Error(), marker) {
			t.Errorf("an error quotes its input: %v", err)
		}
		if r, err := ParseRecipient(text); err == nil {
			if again, err := ParseRecipient(r.String()); err != nil || again.Hash() != r.Hash() {
				t.Errorf("%q is not canonical: %v", r, err)
			}
		}
	})
}
