package sale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Purchase places an order, for all of its tickets or none. Its zero value
// asks for one ticket, for the whole line, in a sale's only class.
type Purchase struct {
	Buyer      string     `json:"buyer,omitempty" empty:"ok" doc:"The shop's id for the buyer. Required if the sale has max_per_buyer"`
	Quantity   *int       `json:"quantity,omitempty" doc:"Default 1, or the number of seats or passengers"`
	Class      string     `json:"class,omitempty" empty:"ok" doc:"Required if the sale has several"`
	From       string     `json:"from,omitempty" doc:"Default: the first stop"`
	To         string     `json:"to,omitempty" doc:"Default: the last stop"`
	Together   bool       `json:"together,omitempty" doc:"Accept only seats side by side or, for a party larger than any row, in adjoining rows"`
	Letters    string     `json:"letters,omitempty" empty:"ok" example:"AF" doc:"Preferred seat letters"`
	Seats      []Seat     `json:"seats,omitempty" doc:"Accept only these seats"`
	WaitUntil  *time.Time `json:"wait_until,omitempty" doc:"If there are no tickets now, wait for them until this time"`
	Passengers []string   `json:"passengers,omitempty" doc:"The shop's opaque id for each ticket's traveller. Never a name or a document number: the ledger is permanent"`
	Reference  string     `json:"reference,omitempty" doc:"The shop's own id for the order"`

	// Key is the Idempotency-Key as it was sent, with or without quotes. It makes
	// the purchase safe to repeat. Only success binds it.
	Key string `json:"-"`
}

func (p *Purchase) plan(s *Sale, stamp int64) (event, error) {
	e, err := p.prepare(s, stamp)
	if err != nil || e.kind == noChange {
		return e, err
	}
	err = s.checkSupply(&e, s.supplyFor(e.class, e.journey))
	if err != nil && p.WaitUntil != nil {
		err = s.planWait(&e, p.WaitUntil.UnixMilli(), stamp)
	}
	return e, err
}

// prepare is plan without the question whether the tickets can be had.
func (p *Purchase) prepare(s *Sale, stamp int64) (event, error) {
	e := event{kind: placed, order: uint32(s.Len() + 1), text: p.Buyer, reference: p.Reference, passengers: p.Passengers}
	if err := p.check(); err != nil {
		return e, err
	}
	if e.keyed = p.Key != ""; e.keyed {
		e.key, e.digest = digestKey(bareKey(p.Key)), p.fingerprint()
		if earlier, err := s.findKey(p.Key, &e); err != nil || earlier != 0 {
			return event{order: earlier}, err
		}
	}
	if err := p.resolve(s.venue, &e); err != nil {
		return e, err
	}
	e.term = s.venue.holdTerm(e.journey, stamp, s.venue.hold)
	if err := s.checkOpen(e.journey, stamp); err != nil {
		return e, err
	}
	return e, cmp.Or(s.checkLimits(p.Buyer, p.quantity()), s.checkPassengers(p.Passengers, e.demand))
}

func (p *Purchase) quantity() int {
	if p.Quantity != nil {
		return *p.Quantity
	}
	return cmp.Or(len(p.Seats), len(p.Passengers), 1)
}

func (p *Purchase) check() error {
	if len(p.Seats) > 0 && p.quantity() != len(p.Seats) {
		return refuse(Invalid, "quantity", "must match the %d seats, or be left out", len(p.Seats))
	}
	if len(p.Seats) > 0 && (p.Together || p.Letters != "" || p.WaitUntil != nil) {
		return refuse(Invalid, "seats", "exact seats cannot be combined with together, letters or wait_until")
	}
	return cmp.Or(
		checkRange("quantity", p.quantity(), 1, MaxQuantity),
		checkText("buyer", p.Buyer),
		checkText("reference", p.Reference),
		checkKey(p.Key),
	)
}

// resolve turns the purchase's names into the event's indexes.
func (p *Purchase) resolve(v *venue, e *event) (err error) {
	if e.class, err = v.class(p.Class); err != nil {
		return err
	}
	if e.journey, err = v.journey(p.From, p.To); err != nil {
		return err
	}
	stock := v.classes[e.class]
	e.quantity, e.together = uint16(p.quantity()), p.Together && stock.seated()
	if p.Letters != "" {
		var ok bool
		if e.letters, ok = parseLetters(strings.ToUpper(p.Letters)); !ok || !stock.seated() || e.letters&^stock.layout.letters != 0 {
			return refuse(Invalid, "letters", "%.40q are not all seat letters of class %q", p.Letters, stock.name)
		}
	}
	if len(p.Seats) > 0 {
		e.list, err = v.seats(e.class, p.Seats)
	}
	return err
}

