package files

import (
	"cmp"
	"slices"
)

const maxBacklog = 16

// backlog is the steps that finish what other goroutines have begun. They run
// in order and on the caller's goroutine, and their limit is that of the work in flight.
type backlog struct {
	steps []func() error
	// err is the first failure. Later steps still run, to release what they hold.
	err error
}

func (b *backlog) add(step func() error) {
	b.steps = append(b.steps, step)
	b.settle(maxBacklog)
}

// settle runs steps until no more than keep are left.
func (b *backlog) settle(keep int) {
	for len(b.steps) > keep {
		b.err = cmp.Or(b.err, b.steps[0]())
		b.steps = slices.Delete(b.steps, 0, 1)
	}
}
