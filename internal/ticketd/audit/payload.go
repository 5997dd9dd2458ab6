package audit

import (
	"encoding/binary"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A payload reads the primitives of one entry. After a failure it is empty and
// gives zeros, so a caller need check err only once it has a whole event.
type payload struct {
	id      ledger.ID
	version byte
	rest    []byte
	err     error
}

// maxUint is above any honest count or time, and keeps sums from overflowing.
const maxUint = 1 << 52

func (p *payload) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
	p.rest = nil
}

func (p *payload) bytes(n int64) []byte {
	if n > int64(len(p.rest)) {
		p.fail("it ends inside an event")
		return nil
	}
	b := p.rest[:n]
	p.rest = p.rest[n:]
	return b
}

func (p *payload) byte() byte {
	if b := p.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

func (p *payload) uint() int64 {
	v, n := binary.Uvarint(p.rest)
	switch {
	case n == 0:
		p.fail("it ends inside an event")
	case n < 0 || v > maxUint:
		p.fail("a number is out of range")
	default:
		p.rest = p.rest[n:]
		return int64(v)
	}
	return 0
}

func (p *payload) string() []byte { return p.bytes(p.uint()) }

func (p *payload) strings() (list []string) {
	for n := p.uint(); n > 0 && p.err == nil; n-- {
		list = append(list, string(p.string()))
	}
	return list
}

// list reuses the memory of into.
func (p *payload) list(into []int64) []int64 {
	into = into[:0]
	for n := p.uint(); n > 0 && p.err == nil; n-- {
		into = append(into, p.uint())
	}
	return into
}