func (s *Sale) checkOpen(j journey, stamp int64) error {
	switch s.status(stamp, s.venue.closesFor(j)) {
	case StatusOpen:
	case StatusScheduled:
		return Refusal{Code: NotOpen, Detail: "the sale opens at " + formatInstant(s.venue.opens)}
	case StatusPaused:
		return Refusal{Code: Paused, Detail: "the sale is paused"}
	case StatusCancelled:
		return Refusal{Code: SaleCancelled, Detail: "the sale is cancelled: " + s.cancellation}
	case StatusClosed:
		if stamp >= s.venue.closes {
			return Refusal{Code: Closed, Detail: "the sale has closed"}
		}
		departs, _ := s.venue.timesOf(j)
		return refuse(Closed, "from", "journeys from %s are no longer sold: the train's time there is %s", s.venue.Stops[j.from].Name, departs.Format(time.RFC3339))
	}
	return nil
}

func (s *Sale) checkLimits(buyer string, quantity int) error {
	perOrder, perBuyer := s.venue.MaxPerOrder, s.venue.MaxPerBuyer
	switch {
	case s.Len() == maxSequence:
		return Refusal{Code: SaleFull, Detail: "the sale has used all its order numbers"}
	case perOrder > 0 && quantity > perOrder:
		return refuse(OrderLimit, "quantity", "an order may have at most %d tickets", perOrder)
	case perBuyer == 0:
		return nil
	case buyer == "":
		return refuse(Invalid, "buyer", "required, because the sale limits tickets per buyer")
	}
	has := 0
	if id := s.buyerIDs[buyer]; id != 0 {
		has = s.buyers.at(id).tickets
	}
	if has+quantity > perBuyer {
		return refuse(BuyerLimit, "", "a buyer may have at most %d tickets, and this one has %d", perBuyer, has)
	}
	return nil
}

// checkPassengers requires none, or a different one for each ticket, none of
// whom is on any leg of the journey already.
func (s *Sale) checkPassengers(passengers []string, d demand) error {
	if len(passengers) > 0 && len(passengers) != int(d.quantity) {
		return refuse(Invalid, "passengers", "list one for each of the %d tickets, not %d", d.quantity, len(passengers))
	}
	for i, passenger := range passengers {
		err := checkText("", passenger)
		if leg, busy := s.travelling[passenger].firstOf(d.journey); busy {
			err = refuse(PassengerBusy, "", "passenger %q already has a ticket, or waits for one%s", passenger, s.venue.onLeg(leg))
		} else if strings.TrimSpace(passenger) == "" || slices.Contains(passengers[:i], passenger) {
			err = refuse(Invalid, "", "passenger %q is empty, or listed twice", passenger)
		}
		if err != nil {
			return within(fmt.Sprintf("passengers[%d]", i), err)
		}
	}
	return nil
}

// checkSupply says why the tickets of a placed event cannot be had, or returns nil.
func (s *Sale) checkSupply(e *event, from supply) error {
	if e.list == nil {
		return from.shortage(e.demand)
	}
	for i, seat := range e.list {
		if !from.isVacant(seat, e.journey) {
			return s.seatTaken(fmt.Sprintf("seats[%d]", i), from.stock, seat, e.journey)
		}
	}
	if !from.permits(e.list) {
		return Refusal{Code: SeatTaken, Field: "seats", Detail: "these seats are kept for longer journeys, or for those who wait"}
	}
	return nil
}

// seatTaken names a seat that is not vacant throughout j, and the first leg on which it is taken.
func (s *Sale) seatTaken(field string, stock *stock, seat uint32, j journey) error {
	name := stock.layout.name(seat)
	for from := j.from; from < j.to; from++ {
		if leg := (journey{from, from + 1}); !stock.free.has(seat, leg) {
			return refuse(SeatTaken, field, "seat %s in car %s is held or sold%s", name.Seat, name.Car, s.venue.onLeg(leg))
		}
	}
	return refuse(SeatTaken, field, "seat %s in car %s is blocked", name.Seat, name.Car)
}

func (s *Sale) planWait(e *event, until, stamp int64) error {
	stock := s.venue.classes[e.class]
	switch {
	case until <= stamp:
		return Refusal{Code: SoldOut, Detail: "not enough tickets are left, and wait_until has passed"}
	case int(e.quantity) > stock.capacity && stock.capacity > 0: // a stock of 0 is yet to be released
		return refuse(SoldOut, "quantity", "class %q has only %d tickets in all, so a wait for %d could never be served", stock.name, stock.capacity, e.quantity)
	case e.together && int(e.quantity) > stock.layout.widest[sameCar]:
		return refuse(NotTogether, "together", "no car has %d seats, so the wait could never be served", e.quantity)
	case s.waitlist.orders >= MaxWaiting:
		return refuse(WaitlistFull, "", "not enough tickets are left, and %d orders are waiting already", MaxWaiting)
	}
	until = min(until, lastInstant)
	deadline := min(until, s.venue.closesFor(e.journey))
	e.waits, e.term, e.patience = true, deadline-stamp, until-deadline
	return nil
}
