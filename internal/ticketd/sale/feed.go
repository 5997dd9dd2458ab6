package sale

import (
	"fmt"
	"time"
)

// A Notice tells a shop of one event. It reads the same whenever it is read.
type Notice struct {
	Type      string     `json:"type" enum:"sale.defined,sale.paused,sale.resumed,seats.blocked,seats.unblocked,order.waiting,order.held,order.extended,order.confirmed,order.cancelled,order.expired,order.refunded"`
	At        time.Time  `json:"at"`
	Order     string     `json:"order,omitempty" doc:"The order's number"`
	Buyer     string     `json:"buyer,omitempty"`
	ExpiresAt *time.Time `json:"expires_at,omitempty" doc:"The deadline that the event set"`
	Tickets   []Ticket   `json:"tickets,omitempty" doc:"Those that the event issued or refunded"`
}

// Notices describes up to limit events of an entry that the sale has applied,
// after the first skip, and reports whether the entry has more.
func (s *Sale) Notices(entry []byte, skip, limit int) (notices []Notice, more bool, err error) {
	var e event
	d := newDecoder(entry)
	for index, tickets := 0, 0; d.next(&e); index++ {
		if index < skip {
			continue
		}
		if len(notices) >= limit || tickets >= pageTickets {
			return notices, true, nil
		}
		if e.kind >= placed && (e.order == 0 || int(e.order) > s.Len()) {
			return nil, false, fmt.Errorf("event %d: the sale has no order %d", index, e.order)
		}
		notice := s.notice(&e, d.stamp)
		notices, tickets = append(notices, notice), tickets+len(notice.Tickets)
	}
	return notices, false, d.err
}

func (s *Sale) notice(e *event, stamp int64) Notice {
	n := Notice{Type: e.noticeType(), At: instant(stamp)}
	if e.kind < placed {
		return n
	}
	order := s.view(e.order)
	n.Order, n.Buyer = order.Number, order.Buyer
	if e.term != 0 {
		n.ExpiresAt = new(instant(stamp + e.term))
	}
	switch {
	case e.kind == refunded:
		for _, i := range e.list {
			n.Tickets = append(n.Tickets, order.Tickets[i])
		}
	case e.kind == served || e.kind == placed && !e.waits:
		n.Tickets = order.Tickets
		for i := range n.Tickets {
			n.Tickets[i].Refunded = false // that came later
		}
	}
	return n
}

func (e *event) noticeType() string {
	if e.waits {
		return "order.waiting"
	}
	return [...]string{
		defined: "sale.defined", paused: "sale.paused", resumed: "sale.resumed",
		blocked: "seats.blocked", unblocked: "seats.unblocked",
		placed: "order.held", served: "order.held", extended: "order.extended", confirmed: "order.confirmed",
		cancelled: "order.cancelled", expired: "order.expired", refunded: "order.refunded",
	}[e.kind]
}
