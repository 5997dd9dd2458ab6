package lock

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// dice is a source of chance for one goroutine.
type dice struct{ *rand.Rand }

// dice returns a source that depends only on the seed, who asks, and the fake
// clock. So it rolls the same in whatever order Go runs one instant's goroutines.
func (s *simulation) dice(who ...any) dice {
	sum := fnv.New64a()
	fmt.Fprint(sum, who, time.Now().UnixNano())
	return dice{rand.New(rand.NewPCG(s.seed, sum.Sum64()))}
}

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

// upTo favours short times, and none at all, so that events race as well as expire.
func (d dice) upTo(most time.Duration) time.Duration {
	if d.oneIn(4) {
		return 0
	}
	return time.Duration(d.Int64N(int64(most))) >> d.IntN(8)
}

var (
	errDropped  = errors.New("dropped")
	errTurnDown = fmt.Errorf("%w: for now", ErrRefused)
)

// hostileBackend is one client's way to the memory backend. It does all that the
// driver's contract allows, and checks that the client keeps its own side.
type hostileBackend struct {
	*simulation
	client int
}

func (b hostileBackend) Close() error { return nil }

// strikes reports whether a fault that has this chance at an ordinary rate happens now.
func (s *simulation) strikes(d dice, n int) bool { return s.stormy() && d.oneIn(n*s.mildness) }

// carry delays a call both ways, and may refuse it, lose it, deliver it late, or lose its reply.
// A call that is delivered late gets a context that has not ended, and its results are dropped.
func carry[T any](ctx context.Context, s *simulation, d dice, call func(context.Context) (T, error)) (none T, err error) {
	switch {
	case !sleep(ctx, d.upTo(2*time.Millisecond)):
		return none, ctx.Err()
	case s.strikes(d, 40):
		return none, errTurnDown
	case s.strikes(d, 20):
		return none, errDropped
	case s.strikes(d, 60):
		<-ctx.Done()
		return none, ctx.Err()
	case s.strikes(d, 21):
		time.AfterFunc(d.upTo(2*simulatedTTL), func() { _, _ = call(context.WithoutCancel(ctx)) })
		return none, errDropped
	}
	reply, err := call(ctx)
	if !sleep(ctx, d.upTo(2*time.Millisecond)) || s.strikes(d, 20) {
		return none, errDropped
	}
	return reply, err
}

func (b hostileBackend) Open(ctx context.Context, ttl time.Duration, owner driver.Owner) (driver.Lease, error) {
	d := b.dice(b.client, "open")
	if b.strikes(d, 10) {
		return nil, []error{errDropped, errTurnDown}[d.IntN(2)]
	}
	remote, err := b.server.Open(ctx, ttl, owner)
	l := &hostileLease{Lease: remote, hostileBackend: b, owner: owner}
	go l.harass(d)
	if d := b.dice(b.client, "opened"); d.oneIn(4) {
		time.Sleep(d.upTo(ttl / 4))
	}
	return l, err
}

type hostileLease struct {
	driver.Lease
	hostileBackend
	owner      driver.Owner
	committing atomic.Bool
	joined     sync.Map // of claim ids
}

// harass breaks and revokes claims at random moments, and at last ends the lease.
func (l *hostileLease) harass(d dice) {
	for l.stormy() {
		time.Sleep(time.Microsecond + d.upTo(10*time.Millisecond))
		stakes, err := l.Lease.Claims(context.Background())
		if err != nil {
			return
		}
		slices.SortFunc(stakes, func(a, b driver.Stake) int { return strings.Compare(a.Name+a.ID, b.Name+b.ID) })
		if len(stakes) > 0 && l.strikes(d, 2) {
			l.takeAway(d, stakes[d.IntN(len(stakes))])
		}
		if l.strikes(d, 3) {
			l.expire(d)
			return
		}
	}
}

// stall holds the client's mutex while other goroutines run, as one that the
// scheduler has set aside would. They pile up on it, past whatever they checked
// before, and the caller is then the first to have it again.
func stall(c *Client) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range 3 {
		runtime.Gosched()
	}
}

func (l *hostileLease) takeAway(d dice, stake driver.Stake) {
	if d.oneIn(2) {
		_ = l.Break(context.Background(), stake.Name, stake.ID)
	} else {
		l.owner.Revoked(stake.ID, &driver.RecipeError{Theirs: "another recipe"})
	}
}

// expire tells the owner before it frees the claims, so exclusion must hold all the same.
// Half of the time they stay behind, as after an outage that a server's restart ends.
func (l *hostileLease) expire(d dice) {
	if d.oneIn(2) {
		stall(l.owner.(*lease).client)
	}
	l.owner.Expired()
	l.losses.Add(1)
	if d.oneIn(2) {
		_ = l.Lease.Close(context.Background())
	}
}

