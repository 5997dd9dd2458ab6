package check

import (
	"slices"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// trip checks that a traveller has one valid ticket each way, or none at all, and
// that those are the ones that the traveller was told of.
func (v *Verdict) trip(t history.Trip, valid map[string][]string, loss *history.Loss) {
	out, back := valid[t.Passengers[0]], valid[t.Passengers[1]]
	if len(out) != len(back) || len(out) > 1 { // which not even a loss explains, since it takes whole commits
		v.add(NotOneTicket, "%s has the valid orders %v, and %s has %v", t.Passengers[0], out, t.Passengers[1], back)
		return
	}
	switch confirmed := t.Orders != [2]string{}; {
	case loss != nil && loss.Accepted && t.Began <= loss.At && t.Ended >= loss.From:
	case !confirmed && !t.Unanswered && len(out) > 0:
		v.add(OrderUnasked, "%s has the order %s, though its confirmation was refused or never sent", t.Passengers[0], out[0])
	case confirmed && (!slices.Contains(back, t.Orders[1]) || !t.Unanswered && out[0] != t.Orders[0]):
		v.add(NotOneTicket, "%s was told of the orders %v, but has %v and %v", t.Passengers[0], t.Orders, out, back)
	}
}
