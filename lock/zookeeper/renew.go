package zookeeper

import (
	"context"
	"fmt"
	"time"

	"github.com/ticketlock/ticketlock/internal/zkwire"
	"github.com/ticketlock/ticketlock/lock/driver"
)

var errNodeDeleted = fmt.Errorf("%w: its node was deleted", driver.ErrExpired)

// probes turns committed writes into proof of how long the session will last.
//
// Terms. T is the session's timeout. The leader ends a session no sooner than T
// after it last heard of it, and a new leader starts every session's T afresh.
// A server notes a session whenever a request of it arrives. A follower passes
// its notes on only when the leader pings it, which is every half tick; P is that
// period. A server grants no less than two ticks, so P <= T/4.
//
// An answer alone proves nothing. A follower that is cut off from the leader
// answers pings and reads for seconds, while the leader's countdown runs. Nor is
// one write enough, because the leader does not count a forwarded write as word
// of the session.
//
// A probe is a transaction, which succeeds only if the leader commits it while
// the session lives. Say that probe k is sent at s(k) and answered at a(k), and
// that probes k and k+1 both succeed, with
//
//		s(k+1) - a(k) > T/4 >= P.
//
//	 1. Our server noted probe k at some moment between s(k) and a(k).
//	 2. The leader's next ping reached it by a(k) + P < s(k+1), so the note set out
//	    for the leader before probe k+1 did.
//	 3. Both travel on one ordered connection, and probe k+1 arrived. So the note
//	    did too, after s(k). If the session changed servers in between, the leader
//	    heard of it later still, since it must approve each move.
//	 4. So the session lasts until s(k) + T at least.
//
// Probe k+1 thus proves the moment s(k), and nothing about its own. The opening
// of the session counts as probe 0. Package lock ends every hold T/6 before
// s(k) + T, which allows for late pings and for clocks that run at unlike rates.
type probes struct {
	proven         time.Time // s(k-1)
	sent, answered time.Time // s(k) and a(k)
}

// committed takes in a probe that has just succeeded, and returns the latest moment that is proven.
func (p *probes) committed(sent time.Time, ttl time.Duration) time.Time {
	if sent.Sub(p.answered) > ttl/4 {
		*p = probes{proven: p.sent, sent: sent, answered: time.Now()}
	}
	return p.proven
}

func (l *lease) Renew(ctx context.Context) (time.Time, error) {
	sent := time.Now()
	err := l.session.DoOrMove(ctx, zkwire.Transaction(zkwire.Check(l.node, zkwire.AnyVersion))).Err
	if is(err, zkwire.ErrNoNode) {
		err = errNodeDeleted
	}
	if err != nil {
		return time.Time{}, translate(err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.probes.committed(sent, l.TTL()), nil
}
