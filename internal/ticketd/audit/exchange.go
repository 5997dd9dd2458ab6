package audit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A number is an order's.
type number struct{ placed, sale, sequence int64 }

func (n number) String() string { return fmt.Sprintf("%014d%08d%09d", n.placed, n.sale, n.sequence) }

func (p *payload) number() number { return number{p.uint(), p.uint(), p.uint()} }

// A half is one ledger's record of an exchange.
type half struct {
	old, new  number
	tickets   int
	givesBack bool // it is the old order's half
}

func (h half) counterpart() half {
	h.givesBack = !h.givesBack
	return h
}

// order returns the one whose ledger has this half.
func (h half) order() number {
	if h.givesBack {
		return h.old
	}
	return h.new
}

func (s *sale) exchange(p *payload) {
	sequence, tickets, into := p.uint(), s.readList(p), p.number()
	p.bytes(8) // fingerprint
	if o := s.giveBack(sequence, "exchange", tickets); o != nil {
		if o.exchanges += uint16(len(tickets)); o.exchanges == o.quantity {
			o.state = exchanged
		}
		s.noteHalf(half{s.numberOf(sequence), into, len(tickets), true})
		if into.sale == s.number && into.sequence == int64(len(s.orders))+1 {
			s.exchanging = new(*o)
		}
	}
}

func (s *sale) replace(p *payload) {
	sequence, old, passengers := p.uint(), p.number(), p.strings()
	s.exchanging = nil
	if o := s.confirm(sequence); o != nil {
		s.board(sequence, o, passengers)
		s.noteHalf(half{old, s.numberOf(sequence), int(o.quantity), false})
	}
}

func (s *sale) noteHalf(h half) {
	if s.halves[h] {
		s.find(HalfExchange, "order %s is exchanged for order %s twice", h.old, h.new)
	}
	s.halves[h] = true
}

// Exchanges checks that every exchange has both of its halves, which may be in
// two ledgers. Its zero value is ready to use.
type Exchanges struct{ unpaired map[half]bool }

// Add takes in the halves that an audit of one sale saw.
func (x *Exchanges) Add(r *Report) {
	if x.unpaired == nil {
		x.unpaired = map[half]bool{}
	}
	for h := range r.sale.halves {
		if x.unpaired[h.counterpart()] {
			delete(x.unpaired, h.counterpart())
		} else {
			x.unpaired[h] = true
		}
	}
}

// Check looks for each missing half in its own ledger, since that may not have
// been added, or have grown since. A sale that is archived, or is not in this
// store, as when the other was restored alone, is taken on trust. So is one
// whose number has since been given to a new sale, which is younger than the order.
func (x *Exchanges) Check(ctx context.Context, store ledger.Store) (*Verdict, error) {
	verdict, sought := new(Verdict), map[int64][]half{}
	if len(x.unpaired) == 0 {
		return verdict, nil
	}
	for h := range x.unpaired {
		missing := h.counterpart()
		sought[missing.order().sale] = append(sought[missing.order().sale], missing)
	}
	catalogue, err := Catalogue(ctx, store)
	if err != nil {
		return nil, err
	}
	for _, number := range slices.Sorted(maps.Keys(sought)) {
		listing, listed := catalogue.byNumber(number)
		present, has, began := listed && listing.Served(), map[half]bool{}, int64(0)
		if present {
			r, err := Sale(ctx, store, listing, nil)
			if err != nil {
				return nil, err
			}
			has, began = r.sale.halves, timeDigits(r.sale.began)
		}
		slices.SortFunc(sought[number], func(a, b half) int { return strings.Compare(a.new.String(), b.new.String()) })
		for _, h := range sought[number] {
			if !has[h] && (present && h.order().placed >= began || h.old.sale == h.new.sale) {
				verdict.find(HalfExchange, "%d tickets of order %s were exchanged for order %s, but sale %d does not say so", h.tickets, h.old, h.new, number)
			}
		}
	}
	return verdict, nil
}
