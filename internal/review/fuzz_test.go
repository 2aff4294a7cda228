package review

import (
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/spec"
)

func FuzzAnAcceptedTokenReadsTheSameAgain(f *testing.F) {
	seed, _ := begin(spec.RestoreOptions{Into: "a\nb", Only: []string{"c"}}, Actor{Name: "tester"}, 0).Token()
	f.Add(seed)
	f.Add(seed[:len(seed)/2] + "\r\n")
	f.Fuzz(func(t *testing.T, token string) {
		first, err := ParseToken(token)
		if err != nil {
			return
		}
		token, _ = first.Token() // a failure shows in the parse
		if second, err := ParseToken(token); err != nil || second.Text() != first.Text() {
			t.Errorf("%v:\n%s\n%s", err, first.Text(), second.Text())
		}
	})
}

func TestAnOversizedTokenIsRefusedUnread(t *testing.T) {
	if _, err := ParseToken(tokenPrefix + strings.Repeat("A", maxTokenSize)); err == nil || !strings.Contains(err.Error(), "at most 4 MiB") {
		t.Errorf("got %v", err)
	}
}
