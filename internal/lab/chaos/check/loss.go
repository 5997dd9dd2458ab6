package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ticketlock/ticketlock/internal/lab/chaos/history"
)

// refusals checks that replicas trust a ledger that has lost nothing, and that
// none answers from one that has, until the operator acts.
func (v *Verdict) refusals(calls []history.Call, loss *history.Loss) {
	lost, resolved := forever, forever
	if loss != nil {
		lost, resolved = loss.At, cmp.Or(loss.Resolved, forever)
	}
	for _, c := range calls {
		switch {
		case c.Answered < lost && strings.HasPrefix(c.Code, "ledger_"):
			v.add(LedgerUnsound, "%s answered %s", c.Replica, c.Code)
			return
		case c.Sent > lost && c.Answered < resolved && c.Order != nil:
			v.add(SoldOnRewound, "%s had seen entries that were lost, and still answered with order %s", c.Replica, c.Order.Number)
			return
		}
	}
}

// givenUp reports whether any of the purchase's calls may have been among the
// entries whose loss the operator accepted.
func (p purchase) givenUp(loss *history.Loss) bool {
	return loss != nil && loss.Accepted && p[0].Sent <= loss.At && p[len(p)-1].Answered >= loss.From
}

func (v *Verdict) countLoss(p purchase, recorded []history.Order) {
	told := p.first().Order
	if told != nil && !slices.ContainsFunc(recorded, func(o history.Order) bool { return o.Number == told.Number }) {
		v.AcceptedLosses++
	}
}
