package audit

// A sale is the state that a ledger's entries build up.
type sale struct {
	*Verdict
	number int64
	stamp  int64
	paused bool

	terms   *definition // nil before the first define
	classes []*class

	orders  []order  // by sequence, less one
	tickets []ticket // each order's are consecutive
	keys    map[[16]byte]int64
	buyers  map[string]*buyer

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
	refund
)

func (s *sale) entry(p *payload) {
	stamp := p.uint()
	if stamp < s.stamp {
		s.find(WrongTime, "the stamp is %d ms before that of the previous entry", s.stamp-stamp)
	}
	s.stamp = stamp
	for s.event(p); len(p.rest) > 0; {
		s.event(p)
	}
}

// event checks and applies one event. If it is cut short, the zeros that it
// reads may make findings, but the audit then ends with an error instead.
func (s *sale) event(p *payload) {
	kind := p.byte()
	if s.terms == nil && kind != define {
		p.fail("the ledger does not begin with a definition")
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
		s.refund(p.uint(), s.readList(p))
	default:
		p.fail("it has an event of unknown kind %d", kind)
	}
}

func (s *sale) readList(p *payload) []int64 {
	s.list = p.list(s.list)
	return s.list
}
