// Package keys parses, makes and uses runner keys, age recipients and age
// identities. No error from it quotes its input, which may be a private key.
package keys

import (
	"errors"
	"fmt"
	"strings"
)

// ErrPrivate means that a private key stands where a public one belongs.
var ErrPrivate = errors.New("this is a private key; give its public key instead (age-keygen -y FILE, or the .pub file), and treat the private key as exposed if it was shared or committed")

// HoldsPrivateKey reports whether text contains an age identity or a PEM private key.
func HoldsPrivateKey(text string) bool {
	upper := strings.ToUpper(text)
	return strings.Contains(upper, "AGE-SECRET-KEY-") ||
		strings.Contains(upper, "AGE-PLUGIN-") ||
		strings.Contains(upper, "PRIVATE KEY-----")
}

// keyLines returns the trimmed lines of a key file that are neither blank nor comments.
func keyLines(text string) []string {
	var lines []string
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			lines = append(lines, line)
		}
	}
	return lines
}

func onePublicKeyLine(text string) (string, error) {
	if HoldsPrivateKey(text) {
		return "", ErrPrivate
	}
	lines := keyLines(text)
	if len(lines) != 1 {
		return "", fmt.Errorf("expected one public key, found %d lines", len(lines))
	}
	return lines[0], nil
}
