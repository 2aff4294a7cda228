package tfstate

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/agecask/terraform-provider-agecask/internal/declared"
	"github.com/agecask/terraform-provider-agecask/internal/store"
)

const (
	lookInterval = 2 * time.Second
	lookPatience = 30 * time.Second
)

// source is one state, and what was last read of it.
type source struct {
	backend
	address string
	// read is the stamp of the contents that listed and unusable came from.
	read     string
	listed   []declared.Listed
	unusable error
}

// look fetches the state only if it has changed.
func (s *source) look(ctx context.Context) ([]declared.Listed, error) {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	for {
		stamp, err := s.stamp(ctx)
		if err != nil {
			return nil, err
		}
		if stamp == s.read && stamp != "" {
			return s.listed, s.unusable
		}
		data, err := s.backend.read(ctx)
		if err != nil {
			return nil, err
		}
		// An apply that began meanwhile may have written a state that is valid, and only a part.
		if after, err := s.stamp(ctx); err != nil {
			return nil, err
		} else if after == stamp {
			s.read = stamp
			s.listed, s.unusable = parse(data)
			return s.listed, s.unusable
		}
		if ctx.Err() != nil {
			return nil, errTorn
		}
	}
}

// Follower keeps the last good set of each of a runner's states.
type Follower struct {
	sources []*source
	// generation counts the changes to what is listed.
	generation atomic.Int64
	current    atomic.Pointer[Record]

	looking   sync.Mutex
	workspace store.Workspace
	log       hclog.Logger
	saved     *Record
	stop      func()
}

// Open checks the addresses, and reads nothing yet. The caller must Close the follower.
func Open(ctx context.Context, addresses []string) (*Follower, error) {
	f := &Follower{stop: func() {}}
	for _, address := range addresses {
		b, address, err := openBackend(ctx, address)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.sources = append(f.sources, &source{backend: b, address: address})
	}
	return f, nil
}

// Start takes up the sets that the runner last had, looks at the states, and goes on looking.
func (f *Follower) Start(ctx context.Context, w store.Workspace, runner string, log hclog.Logger) error {
	earlier, _, err := store.LoadOrZero[Record](ctx, w, recordsKey(w).Child(runner))
	if err != nil && !errors.Is(err, store.ErrBadRecord) {
		return err
	}
	first := Record{Runner: runner}
	for _, s := range f.sources {
		state := State{Address: s.address}
		if i := slices.IndexFunc(earlier.States, func(e State) bool { return e.Address == s.address }); i >= 0 {
			state.Listed, state.Known = earlier.States[i].Listed, earlier.States[i].Known
		}
		first.States = append(first.States, state)
	}
	f.workspace, f.log = w, log
	f.current.Store(&first)
	if err := f.Look(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var looker sync.WaitGroup
	f.stop = func() { cancel(); looker.Wait() }
	looker.Go(func() {
		for ticks := time.Tick(lookInterval); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-ticks:
				_ = f.Look(ctx) // the daemon reports a store that is away, and the next look saves
			}
		}
	})
	return nil
}

// Look reads the states now. Its error is the store's: trouble with a state only keeps that one's last good set.
func (f *Follower) Look(ctx context.Context) error {
	f.looking.Lock()
	defer f.looking.Unlock()
	last := f.current.Load()
	next := Record{last.Runner, slices.Clone(last.States)}
	for i, s := range f.sources {
		state := &next.States[i]
		listed, err := s.look(ctx)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			state.Listed, state.Known, state.Trouble = listed, true, ""
		} else if state.Trouble = err.Error(); state.Trouble != last.States[i].Trouble {
			f.report(*state)
		}
	}
	if f.current.Store(&next); !slices.Equal(next.Listed(), last.Listed()) {
		f.generation.Add(1)
	}
	if reflect.DeepEqual(f.saved, &next) {
		return nil
	}
	err := store.Save(ctx, f.workspace, recordsKey(f.workspace).Child(next.Runner), next, store.Any)
	if err == nil {
		f.saved = &next
	}
	return err
}

func (f *Follower) report(s State) {
	level := hclog.Warn
	if s.Locked() && s.Known {
		level = hclog.Debug // as in every plan
	}
	f.log.Log(level, s.Problem())
}

// Only is Set.Only for the last good sets. A nil Follower leaves nothing out.
func (f *Follower) Only(set declared.Set) declared.Set {
	if f == nil {
		return set
	}
	return set.Only(f.current.Load().Listed())
}

// Generation grows whenever Only may give another result.
func (f *Follower) Generation() int64 {
	if f == nil {
		return 0
	}
	return f.generation.Load()
}

// Close stops the looking.
func (f *Follower) Close() {
	f.stop()
	for _, s := range f.sources {
		if r, ok := s.backend.(row); ok {
			r.pool.Close()
		}
	}
}
