package sale

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// ErrNewerFormat means that a later release wrote an entry: it has a version,
// an event, a flag or a member of a definition that this one does not know.
var ErrNewerFormat = errors.New("the entry has a newer format than this release can read")

var errTruncated = errors.New("the entry ends inside an event")

// A decoder reads an entry. After its first error it reads only zeros.
type decoder struct {
	rest    []byte
	version byte
	stamp   int64 // of the event that was read last
	err     error
}

func newDecoder(entry []byte) decoder {
	d := decoder{rest: entry}
	if d.version = d.byte(); d.version > FormatVersion {
		d.fail(fmt.Errorf("%w: version %d", ErrNewerFormat, d.version))
	} else if d.version == 0 {
		d.fail(errors.New("the entry has no format version"))
	}
	if d.stamp = int64(d.uint(lastInstant)); len(d.rest) == 0 {
		d.fail(errors.New("the entry has no events"))
	}
	return d
}

// next returns false at the end of the entry, and on an error.
func (d *decoder) next(e *event) bool {
	if len(d.rest) == 0 {
		return false
	}
	*e = event{kind: kind(d.byte())}
	switch {
	case e.kind == noChange || e.kind > lastKind || e.kind > lastKindOfFormat1 && d.version == 1:
		d.fail(fmt.Errorf("%w: event kind %d", ErrNewerFormat, e.kind))
	case e.kind == placed:
		d.placed(e)
	case e.kind == clockReset:
		e.term = int64(d.uint(uint64(d.stamp)))
		d.stamp -= e.term
	default:
		d.fields(e, kinds[e.kind].fields)
	}
	return d.err == nil
}

func (d *decoder) fields(e *event, fields fieldSet) {
	if fields&hasOrder != 0 {
		e.order = uint32(d.uint(maxSequence))
	}
	if fields&hasClass != 0 {
		e.class = uint16(d.uint(MaxClasses))
	}
	if fields&hasTerm != 0 {
		e.term = d.term()
	}
	if fields&hasText != 0 {
		e.text = d.text()
	}
	if fields&hasList != 0 {
		e.list = d.list()
	}
	if fields&hasOther != 0 {
		e.other = Number{int64(d.uint(lastPlaced)), int(d.uint(MaxSaleNumber)), int(d.uint(maxSequence))}
	}
	if fields&hasDigest != 0 {
		e.digest = d.word()
	}
	if fields&hasPassengers != 0 {
		e.passengers = d.texts()
	}
}

func (d *decoder) placed(e *event) {
	e.order = uint32(d.uint(maxSequence))
	flags := d.byte()
	if flags > allFlags || flags > flagsOfFormat1 && d.version == 1 {
		d.fail(fmt.Errorf("%w: flags %#x", ErrNewerFormat, flags))
	}
	e.keyed, e.waits, e.together = flags&flagKeyed != 0, flags&flagWaits != 0, flags&flagTogether != 0
	e.class, e.from, e.to = uint16(d.uint(MaxClasses)), uint8(d.uint(MaxStops)), uint8(d.uint(MaxStops))
	e.quantity, e.term, e.letters = uint16(d.uint(MaxQuantity)), d.term(), letterSet(d.uint(uint64(allLetters)))
	e.text = d.text()
	if e.keyed {
		copy(e.key[:], d.bytes(len(e.key)))
		e.digest = d.word()
	}
	e.list = d.list()
	if flags&flagPatience != 0 {
		e.patience = int64(d.uint(uint64(lastInstant - d.stamp - e.term)))
	}
	if flags&flagReference != 0 {
		e.reference = d.text()
	}
	if flags&flagPassengers != 0 {
		e.passengers = d.texts()
	}
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
	d.rest = nil
}

func (d *decoder) bytes(n int) []byte {
	if n > len(d.rest) {
		d.fail(errTruncated)
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) byte() byte {
	if b := d.bytes(1); b != nil {
		return b[0]
	}
	return 0
}

// word reads eight bytes, high first.
func (d *decoder) word() uint64 {
	if b := d.bytes(8); b != nil {
		return binary.BigEndian.Uint64(b)
	}
	return 0
}

func (d *decoder) uint(highest uint64) uint64 {
	value, size := binary.Uvarint(d.rest)
	switch {
	case size <= 0:
		d.fail(errTruncated)
	case value > highest:
		d.fail(fmt.Errorf("%d is out of range", value))
	default:
		d.rest = d.rest[size:]
		return value
	}
	return 0
}

// count reads the length of a list, each of whose items takes at least a byte.
func (d *decoder) count(highest uint64) int {
	count := int(d.uint(highest))
	if count > len(d.rest) {
		d.fail(errTruncated)
		return 0
	}
	return count
}

func (d *decoder) term() int64  { return int64(d.uint(uint64(lastInstant - d.stamp))) }
func (d *decoder) text() string { return string(d.bytes(d.count(math.MaxInt32))) }

func (d *decoder) texts() (texts []string) {
	for range d.count(MaxQuantity) {
		texts = append(texts, d.text())
	}
	return texts
}

func (d *decoder) list() []uint32 {
	list := make([]uint32, d.count(MaxSeats))
	for i := range list {
		list[i] = uint32(d.uint(MaxSeats))
	}
	return list
}
