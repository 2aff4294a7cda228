package keys_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/agecask/terraform-provider-agecask/internal/digest"
	"github.com/agecask/terraform-provider-agecask/internal/keys"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

var must = testenv.Must

// pair is the text of two key files.
type pair struct{ private, public string }

func run(t *testing.T, dir, stdin, tool string, args ...string) string {
	t.Helper()
	var complaints bytes.Buffer
	cmd := exec.Command(testenv.Tool(t, tool), args...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = dir, strings.NewReader(stdin), &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, &complaints)
	}
	return string(output)
}

func dirWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func sshPair(t *testing.T, args ...string) pair {
	t.Helper()
	dir := t.TempDir()
	run(t, dir, "", "ssh-keygen", append([]string{"-q", "-f", "key", "-N", "", "-C", "me at home"}, args...)...)
	private, err := os.ReadFile(filepath.Join(dir, "key"))
	public, publicErr := os.ReadFile(filepath.Join(dir, "key.pub"))
	must(t, errors.Join(err, publicErr))
	return pair{string(private), string(public)}
}

func agePair(t *testing.T, postQuantum bool) pair {
	t.Helper()
	private, public, err := keys.NewIdentity(postQuantum)
	must(t, err)
	return pair{string(private), public}
}

func recipientPairs(t *testing.T) map[string]pair {
	return map[string]pair{
		"X25519": agePair(t, false), "post-quantum": agePair(t, true),
		"ssh-ed25519": sshPair(t, "-t", "ed25519"), "ssh-rsa": sshPair(t, "-t", "rsa", "-b", "2048", "-m", "PEM"),
	}
}

// spellings are the ways in which editors and secret stores leave one file.
func spellings(text string) []string {
	commented := "# a comment\n\n" + text + "\n\n  # another\n"
	return []string{text, strings.TrimSpace(text), commented, strings.ReplaceAll(commented, "\n", "\r\n")}
}

func TestEverySpellingOfAKeyPairWorks(t *testing.T) {
	stranger, err := keys.ParseIdentities([]byte(agePair(t, false).private))
	must(t, err)
	for kind, p := range recipientPairs(t) {
		t.Run(kind, func(t *testing.T) {
			for i, public := range spellings(p.public) {
				recipient, err := keys.ParseRecipient(public)
				must(t, err)
				identities, err := keys.ParseIdentities([]byte(spellings(p.private)[i]))
				must(t, err)
				if want := strings.TrimSuffix(p.public, " me at home\n"); recipient.String() != want {
					t.Errorf("the canonical form is %q, want %q", recipient, want)
				}
				if hashes := []digest.SHA256{recipient.Hash()}; !identities.Open(hashes) || stranger.Open(hashes) {
					t.Error("the recipient's hash does not tell its identity from another")
				}

				var sealed bytes.Buffer
				w, err := age.Encrypt(&sealed, recipient.Recipient)
				must(t, err)
				_, err = io.WriteString(w, "text")
				must(t, errors.Join(err, w.Close()))
				stock := run(t, dirWith(t, map[string]string{"key": p.private}), sealed.String(), "age", "-d", "-i", "key")
				r, err := age.Decrypt(&sealed, identities.Age()...)
				must(t, err)
				if ours, err := io.ReadAll(r); string(ours) != "text" || stock != "text" {
					t.Errorf("decrypted to %q, and by age to %q: %v", ours, stock, err)
				}
			}
		})
	}
}

func TestIdentityFileMayHoldSeveralKeys(t *testing.T) {
	identities, err := keys.ParseIdentities([]byte(agePair(t, false).private + agePair(t, true).private))
	if err != nil || len(identities.Recipients()) != 2 {
		t.Errorf("got %d identities, %v", len(identities), err)
	}
}

// wantSilentRefusal fails unless there is an error, and it quotes no part of the key.
func wantSilentRefusal(t *testing.T, err error, key string) {
	t.Helper()
	if err == nil {
		t.Fatal("it was accepted")
	}
	const revealing = 20
	for at := range len(key) - revealing {
		if part := key[at:][:revealing]; !strings.Contains(part, " ") && strings.Contains(err.Error(), part) {
			t.Fatalf("the error quotes the key: %v", err)
		}
	}
}

func TestPrivateKeyInTheWrongPlaceIsNeverEchoed(t *testing.T) {
	for kind, p := range recipientPairs(t) {
		t.Run(kind, func(t *testing.T) {
			for _, text := range []string{p.private, strings.ToLower(p.private), p.public + "\n# " + strings.ReplaceAll(p.private, "\n", " ")} {
				_, asRecipient := keys.ParseRecipient(text)
				_, asPublicKey := keys.ParsePublicKey(text)
				_, asPublicKeys := keys.ParsePublicKeys([]byte(text))
				for _, err := range []error{asRecipient, asPublicKey, asPublicKeys} {
					if wantSilentRefusal(t, err, text); !errors.Is(err, keys.ErrPrivate) {
						t.Errorf("got %v", err)
					}
				}
			}
			cut := p.private[:len(p.private)-50]
			_, err := keys.ParseIdentities([]byte(cut))
			wantSilentRefusal(t, err, cut)
			_, err = keys.ParseSigner([]byte(cut))
			wantSilentRefusal(t, err, cut)
		})
	}
}

