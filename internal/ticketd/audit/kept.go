package audit

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// This file checks that no order takes what is kept for a quota or for waiters.

type quotaSpec struct {
	Class string `json:"class"`
	From  string `json:"from"`
	To    string `json:"to"`
	Keep  int64  `json:"keep"`
	Until string `json:"until"`
}

type quota struct {
	from, to uint8
	keep     int64
	release  int64
	taken    int64 // by journeys that cover the stretch
	seats    int64 // not blocked, and free throughout the stretch
}

// setQuotas counts the quotas of the definition in force afresh.
func (s *sale) setQuotas() {
	for _, c := range s.classes {
		c.quotas = nil
	}
	s.quotas = nil
	for i, spec := range s.terms.Quotas {
		at := slices.IndexFunc(s.classes, func(c *class) bool { return spec.Class == "" || c.name == spec.Class })
		from, to, found := s.terms.stretch(spec.From, spec.To)
		until, err := time.ParseDuration(cmp.Or(spec.Until, "0s"))
		if at < 0 || !found || err != nil || s.terms.departs == nil {
			s.find(NoSuchThing, "quota %d has no such class, stops or time", i)
			continue
		}
		c, q := s.classes[at], &quota{from: from, to: to, keep: spec.Keep, release: s.terms.leaves(from) - until.Milliseconds()}
		c.quotas, s.quotas = append(c.quotas, q), append(s.quotas, q)
		for _, seat := range c.seats {
			q.seats += count(seat.vacantOn(legsBetween(from, to)))
		}
		for j := range s.orders {
			if o := &s.orders[j]; o.class == c && (o.state == held || o.state == confirmed) && q.coveredBy(o) {
				q.taken += int64(o.quantity - o.refunds)
			}
		}
	}
}

func (q *quota) coveredBy(o *order) bool { return o.from <= q.from && q.to <= o.to }

func count(yes bool) int64 {
	if yes {
		return 1
	}
	return 0
}

// stretch finds the journey between two names that ends first, begun as late as possible.
func (d *definition) stretch(from, to string) (first, last uint8, found bool) {
	calls, begun := map[string]int{}, -1
	for i, stop := range d.Stops {
		calls[stop.Name]++
		is := func(name string, end int) bool {
			call, numbered := strings.CutPrefix(name, stop.Name+"#")
			return name == "" && i == end || name == stop.Name || numbered && call == strconv.Itoa(calls[stop.Name])
		}
		if begun >= 0 && !stop.NoDropOff && is(to, len(d.Stops)-1) {
			return uint8(begun), uint8(i), true
		}
		if !stop.NoPickup && is(from, 0) {
			begun = i
		}
	}
	return 0, 0, false
}

// forQuotas counts, for each of a class's quotas, the tickets that are free for its stretch.
func (c *class) forQuotas() (free []int64) {
	for _, q := range c.quotas {
		if len(c.seats) > 0 {
			free = append(free, q.seats)
		} else {
			free = append(free, c.stock-slices.Max(c.taken[q.from:q.to]))
		}
	}
	return free
}

// checkQuotas follows an order's taking of its tickets.
func (s *sale) checkQuotas(sequence int64, o *order, freeBefore []int64) {
	for i, free := range o.class.forQuotas() {
		if q := o.class.quotas[i]; s.stamp < q.release && !q.coveredBy(o) && free < min(freeBefore[i], q.keep-q.taken) {
			s.find(BrokenLimit, "order %d leaves %d tickets from stop %d to %d, where a quota keeps %d", sequence, free, q.from, q.to, q.keep-q.taken)
		}
	}
}

// checkWaiters follows an order's taking of its tickets. A new order must leave
// enough on each leg for all waiters, and a served one for the earliest of them.
func (s *sale) checkWaiters(sequence int64, o *order, served bool) {
	if !s.terms.WaitersFirst {
		return
	}
	c, asked := o.class, o.class.waiting
	if served {
		for c.waitedUpTo < sequence && (s.orders[c.waitedUpTo].state != waiting || s.orders[c.waitedUpTo].class != c) {
			c.waitedUpTo++
		}
		if asked = make([]int64, len(asked)); c.waitedUpTo < sequence {
			first := &s.orders[c.waitedUpTo]
			addToLegs(asked, first, int64(first.quantity))
		}
	}
	for leg := o.from; leg < o.to; leg++ {
		own := s.exchanging != nil && s.exchanging.class == c && s.exchanging.from <= leg && leg < s.exchanging.to
		if left := c.left(leg); left < asked[leg] && !own {
			s.find(BrokenLimit, "order %d leaves %d tickets on leg %d, where earlier orders wait for %d", sequence, left, leg, asked[leg])
			return
		}
	}
}

func addToLegs(totals []int64, o *order, n int64) {
	for leg := o.from; leg < o.to; leg++ {
		totals[leg] += n
	}
}
