package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	historiesKept = 256
	eventsAtOnce  = 1000
)

// A history is what a sale's feed says of one order, as far as it has been read.
type history struct {
	Steps    []step
	Complete bool
	cursor   string
	newest   sale.Number // of all the orders before the cursor
}

// A step is one event of an order.
type step struct {
	At          time.Time
	What, Which string
	Other       string // the order on the other side of an exchange
}

// histories remembers how far the feed was read for some orders. So a refresh reads
// only what is new, and a very long feed is read over several.
type histories struct {
	mu      sync.Mutex
	byOrder map[string]history
}

// read goes on with an order's history for at most briefWait.
func (hs *histories) read(ctx context.Context, sales *office.Office, order sale.Order) history {
	ctx, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	h, began := hs.get(order.Number), time.Now()
	for h.Complete = false; !h.Complete && ctx.Err() == nil; {
		events, next, err := sales.Events(ctx, order.Sale, h.cursor, eventsAtOnce)
		if office.Classify(err).Code == office.UnknownCursor { // the store has lost what was read
			h = history{}
		}
		if err != nil {
			break
		}
		for _, e := range events {
			if n, _ := sale.ParseNumber(e.Order); n.Sequence > h.newest.Sequence {
				h.newest = n
			}
			if e.Order == order.Number {
				h.Steps = append(slices.Clip(h.Steps), stepOf(e.Notice)) // other requests share the old ones
			}
		}
		// A busy sale's feed has no end, so it is enough to reach the present.
		h.cursor, h.Complete = next, len(events) == 0 || events[len(events)-1].At.After(began)
	}
	hs.put(order.Number, h)
	return h
}

// get begins an unknown order's history at the latest point that is known to come before it.
func (hs *histories) get(order string) history {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h, known := hs.byOrder[order]
	if known {
		return h
	}
	n, _ := sale.ParseNumber(order)
	for _, other := range hs.byOrder {
		if seen := other.newest; seen.Sale == n.Sale && h.newest.Sequence < seen.Sequence && seen.Sequence < n.Sequence {
			h = history{cursor: other.cursor, newest: seen}
		}
	}
	return h
}

func (hs *histories) put(order string, h history) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.byOrder == nil || len(hs.byOrder) >= historiesKept {
		hs.byOrder = map[string]history{}
	}
	hs.byOrder[order] = h
}

func stepOf(n sale.Notice) step {
	s := step{At: n.At, What: strings.ReplaceAll(strings.TrimPrefix(n.Type, "order."), "_", " "), Other: n.Replaces + n.ExchangedFor}
	var which []string
	for _, t := range n.Tickets {
		which = append(which, cmp.Or(seatOf(t), "ticket "+shorten(t.ID)))
	}
	if n.Reason != "" {
		which = append(which, n.Reason)
	}
	s.Which = strings.Join(which, " · ")
	return s
}
