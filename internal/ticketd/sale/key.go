package sale

import (
	"crypto/sha256"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// The IETF's Idempotency-Key is a quoted string, in which \ and " are escaped.
// Most clients send it bare. Both are the same key.
var (
	escapeKey   = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	unescapeKey = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

func quotedKey(bare string) string { return `"` + escapeKey.Replace(bare) + `"` }

// bareKey returns a key that is not properly quoted as it is.
func bareKey(sent string) string {
	if len(sent) < 2 || sent[0] != '"' {
		return sent
	}
	if bare := unescapeKey.Replace(sent[1 : len(sent)-1]); quotedKey(bare) == sent {
		return bare
	}
	return sent
}

func checkKey(sent string) error {
	if sent == `""` {
		return refuse(Invalid, "Idempotency-Key", "must not be empty")
	}
	return checkText("Idempotency-Key", bareKey(sent))
}

func digestKey(key string) keyDigest {
	sum := sha256.Sum256([]byte(key))
	return keyDigest(sum[:16])
}

// findKey returns the order that the same request placed with this key, or 0 if
// the key is new.
func (b *book) findKey(sent string, e *event) (order uint32, err error) {
	uses := [2]keyUse{b.keys[e.key]}
	if bare := bareKey(sent); b.hasFormat1 { // which stored a key as it was sent, so both spellings may have an order
		if uses[1] = b.keys[digestKey(quotedKey(bare))]; sent != bare {
			uses[0], uses[1] = uses[1], uses[0]
		}
	}
	for _, use := range uses {
		if use.order != 0 && use.digest == e.digest {
			return use.order, nil
		} else if use.order != 0 {
			err = errKeyReused
		}
	}
	return 0, err
}

var errKeyReused = Refusal{Code: KeyReused, Field: "Idempotency-Key", Detail: "this key placed an order with a different request"}

// fingerprint is stored in ledgers, so a given request must keep its value for
// ever: a new field may add to the text only when it is set.
func (p *Purchase) fingerprint() uint64 {
	var until int64
	if p.WaitUntil != nil {
		until = p.WaitUntil.UnixMilli()
	}
	b := appendUints(make([]byte, 0, 256), uint64(p.quantity()), uint64(until), uint64(flagIf(p.Together, 1)), uint64(len(p.Seats)))
	for _, text := range [...]string{p.Buyer, p.Class, p.From, p.To, p.Letters} {
		b = appendText(b, text)
	}
	for _, seat := range p.Seats {
		b = appendText(appendText(b, seat.Car), seat.Seat)
	}
	if p.Reference != "" || len(p.Passengers) > 0 {
		b = appendTexts(appendText(b, p.Reference), p.Passengers)
	}
	return xxhash.Sum64(b)
}
