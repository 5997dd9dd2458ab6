package console

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	historiesKept = 256
	// firstWait is short, since an order's page and its buttons wait for it.
	firstWait = 300 * time.Millisecond
)

// A history is what has happened to one order, as far as it has been read.
type history struct {
	Steps    []step
	Complete bool
	Trouble  error // why the reading stopped, unless for lack of time
}

// A step is one event of an order.
type step struct {
	At          time.Time
	What, Which string
	Other       string // the order on the other side of an exchange
}

// histories remembers how far the ledger was read for some orders. So a refresh reads
// only what is new, and a very long ledger is read over several.
type histories struct {
	mu     sync.Mutex
	trails map[sale.Number]office.Trail
}

// read goes on with an order's history for at most briefWait.
func (hs *histories) read(ctx context.Context, sales *office.Office, order sale.Order) (h history) {
	number, _ := sale.ParseNumber(order.Number) // it comes from a sale
	trail, known := hs.get(number)
	wait := firstWait
	if known {
		wait = briefWait
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	trail, err := sales.Follow(ctx, order.Sale, number, trail)
	hs.put(number, trail)
	if h.Complete = err == nil; ctx.Err() == nil {
		h.Trouble = err
	}
	for _, notice := range trail.Notices {
		h.Steps = append(h.Steps, stepOf(notice))
	}
	return h
}

// get begins an unknown order's trail at the latest point that is known to come before it.
func (hs *histories) get(order sale.Number) (trail office.Trail, known bool) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if trail, known = hs.trails[order]; known {
		return trail, true
	}
	for n, other := range hs.trails {
		if n.Sale == order.Sale && other.Orders < order.Sequence && other.Read.Position > trail.Read.Position {
			trail = office.Trail{Read: other.Read, Orders: other.Orders}
		}
	}
	return trail, false
}

func (hs *histories) put(order sale.Number, trail office.Trail) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.trails == nil || len(hs.trails) >= historiesKept {
		hs.trails = map[sale.Number]office.Trail{}
	}
	hs.trails[order] = trail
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
