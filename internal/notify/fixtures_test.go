package notify

import (
	"os"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/store"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestLedgersOfEveryReleaseLoad(t *testing.T) {
	for _, file := range testenv.Fixtures(t, "store/*/runner/notification/*") {
		data, err := os.ReadFile(file)
		testenv.Must(t, err)
		_, err = store.Decode[ledger](store.Key(file), data)
		testenv.Must(t, err)
	}
}
