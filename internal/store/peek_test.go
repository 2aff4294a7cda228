package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// distant is a store whose every read takes a while.
type distant struct {
	Store
	reads atomic.Int64
}

const roundTrip = 20 * time.Millisecond

func (d *distant) Get(ctx context.Context, key Key) ([]byte, Version, error) {
	d.reads.Add(1)
	time.Sleep(roundTrip)
	return d.Store.Get(ctx, key)
}

func TestPollingReadsOnlyAsOftenAsAllowed(t *testing.T) {
	s := &distant{Store: established(t)}
	synctest.Test(t, func(t *testing.T) {
		var glances Glances
		for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(200 * time.Millisecond) {
			_, err := glances.Peek(t.Context(), s, key, time.Second)
			is(t, err, nil)
		}
	})
	if reads := s.reads.Load(); reads < 50 || reads > 60 {
		t.Errorf("%d reads in a minute", reads)
	}
}

func TestManyRecordsCostFewRoundTrips(t *testing.T) {
	w := established(t)
	for n := range 100 {
		is(t, Save(t.Context(), w, w.Client("thing").Child(fmt.Sprint(n)), counter{n}, Absent), nil)
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		got, err := LoadAll[counter](t.Context(), &distant{Store: w}, w.Client("thing"))
		if trips := time.Since(start) / roundTrip; err != nil || len(got) != 100 || trips > 6 {
			t.Errorf("%d records took %d round trips: %v", len(got), trips, err)
		}
	})
}
