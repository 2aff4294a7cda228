package mysql

import (
	"fmt"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/engine/enginetest"
	"github.com/agecask/terraform-provider-agecask/internal/testenv"
)

func TestValueOverTheLimitIsRefused(t *testing.T) {
	const limit = 1 << 20
	onBoth(t, func(t *testing.T, db testenv.MySQLServer) {
		f := newFixture(t, db, oneRow)
		ask := func(size int) (string, error) { // neither the client's XML nor its escapes count
			return f.source().(server).Query(t.Context(), f.Database, fmt.Sprintf(`SELECT RPAD(REPEAT('"', 1000), %d, 'x')`, size))
		}
		value, err := ask(limit)
		must(t, err)
		enginetest.Equal(t, "length", len(value), limit)
		_, err = ask(limit + 1)
		enginetest.WantError(t, err, "the first value is over 1024 KiB")
	})
}
