package engine

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestVigilEndsOnlyASilentToolWhoseServerStaysAway(t *testing.T) {
	errGone, errOutlived := errors.New("gone"), errors.New("outlived the test")
	// One letter for each look: the server is Here or Gone, or gone while the tool Moves.
	for looks, want := range map[string]error{
		"GGG":      errGone,
		"HHHHHGGG": errGone,
		"GGMGGG":   errGone,
		"GGHGGHGG": errOutlived,
		"GGMGGMGG": errOutlived,
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			left, v := looks, &Vigil{Interval: time.Minute}
			v.Missing = func(context.Context) error {
				if left == "" {
					cancel(errOutlived)
					return nil
				}
				look := left[0]
				if left = left[1:]; look == 'M' {
					_, _ = v.watch(strings.NewReader("row")).Read(make([]byte, 3))
				}
				if look == 'H' {
					return nil
				}
				return errGone
			}
			if err := v.keep(ctx); !errors.Is(err, want) || left != "" {
				t.Errorf("%s: got %v with %q to come, want %v", looks, err, left, want)
			}
		})
	}
}

func TestInputAndOutputAreSignsOfLife(t *testing.T) {
	for _, c := range []struct {
		script, input string
		moves         bool
	}{{"cat", "", false}, {"cat >/dev/null", "row", true}, {"echo row", "", true}} {
		cmd := &Command{Context: t.Context(), Path: "/bin/sh", Args: []string{"-c", c.script}, Stdin: strings.NewReader(c.input), Vigil: &Vigil{Interval: time.Hour}}
		if _, err := cmd.Output(); err != nil || cmd.Vigil.moved.Load() != c.moves {
			t.Errorf("%+v: moved %v, %v", c, cmd.Vigil.moved.Load(), err)
		}
	}
}
