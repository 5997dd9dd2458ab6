package audit

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A forgery is a store that can only be read, and has one ledger under every name.
type forgery struct {
	ledger.Store
	payloads [][]byte
	snapshot ledger.Snapshot
}

func (f forgery) Snapshot(context.Context, string) (ledger.Snapshot, error) { return f.snapshot, nil }

func (f forgery) Read(_ context.Context, _ string, after ledger.Mark, _ int) (ledger.Page, error) {
	page, rest := ledger.Page{After: after, Head: int64(len(f.payloads))}, f.payloads[after.Position:]
	for _, p := range rest[:min(len(rest), ledger.MaxEntries)] {
		page.Entries = append(page.Entries, ledger.Entry{Payload: p})
	}
	return page, nil
}

func auditOf(t testing.TB, payloads ...[]byte) (*Report, error) {
	return Sale(t.Context(), forgery{payloads: payloads}, Listing{Name: "g1", Number: 7}, nil)
}

// start is 2027-01-02 09:00:00 UTC.
const start = 1798880400000

func uints(values ...int) (b []byte) {
	for _, v := range values {
		b = binary.AppendUvarint(b, uint64(v))
	}
	return b
}

func text(s string) []byte { return append(uints(len(s)), s...) }

// at makes an entry stamped ms after start.
func at(ms int, events ...[]byte) []byte {
	return slices.Concat(uints(1, start+ms), slices.Concat(events...))
}

// at2 is at in format 2.
func at2(ms int, events ...[]byte) []byte { return append([]byte{2}, at(ms, events...)[1:]...) }

// Class 0 has four seats and class 1 a stock of two, over two legs.
const (
	stops   = `"stops":[{"name":"A"},{"name":"B"},{"name":"C"}]`
	classes = `"classes":[{"name":"second","cars":[{"name":"1","seats":4,"row":"AB"}]},{"name":"standing","stock":2}]`
)

func defined(members string) []byte { return slices.Concat(uints(define, 7), text("{"+members+"}")) }

func train(more string) []byte { return defined(stops + "," + classes + more) }

// A forgedOrder has a term of 1,000 ms.
type forgedOrder struct {
	sequence, flags, class, from, to, quantity int
	buyer, key                                 string
	seats                                      []int
	passengers                                 []string
}

func seated(sequence, from, to int, seats ...int) forgedOrder {
	return forgedOrder{sequence: sequence, from: from, to: to, quantity: len(seats), seats: seats}
}

func standing(sequence, from, to, quantity int) forgedOrder {
	return forgedOrder{sequence: sequence, class: 1, from: from, to: to, quantity: quantity}
}

func waiter(sequence, quantity int) forgedOrder {
	return forgedOrder{sequence: sequence, flags: waits, to: 2, quantity: quantity}
}

func (o forgedOrder) by(buyer string) forgedOrder {
	o.buyer = buyer
	return o
}

func (o forgedOrder) keyed(key int) forgedOrder {
	o.flags, o.key = o.flags|hasKey, fmt.Sprintf("%016d%8s", key, "")
	return o
}

func (o forgedOrder) carrying(passengers ...string) forgedOrder {
	o.flags, o.passengers = o.flags|hasPassengers, passengers
	return o
}

func (o forgedOrder) placed() []byte {
	var passengers []byte
	if o.passengers != nil {
		passengers = uints(len(o.passengers))
	}
	for _, passenger := range o.passengers {
		passengers = append(passengers, text(passenger)...)
	}
	return slices.Concat(uints(place, o.sequence, o.flags, o.class, o.from, o.to, o.quantity, 1000, 0),
		text(o.buyer), []byte(o.key), uints(len(o.seats)), uints(o.seats...), passengers)
}
