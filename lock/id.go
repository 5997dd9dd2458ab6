package lock

import (
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
)

// idSource makes claim ids, which are UUIDs of version 8. The first 48 bits count up
// from a random start, so that a client's claims lie together in a server's index.
//
// The rest is drawn afresh, so that one id does not give away the next. A message that
// names a waiting claim can grant it the lock, and on PostgreSQL even a role with no
// right to the tables can hear the ids of claims that leave, and send such messages.
type idSource struct{ count uint64 }

func newIDSource() idSource { return idSource{rand.Uint64()} }

func (s *idSource) next() string {
	s.count++
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:8], s.count<<16|0x8000|rand.Uint64N(1<<12))
	binary.BigEndian.PutUint64(raw[8:], 2<<62|rand.Uint64N(1<<62))

	text := make([]byte, 0, 37)
	for _, group := range [...][]byte{raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		text = append(hex.AppendEncode(text, group), '-')
	}
	return string(text[:36])
}
