package sale

// This file has what a counter needs to know of one order, beyond an Order.

// NoticesOf is [Sale.Notices] for the events of one order. It spends little on the others.
func (s *Sale) NoticesOf(entry []byte, n Number) (notices []Notice, err error) {
	seq, err := s.find(n)
	if err != nil {
		return nil, err
	}
	var e event
	d := newDecoder(entry)
	for d.next(&e) {
		if e.order == seq && e.concernsOrder() {
			notices = append(notices, s.notice(&e, d.stamp))
		}
	}
	return notices, d.err
}

// JourneyOf returns the from and to that mean exactly an order's journey. An Order
// has only its stations' names, which on a loop may mean another.
func (s *Sale) JourneyOf(n Number) (from, to string, err error) {
	seq, err := s.find(n)
	if err != nil || len(s.venue.Stops) == 0 {
		return "", "", err
	}
	from, to = s.venue.JourneyNames(int(s.order(seq).from), int(s.order(seq).to))
	return from, to, nil
}
