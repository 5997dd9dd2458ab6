package sale

import (
	"crypto/sha256"
	"encoding/json"
)

// A Skim is what can be told of a sale from its entries without replaying them.
// The zero Skim is that of an empty ledger.
type Skim struct {
	Definition Digest
	Paused     bool
}

// A Digest tells one normalized definition from any other.
type Digest [sha256.Size]byte

// Digest returns that of a definition that is normalized.
func (d *Definition) Digest() Digest {
	encoded, _ := json.Marshal(d) // a definition always encodes
	return sha256.Sum256(encoded)
}

// Add takes the ledger's next entry, and returns the last definition in it, if any.
func (s *Skim) Add(entry []byte) (definition json.RawMessage, err error) {
	var e event
	d := newDecoder(entry)
	for d.next(&e) {
		if e.kind == defined {
			definition = json.RawMessage(e.text)
			s.Definition = sha256.Sum256(definition)
		}
		if e.kind == paused || e.kind == resumed {
			s.Paused = e.kind == paused
		}
	}
	return definition, d.err
}

// SelfContained reports whether [Sale.Notices] can describe an entry even for a
// sale that has applied nothing.
func SelfContained(entry []byte) bool {
	var e event
	for d := newDecoder(entry); d.next(&e); {
		if e.concernsOrder() || e.kind == blocked || e.kind == unblocked {
			return false
		}
	}
	return true
}
