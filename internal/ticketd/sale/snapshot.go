package sale

import (
	"cmp"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
)

// snapshotVersion begins a snapshot. One of another version is simply not used.
const snapshotVersion = 1

// Snapshot encodes the inventory of a sale that Exists, as of its last entry.
func (in *Inventory) Snapshot() []byte {
	b := appendUints([]byte{snapshotVersion}, uint64(in.stamp), uint64(in.deadline), uint64(in.placed), uint64(flagIf(in.paused, 1)))
	b = appendText(appendText(b, in.cancellation), in.venue.encoded)
	for _, class := range in.venue.classes {
		for leg := range class.held {
			b = appendUints(b, uint64(class.held[leg]), uint64(class.sold[leg]))
		}
		b = appendUints(b, uint64(len(class.waiters)))
		for _, j := range slices.SortedFunc(maps.Keys(class.waiters), journey.compare) {
			b = appendUints(b, uint64(j.from), uint64(j.to), uint64(class.waiters[j]))
		}
		for _, words := range [...][]uint64{class.free.words, class.blockedSeats} {
			for _, word := range words {
				b = binary.BigEndian.AppendUint64(b, word)
			}
		}
	}
	for _, q := range in.venue.quotas {
		b = appendUints(b, uint64(q.taken))
	}
	return b
}

func (j journey) compare(other journey) int {
	return cmp.Or(cmp.Compare(j.from, other.from), cmp.Compare(j.to, other.to))
}

// ParseSnapshot reverses [Inventory.Snapshot]. The result cannot follow later
// entries: that takes the orders, and so a [Sale].
func ParseSnapshot(name string, number int, snapshot []byte) (*Inventory, error) {
	d := decoder{rest: snapshot}
	if d.byte() != snapshotVersion {
		return nil, errors.New("the snapshot is of another version")
	}
	in := &Inventory{
		name: name, number: number, stamp: int64(d.uint(lastInstant)), deadline: int64(d.uint(never)),
		placed: int(d.uint(maxSequence)), paused: d.uint(1) == 1, cancellation: d.text(),
	}
	var err error
	if in.venue, err = newVenue(d.text()); err != nil {
		return nil, cmp.Or(d.err, err)
	}
	for _, class := range in.venue.classes {
		d.stock(class)
	}
	for i := range in.venue.quotas {
		in.venue.quotas[i].taken = int(d.uint(MaxStock))
	}
	if d.err != nil || len(d.rest) > 0 {
		return nil, cmp.Or(d.err, errors.New("the snapshot is too long"))
	}
	return in, nil
}

func (d *decoder) stock(s *stock) {
	for leg := range s.held {
		s.held[leg], s.sold[leg] = int(d.uint(MaxStock)), int(d.uint(MaxStock))
	}
	for range d.count(MaxStops * MaxStops) {
		s.addWaiting(journey{uint8(d.uint(uint64(len(s.held)))), uint8(d.uint(uint64(len(s.held))))}, int(d.uint(math.MaxInt32)))
	}
	for i := range s.free.words {
		s.free.words[i] &= d.word() // a new stock has exactly its seats' bits set
	}
	var blocked []uint32
	for word := range s.blockedSeats {
		for bit := range ones(d.word()) {
			blocked = append(blocked, uint32(word*64+bit))
		}
	}
	s.flipBlocked(blocked)
	s.paid = grid{} // only a seat map needs it
}
