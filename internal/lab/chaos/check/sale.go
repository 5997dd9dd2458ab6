package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// clockSlack covers the rounding of a sale's stamps, and the drift of the wall
// clock that they are taken from.
const clockSlack = 100 * time.Millisecond

// A purchase is all the calls about one key, in the order in which they were made.
type purchase []history.Call

func (v *Verdict) sale(h *history.History) {
	for _, finding := range h.Closing.Findings {
		v.add(LedgerUnsound, "%s", finding)
	}
	v.stock(h.Closing)
	purchases := groupBy(h.Calls, func(c history.Call) string { return c.Key })
	recorded := groupBy(h.Closing.Orders, func(o history.Order) string { return o.Key })
	for key, orders := range recorded {
		v.recorded(key, orders, purchases[key])
	}
	places := map[string][]interval{}
	for key, p := range purchases {
		v.dated(p)
		if purchase(p).givenUp(h.Loss) {
			v.countLoss(p, recorded[key])
			continue
		}
		v.told(p, recorded[key])
		purchase(p).occupy(places, h.Closing)
	}
	for place, intervals := range places {
		for c := range overlaps(intervals) {
			v.add(SoldTwice, "%s was given to %s at once", place, c)
		}
	}
}

// recorded checks the ledger's orders of one key against what was asked for.
func (v *Verdict) recorded(key string, orders []history.Order, p purchase) {
	if len(orders) > 1 {
		v.add(KeyRepeated, "key %s has the orders %s and %s in the ledger", key, orders[0].Number, orders[1].Number)
	}
	if !slices.ContainsFunc(p, func(c history.Call) bool { return c.Verb == history.Buy && (c.Order != nil || !c.Final()) }) {
		v.add(OrderUnasked, "order %s is in the ledger, though key %s was only ever refused", orders[0].Number, key)
	}
}

// told checks what the buyer of one key was told against the ledger.
func (v *Verdict) told(p purchase, recorded []history.Order) {
	for _, c := range p {
		switch first := p.first(); {
		case c.Order == nil:
		case c.Order.Number != first.Order.Number:
			v.add(KeyRepeated, "key %s was answered with the orders %s and %s", c.Key, first.Order.Number, c.Order.Number)
			return
		case !slices.ContainsFunc(recorded, func(o history.Order) bool { return p.explains(*c.Order, o) }):
			v.add(OrderLost, "%s answered with %+v, but the ledger has %+v", c.Replica, *c.Order, recorded)
			return
		}
	}
}

// dated checks that an order bears the time at which it was placed. Its hold
// and the sale's closing are reckoned on the same clock.
func (v *Verdict) dated(p purchase) {
	const slack = time.Minute // a wrong clock is much further out
	first := p.first()
	if first.Order == nil {
		return
	}
	if created := first.Order.Created; created < p.sent(history.Buy)-slack || created > first.Answered+slack {
		v.add(Misdated, "%s answered with order %s, dated %v from now", first.Replica, first.Order.Number, (created - first.Answered).Round(time.Second))
	}
}

// explains reports whether an order could have gone on to how it was recorded.
func (p purchase) explains(told, recorded history.Order) bool {
	if told.Number != recorded.Number || told.Class != recorded.Class || told.Quantity != recorded.Quantity ||
		told.From != recorded.From || told.To != recorded.To {
		return false
	}
	switch held := told.State == "held"; recorded.State {
	case told.State:
		return true
	case "expired":
		return held
	case "confirmed":
		return held && p.sent(history.Confirm) < forever
	case "cancelled":
		return held && p.sent(history.Cancel) < forever
	case "refunded":
		return (held || told.State == "confirmed") && p.sent(history.Refund) < forever
	}
	return false
}

// first returns the first call that was answered with an order, or the zero Call.
func (p purchase) first() history.Call {
	if i := slices.IndexFunc(p, func(c history.Call) bool { return c.Order != nil }); i >= 0 {
		return p[i]
	}
	return history.Call{}
}

// sent returns when the buyer first asked for something.
func (p purchase) sent(verb history.Verb) history.Time {
	if i := slices.IndexFunc(p, func(c history.Call) bool { return c.Verb == verb }); i >= 0 {
		return p[i].Sent
	}
	return forever
}

// occupy adds the time for which the buyer was entitled to its places: from
// when it was told of them until they could first have been given up.
func (p purchase) occupy(places map[string][]interval, closing *history.Closing) {
	first := p.first()
	if first.Order == nil {
		return
	}
	o, until := first.Order, min(p.sent(history.Cancel), p.sent(history.Refund))
	if !slices.ContainsFunc(p, func(c history.Call) bool { return c.Order != nil && c.Order.State == "confirmed" }) {
		until = min(until, p.sent(history.Buy)+closing.Hold-clockSlack)
	}
	take := func(place string, weight, capacity int) {
		places[place] = append(places[place], interval{first.Key, int64(weight), int64(capacity), first.Answered, until})
	}
	for leg := o.From; leg < o.To; leg++ {
		take(fmt.Sprintf("the stock of class %s on leg %d", o.Class, leg), o.Quantity, closing.Stock[o.Class])
		for _, seat := range o.Seats {
			take(fmt.Sprintf("seat %s on leg %d", seat, leg), 1, 1)
		}
	}
}

func (v *Verdict) stock(closing *history.Closing) {
	for _, count := range closing.Counts {
		free := closing.Stock[count.Class]
		for _, o := range closing.Orders {
			if o.Class == count.Class && o.From <= count.Leg && count.Leg < o.To && (o.State == "held" || o.State == "confirmed") {
				free -= o.Quantity
			}
		}
		if count.Available != free {
			v.add(StockDrifted, "%s offers %d of class %s on leg %d, where the ledger leaves %d", count.Replica, count.Available, count.Class, count.Leg, free)
		}
	}
}
