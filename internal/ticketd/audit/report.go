package audit

import (
	"context"
	"iter"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Report is the result of auditing one sale.
type Report struct {
	Verdict
	Orders  Counts `json:"orders"`
	Tickets Counts `json:"tickets"` // in the state of their order, unless refunded singly

	sale *sale
}

// Counts are numbers of orders or tickets by their present state.
type Counts struct {
	Waiting   int64 `json:"waiting"`
	Held      int64 `json:"held"`
	Confirmed int64 `json:"confirmed"`
	Cancelled int64 `json:"cancelled"`
	Expired   int64 `json:"expired"`
	Refunded  int64 `json:"refunded"`
	Exchanged int64 `json:"exchanged"`
}

// Total is the number in all states.
func (c Counts) Total() int64 {
	return c.Waiting + c.Held + c.Confirmed + c.Cancelled + c.Expired + c.Refunded + c.Exchanged
}

func (c *Counts) add(s state, n int64) {
	*[...]*int64{&c.Waiting, &c.Held, &c.Confirmed, &c.Cancelled, &c.Expired, &c.Refunded, &c.Exchanged}[s] += n
}

// Sale audits a sale's ledger, up to about where it stood at the call; selling
// may go on meanwhile. A broken rule is in the report. An error means that the
// ledger could not be read to its end, and names the position. A sale with no
// entries gives an empty, clean report. progress may be nil.
func Sale(ctx context.Context, store ledger.Store, listing Listing, progress Progress) (*Report, error) {
	r := new(Report)
	r.sale = &sale{
		Verdict: &r.Verdict, number: listing.Number, keys: map[[16]byte]int64{}, buyers: map[string]*buyer{},
		passengers: map[int]string{}, travelling: map[string]legSet{}, halves: map[half]bool{},
	}
	snapshot, err := store.Snapshot(ctx, listing.Ledger())
	if err != nil {
		return nil, err
	}
	err = r.replay(ctx, store, listing.Ledger(), progress, func(p *payload) {
		if r.sale.entry(p); snapshot.At == (ledger.Mark{Position: r.Entries, ID: p.id}) && r.Clean() {
			r.sale.checkSnapshot(snapshot.Data)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, o := range r.sale.orders {
		r.Orders.add(o.state, 1)
		r.Tickets.add(o.state, int64(o.quantity-o.refunds))
		r.Tickets.Refunded += int64(o.refunds - o.exchanges)
		r.Tickets.Exchanged += int64(o.exchanges)
	}
	return r, nil
}

// An Order is what the ledger says of one order in the end.
type Order struct {
	Number     string
	State      string // as the API spells it
	Buyer      string
	Class      string
	From, To   int // stops, counted from 0
	Quantity   int
	Refunded   int      // tickets that were refunded or exchanged
	Travelling []string // the passengers of its other tickets
	Seats      []int    // counted from 0 through the class; nil if it never had any
}

// All yields the orders in sequence, for comparing with what buyers were told.
func (r *Report) All() iter.Seq[Order] {
	return func(yield func(Order) bool) {
		for i := range r.sale.orders {
			if !yield(r.sale.describe(int64(i + 1))) {
				return
			}
		}
	}
}

func (s *sale) numberOf(sequence int64) number {
	return number{timeDigits(s.orders[sequence-1].placed), s.number, sequence}
}

// timeDigits returns a stamp as an order's number has it, or 0 for an absurd year.
func timeDigits(stamp int64) int64 {
	digits, _ := strconv.ParseInt(time.UnixMilli(stamp).UTC().Format("20060102150405"), 10, 64)
	return digits
}

func (s *sale) describe(sequence int64) Order {
	o := &s.orders[sequence-1]
	d := Order{
		Number: s.numberOf(sequence).String(),
		State:  o.state.String(), From: int(o.from), To: int(o.to), Quantity: int(o.quantity), Refunded: int(o.refunds),
	}
	if o.buyer != nil {
		d.Buyer = o.buyer.name
	}
	if o.class != nil {
		d.Class = o.class.name
	}
	for i, t := range s.ticketsOf(o) {
		if passenger, ok := s.passengers[o.first+i]; ok && !t.refunded {
			d.Travelling = append(d.Travelling, passenger)
		}
		if t.seat != noSeat {
			d.Seats = append(d.Seats, int(t.seat))
		}
	}
	return d
}
