package lock

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

const electionRecipe = "election"

// ErrNoLeader means that an election has no candidate.
var ErrNoLeader = errors.New("there is no leader")

// Election makes one of its candidates the leader, in the order of their arrival.
type Election struct {
	client *Client
	name   string
}

// Election returns the election of this name. On ZooKeeper it is Curator's LeaderLatch.
func (c *Client) Election(name string) *Election { return &Election{c, name} }

// Leader is who leads an election. The zero Leader is nobody.
type Leader struct {
	ID    string
	Token int64
	// Value is what it last gave to [Election.Publish] in this term.
	Value string
}

// Term is a candidate's time as leader. Its context ends before anyone else can lead.
type Term struct{ *Hold }

// Resign ends the term, as [Hold.Unlock] ends a hold.
func (t Term) Resign() error { return t.Unlock() }

// Campaign blocks until the caller leads or ctx ends, as [Mutex.Lock] does.
// Observers see the id, which is up to 2,048 bytes such as an address.
func (e *Election) Campaign(ctx context.Context, id string) (Term, error) {
	h, err := e.candidate(id).lock(ctx)
	return Term{h}, err
}

// Do campaigns, calls lead, and resigns, as [Mutex.Do] does.
func (e *Election) Do(ctx context.Context, id string, lead func(ctx context.Context) error) error {
	return e.candidate(id).do(ctx, false, lead)
}

// Run is Do that stays in the race: it waits out any outage, and after a lost
// term it campaigns again, once lead has returned. It returns lead's result if
// the term was not lost, and fails if the backend refuses or ctx ends in between.
//
// To drain, end ctx. The term lasts until lead returns, and lead can finish its
// work under Held(ctx).Context().
func (e *Election) Run(ctx context.Context, id string, lead func(ctx context.Context) error) error {
	for {
		h, err := e.candidate(id).acquire(ctx, ctx, false)
		if err != nil {
			return err
		}
		// Only the loss of our own hold counts: lead's error may tell of another lock's.
		if err = h.do(lead); h.lost == nil || !sleep(ctx, h.claim.lease.retryAfter()) {
			return err
		}
	}
}

// Leading reports whether this client leads now. It does no I/O. The answer can
// be stale at once, so work that must stop with the term needs the term's context.
func (e *Election) Leading() bool { return e.ownToken() != 0 }

// ownToken is that of this client's term, or 0.
func (e *Election) ownToken() int64 {
	e.client.mu.Lock()
	defer e.client.mu.Unlock()
	if cl := e.client.terms[e.name]; cl != nil && cl.lease.alive(time.Now()) {
		return cl.serial << turnBits
	}
	return 0
}

// Publish sets [Leader.Value], to at most 2,048 bytes, for the rest of this
// client's term. It fails with [ErrLost] unless the client leads. The election
// then has a small record on the backend, until [Client.DeleteRecord].
func (e *Election) Publish(ctx context.Context, value string) error {
	if len(value) > driver.MaxNote {
		return failed("publish in", e.name, fmt.Errorf("%w value: it must be at most %d bytes", ErrInvalid, driver.MaxNote))
	}
	token := e.ownToken()
	return failed("publish in", e.name, e.value().update(ctx, func(s *state) (bool, error) {
		// We still lead after the read, so no successor had written by then, and the swap fails if one has since.
		if token == 0 || e.ownToken() != token {
			return false, fmt.Errorf("%w: this client does not lead", ErrLost)
		}
		s.Token, s.Data = token, []byte(value)
		return true, nil
	}))
}

func (e *Election) value() value { return value{e.client, e.name, electionRecipe} }

func (e *Election) candidate(id string) request {
	r := e.client.request(e.name, driver.Candidate)
	r.note, r.private = []byte(id), true
	if id == "" || len(id) > driver.MaxNote {
		r.invalid = fmt.Errorf("%w candidate id: it must be 1 to %d bytes", ErrInvalid, driver.MaxNote)
	}
	return r
}

// Leader returns who leads now, or fails with [ErrNoLeader].
func (e *Election) Leader(ctx context.Context) (Leader, error) {
	leader, _, err := e.read(ctx)
	if err == nil && leader == (Leader{}) {
		err = ErrNoLeader
	}
	return leader, failed("find the leader of", e.name, err)
}

// Observe yields who leads now, and then each change, with the zero Leader while
// nobody does. A short term may be missed. It waits out any outage, and ends
// with an error when ctx does.
func (e *Election) Observe(ctx context.Context) iter.Seq2[Leader, error] {
	return func(yield func(Leader, error) bool) {
		last := Leader{Token: -1}
		err := e.client.follow(ctx, func() (call, error) {
			leader, awaitChange, err := e.read(ctx)
			if err == nil && leader != last {
				if last = leader; !yield(leader, nil) {
					return nil, nil
				}
			}
			return awaitChange, err
		})
		if err != nil {
			yield(Leader{}, failed("observe", e.name, err))
		}
	}
}

// read returns the leader, and a call that waits for that answer to change.
func (e *Election) read(ctx context.Context) (Leader, call, error) {
	queue, err := e.client.records(ctx, e.name)
	leader, awaitQueue := leaderOf(queue), e.awaitQueue(queue)
	if leader == (Leader{}) {
		return leader, awaitQueue, err
	}
	s, err := e.value().load(ctx)
	switch {
	case errors.Is(err, errOtherRecipe), errors.Is(err, errListOnly): // an event, say, may have the same name
		return leader, awaitQueue, nil
	case err != nil:
		return Leader{}, nil, err
	case s.Token == leader.Token:
		leader.Value = string(s.Data)
	}
	return leader, either(awaitQueue, func(ctx context.Context, remote driver.Lease) error {
		return remote.AwaitValue(ctx, e.name, s.version)
	}), nil
}

// either makes both calls, and returns the result of the first to end.
func either(a, b call) call {
	return func(ctx context.Context, remote driver.Lease) error {
		ctx, cancel := context.WithCancel(ctx)
		results := make(chan error, 2)
		go func() { results <- a(ctx, remote) }()
		go func() { results <- b(ctx, remote) }()
		first := <-results
		cancel()
		<-results
		return first
	}
}

// awaitQueue waits for the head of the queue to go, or for a first candidate.
func (e *Election) awaitQueue(queue []driver.Record) call {
	var first []driver.Claim
	if slices.ContainsFunc(queue, func(r driver.Record) bool { return r.Kind == driver.Candidate }) {
		first = []driver.Claim{queue[0].Claim}
	}
	return func(ctx context.Context, remote driver.Lease) error { return remote.Await(ctx, e.name, first) }
}

func leaderOf(queue []driver.Record) Leader {
	if len(queue) == 0 || queue[0].Kind != driver.Candidate || queue[0].Unconfirmed {
		return Leader{}
	}
	return Leader{ID: string(queue[0].Note), Token: queue[0].Serial << turnBits}
}
