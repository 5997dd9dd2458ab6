package sale

import "encoding/json"

// Every command in this file may be repeated: the second time changes nothing.

// Confirm turns a hold into a sale. After the hold's deadline it is refused
// with HoldExpired.
type Confirm struct{ Order Number }

func (c Confirm) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isConfirmed:
	case o.phase == isHeld:
		e.kind = confirmed
	case o.phase == isExpired && o.issued:
		err = refuse(HoldExpired, "", "the hold expired at %s, and its tickets were released", formatInstant(o.deadline))
	default:
		err = wrongState(o.phase.state(), "confirmed")
	}
	return e, err
}

// Cancel ends a hold or a wait.
type Cancel struct{ Order Number }

func (c Cancel) plan(s *Sale, _ int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isCancelled:
	case o.phase <= isHeld:
		e.kind = cancelled
	default:
		err = wrongState(o.phase.state(), "cancelled")
	}
	return e, err
}

// Extend adds the sale's extension to a hold, once.
type Extend struct{ Order Number }

func (c Extend) plan(s *Sale, stamp int64) (event, error) {
	e, o, err := s.planFor(c.Order)
	switch {
	case err != nil || o.phase == isHeld && o.extended:
	case o.phase != isHeld:
		err = wrongState(o.phase.state(), "extended")
	case s.venue.extension == 0:
		err = refuse(NoExtension, "", "this sale does not extend holds")
	case o.deadline >= s.venue.departure(o.journey):
		err = refuse(NoExtension, "", "the hold lasts until the train leaves")
	default:
		e.kind, e.term = extended, s.venue.holdTerm(o.journey, stamp, o.deadline+s.venue.extension-stamp)
	}
	return e, err
}

// planFor returns an order, and an event that leaves it as it is.
func (s *Sale) planFor(n Number) (event, *order, error) {
	seq, err := s.find(n)
	if err != nil {
		return event{}, nil, err
	}
	return event{order: seq}, s.order(seq), nil
}

// Define creates a sale, or changes its definition. Once there are orders, the
// stops, classes and cars that exist must stay.
type Define struct{ Definition Definition }

func (c Define) plan(s *Sale, _ int64) (event, error) {
	definition, err := c.Definition.Normalize()
	if err != nil {
		return event{}, err
	}
	encoded, err := json.Marshal(definition)
	if err != nil || s.Exists() && s.venue.encoded == string(encoded) {
		return event{}, err
	}
	if s.Len() > 0 {
		err = s.venue.admits(&definition)
	}
	return event{kind: defined, order: uint32(s.number), text: string(encoded)}, err
}

// Pause stops new orders, and the serving of waiting ones, until a Resume.
type Pause struct{}

func (Pause) plan(s *Sale, _ int64) (event, error) {
	if s.paused {
		return event{}, nil
	}
	return event{kind: paused}, nil
}

// Resume ends a Pause.
type Resume struct{}

func (Resume) plan(s *Sale, _ int64) (event, error) {
	if !s.paused {
		return event{}, nil
	}
	return event{kind: resumed}, nil
}

// CancelSale calls a sale off for good. Holds and waits are cancelled, confirmed
// orders are refunded, and nothing is sold again. Of a large sale, the rest is
// due at once, so nobody sees it half done. A repeat keeps the first reason.
type CancelSale struct {
	Reason string `json:"reason" example:"Line closed by snow" doc:"Shown on the sale, and on every order that ends with it"`
}

func (c CancelSale) plan(s *Sale, _ int64) (event, error) {
	reason := tidy(c.Reason)
	if reason == "" {
		return event{}, refuse(Invalid, "reason", "say why the sale is cancelled")
	}
	if err := checkText("reason", reason); err != nil || s.cancellation != "" {
		return event{}, err
	}
	return event{kind: saleCancelled, text: reason}, nil
}