func TestUnusableKeysAreRefusedWithAReason(t *testing.T) {
	classic, ecdsa := agePair(t, false), sshPair(t, "-t", "ecdsa")
	recipient := func(text string) error { _, err := keys.ParseRecipient(text); return err }
	identity := func(text string) error { _, err := keys.ParseIdentities([]byte(text)); return err }
	signer := func(text string) error { _, err := keys.ParseSigner([]byte(text)); return err }
	publicKeys := func(text string) error { _, err := keys.ParsePublicKeys([]byte(text)); return err }
	for i, c := range []struct {
		err  error
		want string
	}{
		{recipient(""), "found 0"},
		{recipient(classic.public + "\n" + classic.public), "found 2"},
		{recipient(classic.public[:40]), "cut short"},
		{recipient("ops.pub"), "not a recipient"},
		{recipient(ecdsa.public), "use ssh-ed25519"},
		{recipient(sshPair(t, "-t", "rsa", "-b", "1024").public), "2048"},
		{identity("# nothing"), "not an identity"},
		{identity(classic.public), "not an identity"},
		{identity(ecdsa.private), "Ed25519 or RSA"},
		{identity(sshPair(t, "-t", "ed25519", "-a", "1", "-N", "a passphrase").private), "has a passphrase"},
		{signer(ecdsa.private), "must be Ed25519"},
		{publicKeys(ecdsa.public), "must be Ed25519"},
		{publicKeys("# nothing"), "no public key"},
	} {
		if c.err == nil || !strings.Contains(c.err.Error(), c.want) {
			t.Errorf("case %d: got %v, want %q", i, c.err, c.want)
		}
	}
}

func TestMixIsRefusedExactlyWhenAgeRefusesIt(t *testing.T) {
	pairs := recipientPairs(t)
	for first, a := range pairs {
		for second, b := range pairs {
			one, err := keys.ParseRecipient(a.public)
			other, otherErr := keys.ParseRecipient(b.public)
			must(t, errors.Join(err, otherErr))
			_, ages := age.Encrypt(io.Discard, one.Recipient, other.Recipient)
			if ours := keys.CheckMix([]keys.Recipient{one, other}); (ours == nil) != (ages == nil) {
				t.Errorf("%s with %s: got %v, and age says %v", first, second, ours, ages)
			}
		}
	}
}

func TestSignaturesAgreeWithSSHKeygen(t *testing.T) {
	const message, namespace = "the sidecar\n", keys.SidecarNamespace
	private, public, err := keys.NewRunnerKey()
	must(t, err)
	for _, text := range spellings(string(private)) {
		signer, err := keys.ParseSigner([]byte(text))
		must(t, err)
		signature, err := signer.Sign(namespace, []byte(message))
		must(t, err)
		dir := dirWith(t, map[string]string{"sig": signature, "signers": "runner " + string(public)})
		run(t, dir, message, "ssh-keygen", "-Y", "verify", "-f", "signers", "-I", "runner", "-n", "agecask", "-s", "sig")
	}
	for _, text := range spellings(string(public) + " a comment") {
		if parsed, err := keys.ParsePublicKey(text); parsed != public {
			t.Errorf("got %q, %v", parsed, err)
		}
	}

	signature := run(t, dirWith(t, map[string]string{"key": string(private)}), message, "ssh-keygen", "-Y", "sign", "-f", "key", "-n", "agecask")
	if by, err := keys.SignedBy(namespace, []byte(message), signature); by != public {
		t.Errorf("signed by %q, %v", by, err)
	}
	if _, err := keys.SignedBy(keys.AuditNamespace, []byte(message), signature); err == nil {
		t.Error("it serves another namespace")
	}
	if _, err := keys.SignedBy(namespace, []byte(message+" "), signature); err == nil {
		t.Error("it serves another message")
	}
}

func TestDamagedSignatureNeverVouchesForAnotherMessage(t *testing.T) {
	private, _, err := keys.NewRunnerKey()
	must(t, err)
	signer, err := keys.ParseSigner(private)
	must(t, err)
	signature, err := signer.Sign(keys.SidecarNamespace, []byte("genuine"))
	must(t, err)
	for at := range len(signature) {
		for _, damaged := range []string{signature[:at], signature[:at] + "/" + signature[at+1:]} {
			if _, err := keys.SignedBy(keys.SidecarNamespace, []byte("planted"), damaged); err == nil {
				t.Errorf("accepted:\n%s", damaged)
			}
		}
	}
}
