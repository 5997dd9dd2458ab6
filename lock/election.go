package lock

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ticketlock/ticketlock/lock/driver"
)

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
	return e.candidate(id).do(ctx, lead)
}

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
	queue, err := e.client.records(ctx, e.name)
	leader := leaderOf(queue)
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
			queue, err := e.client.records(ctx, e.name)
			if leader := leaderOf(queue); err == nil && leader != last {
				if last = leader; !yield(leader, nil) {
					return nil, nil
				}
			}
			return e.awaitChange(queue), err
		})
		if err != nil {
			yield(Leader{}, failed("observe", e.name, err))
		}
	}
}

// awaitChange waits for the head of the queue to go, or for a first candidate.
func (e *Election) awaitChange(queue []driver.Record) call {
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
