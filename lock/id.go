package lock

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

// idSource makes claim ids: UUIDs of version 8 that count up from a random start.
type idSource struct{ high, low uint64 }

func newIDSource() idSource { return idSource{rand.Uint64(), rand.Uint64()} }

func (s *idSource) next() string {
	s.low++
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:8], s.high&^0xF000|0x8000)
	binary.BigEndian.PutUint64(raw[8:], s.low&^(3<<62)|2<<62)

	text := make([]byte, 0, 37)
	for _, group := range [...][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		text = append(hex.AppendEncode(text, group), '-')
	}
	return string(text[:36])
}
