package storetest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/agecask/terraform-provider-agecask/internal/store"
)

// A register holds a number that no other write has, or nothing.
const nothing = 0

type call struct {
	write, blind bool
	// A write of nothing is a deletion.
	expected, value int
}

type outcome int

const (
	done outcome = iota
	conflict
	unknown
)

type reply struct {
	outcome outcome
	value   int
}

// register is what a record must behave as. A write whose outcome is unknown
// never returns, so the checker may also place it after everything else.
var register = porcupine.Model{
	Init: func() any { return nothing },
	Step: func(state, input, output any) (bool, any) {
		held, c, r := state.(int), input.(call), output.(reply)
		switch {
		case !c.write:
			return r.value == held, held
		case c.blind || c.expected == held:
			return r.outcome != conflict, c.value
		}
		return r.outcome != done, held
	},
}

// history records what some processes did to one record.
type history struct {
	key   store.Key
	clock atomic.Int64
	mu    sync.Mutex
	calls []porcupine.Operation
}

func (h *history) record(c call, start int64, r reply) {
	end := h.clock.Add(1)
	if r.outcome == unknown {
		end = math.MaxInt64
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Input: c, Call: start, Output: r, Return: end})
}

// act reads, and writes against what it last read, which is sometimes old.
func (h *history) act(ctx context.Context, s store.Store, random *rand.Rand, blindWrites bool) {
	held, version := nothing, store.Absent
	for range 8 {
		if start := h.clock.Add(1); random.IntN(5) > 0 {
			if value, read, err := store.LoadOrZero[int](ctx, s, h.key); err == nil {
				held, version = value, read
				h.record(call{}, start, reply{value: value})
			}
		}
		start, expected := h.clock.Add(1), version
		c := call{write: true, blind: blindWrites && random.IntN(8) == 0, expected: held, value: int(start)}
		if c.blind {
			expected = store.Any
		}
		var err error
		if random.IntN(3) == 0 {
			c.value, err = nothing, s.Delete(ctx, h.key, expected)
		} else {
			err = store.Save(ctx, s, h.key, c.value, expected)
		}
		switch {
		case err == nil:
			h.record(c, start, reply{outcome: done})
		case errors.Is(err, store.ErrConflict):
			h.record(c, start, reply{outcome: conflict})
		default:
			h.record(c, start, reply{outcome: unknown})
		}
	}
}

// checkHistories has processes race on one record after another, and counts the outcomes of their writes.
func checkHistories(ctx context.Context, processes []store.Store, blindWrites bool) (outcomes [unknown + 1]int, err error) {
	for round := range 6 {
		h := &history{key: parent.Child(strconv.Itoa(round))}
		race(len(processes), func(n int) {
			h.act(ctx, processes[n], rand.New(rand.NewPCG(uint64(round), uint64(n))), blindWrites)
		})
		if !porcupine.CheckOperations(register, h.calls) {
			return outcomes, fmt.Errorf("no order of these calls explains their replies: %+v", h.calls)
		}
		for _, operation := range h.calls {
			if operation.Input.(call).write {
				outcomes[operation.Output.(reply).outcome]++
			}
		}
	}
	return outcomes, nil
}

func (p Place) processes(t *testing.T) []store.Store {
	return []store.Store{p.Established(t), p.Established(t), p.Established(t), p.Established(t)}
}

func linearizable(t *testing.T, p Place) {
	outcomes, err := checkHistories(t.Context(), p.processes(t), true)
	if err != nil || outcomes[done] == 0 || outcomes[conflict] == 0 || outcomes[unknown] > 0 {
		t.Errorf("done, conflicts and failures: %v: %v", outcomes, err)
	}
}

func linearizableWithLostReplies(t *testing.T, p Place) {
	processes := p.processes(t)
	p.Relay.Lose(0.07)
	outcomes, err := checkHistories(t.Context(), processes, false)
	t.Logf("%d replies were lost; done, conflicts and unknown: %v", p.Relay.Lost(), outcomes)
	if err != nil || outcomes[done] == 0 || outcomes[conflict] == 0 || p.Relay.Lost() == 0 {
		t.Errorf("done, conflicts and unknown: %v: %v", outcomes, err)
	}
}
