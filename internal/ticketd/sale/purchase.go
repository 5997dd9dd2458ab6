package sale

import (
	"cmp"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

// A Purchase places an order, for all of its tickets or none. Its zero value
// asks for one ticket, for the whole line, in a sale's only class.
type Purchase struct {
	Buyer     string     `json:"buyer,omitempty" doc:"The shop's id for the buyer. Required if the sale has max_per_buyer"`
	Quantity  *int       `json:"quantity,omitempty" doc:"Default 1, or the number of seats"`
	Class     string     `json:"class,omitempty" doc:"Required if the sale has several"`
	From      string     `json:"from,omitempty" doc:"Default: the first stop"`
	To        string     `json:"to,omitempty" doc:"Default: the last stop"`
	Together  bool       `json:"together,omitempty" doc:"Accept only seats in one row or, for a party larger than any row, one car"`
	Letters   string     `json:"letters,omitempty" example:"AF" doc:"Preferred seat letters"`
	Seats     []Seat     `json:"seats,omitempty" doc:"Accept only these seats"`
	WaitUntil *time.Time `json:"wait_until,omitempty" doc:"If there are no tickets now, wait for them until this time"`

	// Key makes the purchase safe to repeat. Only success binds it.
	Key string `json:"-"`
}

func (p *Purchase) plan(s *Sale, stamp int64) (event, error) {
	e := event{kind: placed, order: uint32(s.orders.len + 1), text: p.Buyer, term: s.venue.hold}
	if err := p.check(); err != nil {
		return e, err
	}
	if e.keyed = p.Key != ""; e.keyed {
		e.key, e.fingerprint = digestKey(p.Key), p.fingerprint()
		if use, ok := s.keys[e.key]; ok && use.fingerprint == e.fingerprint {
			return event{order: use.order}, nil
		} else if ok {
			return e, Refusal{Code: KeyReused, Field: "Idempotency-Key", Detail: "this key placed an order with a different request"}
		}
	}
	if err := p.resolve(s.venue, &e); err != nil {
		return e, err
	}
	if err := cmp.Or(s.checkOpen(stamp), s.checkLimits(p.Buyer, p.quantity())); err != nil {
		return e, err
	}
	stock := s.venue.classes[e.class]
	if e.list != nil {
		if !stock.allFree(e.list, e.journey) {
			return e, Refusal{Code: SeatTaken, Field: "seats", Detail: "not all of these seats are free"}
		}
		return e, nil
	}
	err := stock.shortage(e.demand)
	if err != nil && p.WaitUntil != nil {
		err = s.planWait(&e, p.WaitUntil.UnixMilli(), stamp)
	}
	return e, err
}

func (p *Purchase) quantity() int {
	if p.Quantity != nil {
		return *p.Quantity
	}
	return max(len(p.Seats), 1)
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
		checkText("Idempotency-Key", p.Key),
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

func (s *Sale) checkOpen(stamp int64) error {
	switch s.status(stamp) {
	case StatusScheduled:
		return Refusal{Code: NotOpen, Detail: "the sale opens at " + s.venue.OpensAt}
	case StatusClosed:
		return Refusal{Code: Closed, Detail: "the sale has closed"}
	case StatusPaused:
		return Refusal{Code: Paused, Detail: "the sale is paused"}
	default:
		return nil
	}
}

func (s *Sale) checkLimits(buyer string, quantity int) error {
	perOrder, perBuyer := s.venue.MaxPerOrder, s.venue.MaxPerBuyer
	switch {
	case s.orders.len == maxSequence:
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

func (s *Sale) planWait(e *event, until, stamp int64) error {
	switch {
	case until <= stamp:
		return Refusal{Code: SoldOut, Detail: "not enough tickets are left, and wait_until has passed"}
	case s.waitlist.orders >= MaxWaiting:
		return refuse(WaitlistFull, "", "not enough tickets are left, and %d orders are waiting already", MaxWaiting)
	}
	e.waits, e.term = true, min(until, s.venue.closes, lastInstant)-stamp
	return nil
}

func digestKey(key string) keyDigest {
	sum := sha256.Sum256([]byte(key))
	return keyDigest(sum[:16])
}

// fingerprint is stored in ledgers, so a given request must keep its value for
// ever: a new field may add to the text only when it is set.
func (p *Purchase) fingerprint() uint64 {
	var until int64
	if p.WaitUntil != nil {
		until = p.WaitUntil.UnixMilli()
	}
	b := appendUints(make([]byte, 0, 256), uint64(p.quantity()), uint64(until), uint64(flagIf(p.Together, 1)), uint64(len(p.Seats)))
	for _, text := range [...]string{p.Buyer, p.Class, p.From, p.To, p.Letters} {
		b = appendText(b, text)
	}
	for _, seat := range p.Seats {
		b = appendText(appendText(b, seat.Car), seat.Seat)
	}
	return xxhash.Sum64(b)
}
