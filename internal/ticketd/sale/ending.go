package sale

import "time"

// Seal prepares a sale's deletion. It cancels the sale, so that no order can
// ever follow, and is refused if one is waiting, held or confirmed.
type Seal struct{}

func (Seal) plan(s *Sale, stamp int64) (event, error) {
	for seq := uint32(1); int(seq) <= s.Len(); seq++ {
		if phase := s.order(seq).phase; phase.live() {
			return event{}, refuse(LiveOrders, "", "order %s is %s; to end every order, cancel the sale", s.numberOf(seq), phase.state())
		}
	}
	return CancelSale{Reason: "The sale is being deleted"}.plan(s, stamp)
}

// Arrival returns when the train of a sale that Exists reaches its last stop, or
// zero if it has no date.
func (in *Inventory) Arrival() time.Time {
	_, arrives := in.venue.timesOf(in.venue.whole())
	return arrives
}

// Departure returns when the train of a normalized definition leaves its first
// stop, or zero if it has no date.
func (d *Definition) Departure() time.Time {
	s, _ := d.schedule() // Normalize has checked it
	departs, _ := s.timesOf(journey{})
	return departs
}
