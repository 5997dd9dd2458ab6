package sale

import "slices"

// A waitlist keeps a line of orders for each demand. If a line's first order
// cannot be served then none of it can, so serving looks at lines, not orders.
type waitlist struct {
	lines  map[demand]*line
	all    []*line // the same lines, to scan
	slots  *slots
	orders int
}

type line struct {
	demand
	queue
	index int // in waitlist.all
}

// change adds an order (sign +1), or removes it (-1).
func (w *waitlist) change(d demand, seq uint32, sign int) {
	l := w.lines[d]
	if l == nil {
		l = &line{demand: d, queue: queue{slots: w.slots}, index: len(w.all)}
		w.lines[d], w.all = l, append(w.all, l)
	}
	l.change(seq, int64(seq), sign)
	if w.orders += sign; l.Len() > 0 {
		return
	}
	last := w.all[len(w.all)-1]
	w.all[l.index], last.index = last, l.index
	w.all = w.all[:len(w.all)-1]
	delete(w.lines, d)
}

// A vacancy bounds what has been freed in a class: on which legs, and between
// which seats. No waiter could be served before, so one can be now only with a
// ticket from there.
type vacancy struct {
	class uint16
	journey
	seats seatRange
}

// noteFreed remembers where a recorded event may have made room for a waiter.
func (b *Batch) noteFreed(e *event) {
	s := b.sale
	if s.waitlist.orders == 0 {
		return
	}
	switch e.kind {
	case cancelled, expired, refunded, exchanged, moved: // a move may break up a kept seat, whose other legs are then for anybody
		if o := s.order(e.order); o.issued || s.venue.WaitersFirst {
			b.addVacancy(o.class, o.journey, rangeOf(s.seatsOf(o)))
		}
	case unblocked:
		b.addVacancy(e.class, s.venue.whole(), rangeOf(e.list))
	case defined, resumed, quotaReleased, clockReset:
		for class := range s.venue.classes {
			b.addVacancy(uint16(class), s.venue.whole(), allSeats)
		}
	case noChange, paused, blocked, placed, served, confirmed, extended, retimed, saleCancelled, checkedIn, replaced:
	}
}

func (b *Batch) addVacancy(class uint16, j journey, seats seatRange) {
	if v := b.sale.venue; v.WaitersFirst || len(v.quotas) > 0 { // what is kept may shift anywhere
		j, seats = v.whole(), allSeats
	}
	i := slices.IndexFunc(b.freed, func(o vacancy) bool { return o.class == class })
	if i < 0 {
		b.freed = append(b.freed, vacancy{class, j, seats})
		return
	}
	o := &b.freed[i]
	o.journey = journey{min(o.from, j.from), max(o.to, j.to)}
	o.seats = seatRange{min(o.seats.first, seats.first), max(o.seats.last, seats.last)}
}

// serveWaiters gives what was freed to the waiting orders that it can satisfy,
// earliest first.
func (b *Batch) serveWaiters() {
	for len(b.freed) > 0 { // serving can expire a waiter, which may let in those behind it
		o := b.freed[0]
		if b.freed = b.freed[1:]; !b.sale.paused && b.sale.cancellation == "" {
			b.serveFrom(o)
		}
	}
}

func (b *Batch) serveFrom(o vacancy) {
	s, strict := b.sale, b.sale.venue.WaitersFirst
	stock := s.venue.classes[o.class]
	var lines []*line
	turns := queue{slots: new(slots)}
	for _, l := range s.waitlist.all {
		if l.class == o.class && l.overlaps(o.journey) && (strict || stock.mayServe(l.demand, o.seats)) {
			turns.change(uint32(len(lines)), l.first().rank, +1)
			lines = append(lines, l)
		}
	}
	// Stock only shrinks from here on, so a line that misses its turn is out.
	var passedOver map[journey]int
	for turns.Len() > 0 {
		turn := turns.first().id
		turns.change(turn, 0, -1)
		l := lines[turn]
		supply := s.supply(l.class, l.journey, passedOver)
		if supply.shortage(l.demand) == nil {
			if b.serve(l.first().id, supply); l.Len() > 0 {
				turns.change(turn, l.first().rank, +1)
			}
		} else if strict {
			passedOver = addTickets(passedOver, l.journey, l.Len()*int(l.quantity))
		}
	}
}

func (b *Batch) serve(seq uint32, from supply) {
	s, o := b.sale, b.sale.order(seq)
	// More fell due than one batch expires, or the wait is of format 1 and outlasts its sale.
	if s.stamp >= min(o.deadline, s.venue.closesFor(o.journey)) {
		b.retime(seq, min(o.deadline, s.stamp))
		b.record(&event{kind: expired, order: seq})
		return
	}
	term := s.venue.holdTerm(o.journey, s.stamp, s.venue.hold)
	b.record(&event{kind: served, order: seq, term: term, list: from.choose(o.demand, o.letters)})
}
