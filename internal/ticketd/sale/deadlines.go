package sale

// ExpireDue asks for nothing but what every batch does when it begins.
type ExpireDue struct{}

func (ExpireDue) plan(*Sale, int64) (event, error) { return event{}, nil }

// endDueOrders expires the holds and waits that have run out, and ends every
// live order of a cancelled sale. What does not fit stays due for the next batch.
func (b *Batch) endDueOrders() {
	s := b.sale
	for !b.Full() && s.deadlines.firstRank() <= s.stamp {
		b.record(&event{kind: expired, order: s.deadlines.first().id})
	}
	if s.cancellation == "" {
		return
	}
	for p := isWaiting; p.live(); p++ {
		for seq := range s.byPhase[p].all() {
			if b.Full() {
				return
			}
			if p == isConfirmed {
				b.record(&event{kind: refunded, order: seq, list: s.liveTickets(seq)})
			} else {
				b.record(&event{kind: cancelled, order: seq})
			}
		}
	}
}

// holdTerm shortens a hold that would last beyond the train's departure.
func (v *venue) holdTerm(j journey, stamp, term int64) int64 {
	return min(term, v.departure(j)-stamp)
}

// fitDeadlines follows a new definition: a wait lasts as long as its buyer asked
// or its journey is on sale, and a hold no longer than until the train leaves.
func (b *Batch) fitDeadlines() {
	s := b.sale
	for seq := range s.byPhase[isWaiting].all() {
		o := s.order(seq)
		b.retime(seq, min(max(o.deadline, s.detail(seq).waitsUntil), s.venue.closesFor(o.journey)))
	}
	for seq := range s.byPhase[isHeld].all() {
		o := s.order(seq)
		b.retime(seq, min(o.deadline, s.venue.departure(o.journey)))
	}
}

func (b *Batch) retime(seq uint32, deadline int64) {
	s := b.sale
	if deadline != s.order(seq).deadline {
		b.record(&event{kind: retimed, order: seq, term: max(deadline-s.stamp, 0)})
	}
}

// ResetClock brings the sale's time back to the caller's, after a wrong clock
// has carried it ahead. Holds then last no longer than new ones would. What
// expired meanwhile stays expired. It changes nothing unless the sale is ahead.
type ResetClock struct{}

func (ResetClock) plan(*Sale, int64) (event, error) { return event{}, nil }

func (ResetClock) carryOut(b *Batch) (Outcome, error) {
	s := b.sale
	if s.stamp <= b.now {
		return Outcome{}, nil
	}
	b.record(&event{kind: clockReset, term: s.stamp - b.now})
	for seq := range s.byPhase[isHeld].all() {
		o, longest := s.order(seq), s.venue.hold
		if o.extended {
			longest += s.venue.extension
		}
		b.retime(seq, min(o.deadline, s.stamp+longest))
	}
	return Outcome{Changed: true}, nil
}
