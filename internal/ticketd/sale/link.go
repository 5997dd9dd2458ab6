package sale

// A Link is an exchange between two sales, as both of their ledgers record it.
type Link struct{ Old, New LinkEnd }

// A LinkEnd is an order, by the parts of its Number that make it unique.
type LinkEnd struct{ Sale, Sequence int }

// Links lists the exchanges with other sales in an entry of a sale's ledger, as
// far as the entry can be read.
func Links(number int, entry []byte) (links []Link) {
	var e event
	for d := newDecoder(entry); d.version > 1 && d.next(&e); {
		own, other := LinkEnd{number, int(e.order)}, LinkEnd{e.other.Sale, e.other.Sequence}
		if e.kind == exchanged && other.Sale != number {
			links = append(links, Link{Old: own, New: other})
		} else if e.kind == replaced && other.Sale != number {
			links = append(links, Link{Old: other, New: own})
		}
	}
	return links
}
