package lock

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const (
	valueFormat = 1
	// A writer whose reply was lost can tell what happened if no more than so many
	// writes have followed. Jobs and leaders write under a lock, and need the room.
	recentWrites          = 128
	recentWritesUnderLock = 8
)

var errOtherRecipe = fmt.Errorf("%w name: it is in use by another recipe", ErrInvalid)

// state is what a recipe keeps in its value.
type state struct {
	Format int    `json:"format"`
	Recipe string `json:"recipe"`
	Size   int64  `json:"size,omitempty"`
	Count  int64  `json:"count,omitempty"`
	Data   []byte `json:"data,omitempty"`  // a register's, or what a leader published
	Token  int64  `json:"token,omitempty"` // of that leader
	Job    job    `json:"job,omitzero"`
	// Writes counts all writes, and Recent has the ids of the last ones, so
	// that a writer whose reply was lost can tell whether its write landed.
	Writes int64    `json:"writes"`
	Recent []uint64 `json:"recent"`

	version int64
}

func (s *state) remembers() int {
	if s.Recipe == onceRecipe || s.Recipe == electionRecipe {
		return recentWritesUnderLock
	}
	return recentWrites
}

// value is a state on the backend that changes by compare-and-set.
type value struct {
	client *Client
	name   string
	recipe string // empty to read or remove that of any recipe
}

func (v value) load(ctx context.Context) (state, error) {
	if err := CheckName(v.name); err != nil {
		return state{}, err
	}
	var stored driver.Value
	err := v.client.retry(ctx, func(ctx context.Context, remote driver.Lease) (err error) {
		stored, err = remote.Load(ctx, v.name)
		return err
	})
	s := state{Format: valueFormat, Recipe: v.recipe, version: stored.Version}
	if err != nil || stored.Version == 0 {
		return s, err
	}
	switch err := json.Unmarshal(stored.Data, &s); {
	case err != nil:
		return s, fmt.Errorf("read the stored state: %w", err)
	case s.Format != valueFormat:
		return s, fmt.Errorf("the stored state has format %d, and this release reads %d", s.Format, valueFormat)
	case s.Recipe != v.recipe && v.recipe != "":
		return s, fmt.Errorf("%w (%s)", errOtherRecipe, s.Recipe)
	}
	return s, nil
}

// update applies change to the state exactly once, unless it returns false.
// After ErrUnavailable or the end of ctx, it has been applied at most once.
func (v value) update(ctx context.Context, change func(*state) (bool, error)) error {
	leave, err := v.client.writers.enter(ctx, v.name)
	if err != nil {
		return err
	}
	defer leave()

	id, doubt := rand.Uint64(), int64(-1)
	for pause := time.Millisecond; ; pause = min(2*pause, 64*time.Millisecond) {
		s, err := v.load(ctx)
		switch {
		case err != nil:
			return err
		case slices.Contains(s.Recent, id):
			return nil
		case doubt >= 0 && s.Writes-doubt > int64(s.remembers()):
			return fmt.Errorf("%w: a reply was lost, and the outcome is unknown", ErrUnavailable)
		}
		if changed, err := change(&s); !changed {
			return err
		}
		if doubt, err = v.store(ctx, s, id); !errors.Is(err, driver.ErrConflict) {
			return err
		}
		sleep(ctx, rand.N(pause))
	}
}

// store writes s. If it had to retry, a conflict may be with its own first
// write: it then returns the count of writes before that, and otherwise -1.
func (v value) store(ctx context.Context, s state, id uint64) (doubt int64, err error) {
	before := s.Writes
	s.Writes++
	s.Recent = append(s.Recent[max(0, len(s.Recent)+1-s.remembers()):], id)
	data, err := json.Marshal(s)
	if err != nil {
		return -1, fmt.Errorf("encode the state: %w", err)
	}
	sent := 0
	err = v.client.retry(ctx, func(ctx context.Context, remote driver.Lease) error {
		sent++
		return remote.Swap(ctx, v.name, s.version, data)
	})
	if sent > 1 {
		return before, err
	}
	return -1, err
}

// until blocks, through any outage, until done says yes to the state or fails.
func (v value) until(ctx context.Context, done func(state) (bool, error)) error {
	return v.client.follow(ctx, func() (call, error) {
		s, err := v.load(ctx)
		if err != nil {
			return nil, err
		}
		if ok, err := done(s); ok || err != nil {
			return nil, err
		}
		return func(ctx context.Context, remote driver.Lease) error {
			return remote.AwaitValue(ctx, v.name, s.version)
		}, nil
	})
}

func (v value) remove(ctx context.Context) error {
	for {
		s, err := v.load(ctx)
		if err == nil && s.version != 0 {
			err = v.client.retry(ctx, func(ctx context.Context, remote driver.Lease) error {
				return remote.Swap(ctx, v.name, s.version, nil)
			})
		}
		if !errors.Is(err, driver.ErrConflict) {
			return failed("delete", v.name, err)
		}
	}
}

// writerGates lets a client's goroutines update a value in turn, since all but
// one would lose the compare-and-set. Names share a fixed number of gates.
type writerGates struct {
	once  sync.Once
	gates [64]chan struct{}
}

func (w *writerGates) enter(ctx context.Context, name string) (leave func(), err error) {
	w.once.Do(func() {
		for i := range w.gates {
			w.gates[i] = make(chan struct{}, 1)
		}
	})
	gate := w.gates[crc32.ChecksumIEEE([]byte(name))%uint32(len(w.gates))]
	select {
	case gate <- struct{}{}:
		return func() { <-gate }, nil
	case <-ctx.Done():
		return nil, ended(ctx)
	}
}
