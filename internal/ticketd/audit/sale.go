package audit

import "cmp"

// A sale is the state that a ledger's entries build up.
type sale struct {
	*Verdict
	number       int64
	stamp        int64
	began        int64 // the earliest stamp, which after a reset of the clock is not the first
	paused       bool
	cancellation string
	version      byte // of the current entry

	terms   *definition // nil before the first define
	classes []*class
	quotas  []*quota

	orders  []order  // by sequence, less one
	tickets []ticket // each order's are consecutive
	keys    map[[16]byte]int64
	buyers  map[string]*buyer

	passengers map[int]string    // by index in tickets
	travelling map[string]legSet // the legs of each passenger's live tickets
	halves     map[half]bool
	exchanging *order // the old order, between the two halves of an exchange within the sale

	list []int64 // the current event's
}

// Kinds of event.
const (
	define = iota + 1
	pause
	resume
	block
	unblock
	place
	serve
	confirm
	cancel
	expire
	extend
	refund // the last of format 1
	retime
	resetClock
	releaseQuotas
	cancelSale
	move
	checkIn
	exchange
	replace
)

func (s *sale) entry(p *payload) {
	stamp := p.uint()
	if stamp < s.stamp {
		s.find(WrongTime, "the stamp is %d ms before that of the previous entry", s.stamp-stamp)
	}
	s.stamp, s.version, s.exchanging = stamp, p.version, nil
	for s.event(p); len(p.rest) > 0; {
		s.event(p)
	}
	s.began = min(cmp.Or(s.began, s.stamp), s.stamp)
}

// event checks and applies one event. If it is cut short, the zeros that it
// reads may make findings, but the audit then ends with an error instead.
func (s *sale) event(p *payload) {
	kind := p.byte()
	if s.terms == nil && kind != define {
		p.fail("the ledger does not begin with a definition")
		return
	}
	if kind > refund && s.version == 1 {
		p.fail("it has an event of unknown kind %d", kind)
		return
	}
	switch kind {
	case define:
		s.define(p)
	case pause, resume:
		if s.paused == (kind == pause) {
			s.find(IllegalChange, "pause and resume do not alternate")
		}
		s.paused = kind == pause
	case block, unblock:
		s.block(p.uint(), s.readList(p), kind == block)
	case place:
		s.place(p)
	case serve:
		s.serve(p.uint(), p.uint(), s.readList(p))
	case confirm:
		s.confirm(p.uint())
	case cancel:
		s.end(p.uint(), "cancel", cancelled)
	case expire:
		s.end(p.uint(), "expire", expired)
	case extend:
		s.extend(p.uint(), p.uint())
	case refund:
		s.giveBack(p.uint(), "refund", s.readList(p))
	case retime:
		s.retime(p.uint(), p.uint())
	case resetClock:
		s.stamp -= p.uint()
	case releaseQuotas:
		s.readList(p) // the stamp says the same
	case cancelSale:
		earlier := s.cancellation
		if s.cancellation = string(p.string()); s.cancellation == "" || earlier != "" {
			s.find(IllegalChange, "the sale is cancelled twice, or without a reason")
		}
	case move:
		s.move(p.uint(), s.readList(p))
	case checkIn:
		s.checkIn(p.uint(), s.readList(p))
		p.bytes(8) // key
	case exchange:
		s.exchange(p)
	case replace:
		s.replace(p)
	default:
		p.fail("it has an event of unknown kind %d", kind)
	}
}

func (s *sale) readList(p *payload) []int64 {
	s.list = p.list(s.list)
	return s.list
}
