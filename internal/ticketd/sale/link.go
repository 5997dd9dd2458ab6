package sale

// A Link is an exchange between two sales, as both of their ledgers record it.
type Link struct{ Old, New LinkEnd }

// A LinkEnd is an order, by the parts of its Number that make it unique.
type LinkEnd struct{ Sale, Sequence int }

// A Half is one ledger's record of a Link.
type Half struct {
	Link
	Other Number // the order in the other sale
}

// Began returns a sale's first entry's time, as in Number.Placed. An earlier order
// with the sale's number is of another sale, in the store that had the number before.
func Began(firstEntry []byte) int64 { return newNumber(newDecoder(firstEntry).stamp, 0, 0).Placed }

// Links lists the exchanges with other sales in an entry of a sale's ledger, as
// far as the entry can be read.
func Links(number int, entry []byte) (links []Half) {
	var e event
	for d := newDecoder(entry); d.version > 1 && d.next(&e); {
		own, other := LinkEnd{number, int(e.order)}, LinkEnd{e.other.Sale, e.other.Sequence}
		if e.kind == exchanged && other.Sale != number {
			links = append(links, Half{Link{Old: own, New: other}, e.other})
		} else if e.kind == replaced && other.Sale != number {
			links = append(links, Half{Link{Old: other, New: own}, e.other})
		}
	}
	return links
}