// roll returns the dice for a call, and may end the lease just as the call begins.
func (l *hostileLease) roll(call ...any) dice {
	d := l.dice(l.client, call)
	if l.strikes(d, 30) {
		l.expire(d)
	}
	return d
}

func (l *hostileLease) Commit(ctx context.Context, changes []driver.Change) []driver.Outcome {
	if l.committing.Swap(true) {
		l.t.Error("two commits are in flight")
	}
	defer l.committing.Store(false)
	l.checkGroup(changes)
	changes, d := slices.Clone(changes), l.roll("commit")
	outcomes, err := carry(ctx, l.simulation, d, func(ctx context.Context) ([]driver.Outcome, error) {
		return l.Lease.Commit(ctx, changes), nil
	})
	if err != nil {
		outcomes = slices.Repeat([]driver.Outcome{{Err: err}}, len(changes))
	}
	for i := range outcomes {
		switch o := &outcomes[i]; {
		case l.strikes(d, 40):
			*o = driver.Outcome{Err: errDropped}
		case d.oneIn(3):
			o.Listed, o.Ahead = false, nil
		case o.Listed:
			o.Ahead = l.withPause(o.Ahead)
		}
	}
	return outcomes
}

func (l *hostileLease) checkGroup(changes []driver.Change) {
	ids, joins := make(map[string]bool), make(map[string]bool)
	for _, c := range changes {
		_, sent := l.joined.LoadOrStore(c.ID, true)
		if ids[c.ID] || c.Op == driver.Join && (sent || joins[c.Name]) || c.Op != driver.Join && len(joins) > 0 {
			l.t.Errorf("a group breaks the contract at %+v: %+v", c, changes)
		}
		if ids[c.ID] = true; c.Op == driver.Join {
			joins[c.Name] = true
		}
	}
}

// pauseLeft makes the server pause for the last 20 ms of every half second.
func (s *simulation) pauseLeft() time.Duration {
	const period, pause = 500 * time.Millisecond, 20 * time.Millisecond
	if left := period - time.Since(s.start)%period; left <= pause && s.stormy() {
		return left
	}
	return 0
}

func (s *simulation) withPause(ahead []driver.Claim) []driver.Claim {
	if s.pauseLeft() > 0 {
		return append([]driver.Claim{driver.PauseClaim()}, ahead...)
	}
	return ahead
}

func (l *hostileLease) Ahead(ctx context.Context, name, id string) ([]driver.Claim, error) {
	return carry(ctx, l.simulation, l.roll("ahead", name), func(ctx context.Context) ([]driver.Claim, error) {
		ahead, err := l.Lease.Ahead(ctx, name, id)
		return l.withPause(ahead), err
	})
}

func (l *hostileLease) Await(ctx context.Context, name string, claims []driver.Claim) error {
	switch d := l.roll("await", name); {
	case l.strikes(d, 20):
		return errDropped
	case l.strikes(d, 25):
		time.Sleep(time.Microsecond) // or the next call would roll the same
		return nil
	case slices.Contains(claims, driver.PauseClaim()):
		sleep(ctx, l.pauseLeft())
		return ctx.Err()
	}
	return l.Lease.Await(ctx, name, claims)
}

func (l *hostileLease) Renew(ctx context.Context) (time.Time, error) {
	d := l.roll("renew")
	if l.stormy() && d.oneIn(3) { // even in a mild run, so that leases also run out by themselves
		<-ctx.Done()
		return time.Time{}, ctx.Err()
	}
	return carry(ctx, l.simulation, d, l.Lease.Renew)
}

func (l *hostileLease) Claims(ctx context.Context) ([]driver.Stake, error) {
	return carry(ctx, l.simulation, l.roll("claims"), l.Lease.Claims)
}

func (l *hostileLease) Inspect(ctx context.Context, name string) ([]driver.Record, error) {
	return carry(ctx, l.simulation, l.roll("inspect", name), func(ctx context.Context) ([]driver.Record, error) {
		return l.Lease.Inspect(ctx, name)
	})
}

func (l *hostileLease) Load(ctx context.Context, name string) (driver.Value, error) {
	return carry(ctx, l.simulation, l.roll("load", name), func(ctx context.Context) (driver.Value, error) {
		return l.Lease.Load(ctx, name)
	})
}

func (l *hostileLease) Swap(ctx context.Context, name string, version int64, data []byte) error {
	_, err := carry(ctx, l.simulation, l.roll("swap", name), func(ctx context.Context) (struct{}, error) {
		return struct{}{}, l.Lease.Swap(ctx, name, version, data)
	})
	return err
}

func (l *hostileLease) Close(ctx context.Context) error {
	if l.stormy() && l.dice(l.client, "close").oneIn(4) {
		return errDropped
	}
	return l.Lease.Close(ctx)
}
