package office

import (
	"context"
	"errors"
	"sync"
)

// A sharedRead lets any number of callers wait for a read of the store that
// begins after they arrive. It runs one read at a time.
type sharedRead struct {
	env    *env
	ledger string       // what is read, for the log
	read   func() error // fails with a Failure or a Refusal

	mu      sync.Mutex
	next    *round // nil unless someone waits for a read that has not begun
	running bool
	alarm   alarm
}

// A round is one read, shared by all who were waiting when it began.
type round struct {
	done chan struct{}
	err  error
}

func (s *sharedRead) await(ctx context.Context) error {
	s.mu.Lock()
	if s.next == nil {
		s.next = &round{done: make(chan struct{})}
	}
	r, idle := s.next, !s.running
	s.running = true
	s.mu.Unlock()
	if idle {
		s.env.spawn(s.run)
	}
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return s.env.failure(ctx, ctx.Err())
	}
}

func (s *sharedRead) run() {
	var err error
	for r := s.takeRound(); r != nil; r = s.takeRound() {
		// Those who queued behind a read that timed out have waited long enough.
		if errors.Is(err, context.DeadlineExceeded) {
			r.err, err = err, nil
		} else {
			err = s.read()
			r.err = err
			if err != nil || s.alarm.ringing() {
				s.alarm.report(s.env, "reading", err, "ledger", s.ledger)
			}
		}
		close(r.done)
	}
}

func (s *sharedRead) takeRound() (r *round) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, s.next = s.next, nil
	s.running = r != nil
	return r
}

func (s *sharedRead) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}
