package daemon

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/agecask/terraform-provider-agecask/internal/review"
)

func TestARequestThatMayStandIsNeverCalledHarmless(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		interrupted, written, staysDown bool
		want                            string
	}{
		"interrupted":              {interrupted: true, written: true, want: "<nil>"},
		"reply lost":               {written: true, want: "<nil>"},
		"reply lost, store is out": {written: true, staysDown: true, want: `may stand: ask again with the request id "copy" to rejoin it`},
		"write refused":            {want: "The target was not touched"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(f *fixture) {
				f.schedule("hourly")
				f.once()
				asking, interrupt := context.WithCancel(ctx)
				defer interrupt()
				down := false
				inject := fault(func(made call, proceed func() error) error {
					if down {
						return errInjected
					}
					if !made.is(theStore, "Put", review.Name("copy")) {
						return proceed()
					}
					if down = c.staysDown; c.written {
						f.must(proceed())
					}
					if c.interrupted {
						interrupt()
						return nil
					}
					return errInjected
				})
				w, faulty := f.w, &faultyStore{Store: f.w.Store}
				w.Store = faulty
				faulty.fault.Store(&inject)
				err := f.askRestoreThrough(asking, w, "copy", f.latest())
				if err != nil {
					err = review.Failure(err, false, "")
				}
				f.expect(strings.HasSuffix(fmt.Sprint(err), c.want), "got %v, want %s", err, c.want)
				_, stands, err := review.Find(ctx, f.w, "copy")
				f.expect(err == nil && stands == c.written, "the request stands: %v, %v", stands, err)
			})
		})
	}
}
