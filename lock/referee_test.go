package lock

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/ticketlock/ticketlock/lock/driver"
)

// referee checks each grant of one name. It shares no rule with the client: see [fits].
type referee struct {
	t      *testing.T
	name   string
	server driver.Lister

	mu     sync.Mutex
	live   []refereedHold
	tokens map[driver.Shape]int64 // the highest that each shape was granted
}

type refereedHold struct {
	ctx   context.Context
	token int64
	shape driver.Shape
}

// granted checks a hold that lasts as long as ctx. It looks at ctx last, so that
// whatever it saw before was true while the hold was live.
func (r *referee) granted(ctx context.Context, token int64, shape driver.Shape) {
	r.mu.Lock()
	defer r.mu.Unlock()
	others := r.stillLive()
	queue, _ := r.server.Inspect(ctx, r.name)
	if ctx.Err() != nil {
		return
	}
	if !fits(others, shape) {
		r.t.Errorf("exclusion: %v of %q was granted beside %v", shape, r.name, others)
	}
	if ahead, found := claimsAhead(queue, token); !found || !fits(ahead, shape) {
		r.t.Errorf("order: %v of %q was granted with token %d out of the queue %v", shape, r.name, token, queue)
	}
	for earlier, highest := range r.tokens {
		if !fits([]driver.Claim{{Shape: earlier}}, shape) && token <= highest {
			r.t.Errorf("tokens: %v of %q got %d after %v had %d", shape, r.name, token, earlier, highest)
		}
	}
	r.tokens[shape] = max(r.tokens[shape], token)
	r.live = append(r.live, refereedHold{ctx, token, shape})
}

func (r *referee) stillLive() (claims []driver.Claim) {
	r.live = slices.DeleteFunc(r.live, func(h refereedHold) bool { return h.ctx.Err() != nil })
	for _, h := range r.live {
		claims = append(claims, driver.Claim{Shape: h.shape})
	}
	return claims
}

func claimsAhead(queue []driver.Record, token int64) (ahead []driver.Claim, found bool) {
	for _, r := range queue {
		if r.Serial == token>>turnBits {
			return ahead, true
		}
		ahead = append(ahead, r.Claim)
	}
	return nil, false
}

func (r *referee) downgrading(token int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.live {
		if r.live[i].token == token {
			r.live[i].shape = driver.Reader.Shape()
		}
	}
}
