package sale

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

// FormatVersion is the version of the ledger entries that this package writes.
const FormatVersion = 1

// ErrNewerFormat means that a later release wrote an entry.
var ErrNewerFormat = errors.New("the entry has a newer format than this release can read")

type kind byte

const (
	noChange kind = iota
	defined
	paused
	resumed
	blocked
	unblocked
	placed
	served
	confirmed
	cancelled
	expired
	extended
	refunded
)

const (
	flagKeyed = 1 << iota
	flagWaits
	flagTogether
)

// An event is one change to a sale. Its kind says which fields matter.
type event struct {
	kind kind
	demand
	keyed, waits bool
	letters      letterSet
	order        uint32   // the sale's number, if kind is defined
	term         int64    // from the entry's stamp to the order's deadline
	text         string   // the buyer, or the definition
	list         []uint32 // seats, or the indexes of refunded tickets
	key          keyDigest
	fingerprint  uint64
}

type keyDigest [16]byte

func appendHeader(b []byte, stamp int64) []byte {
	return appendUints(append(b, FormatVersion), uint64(stamp))
}

func (e *event) appendTo(b []byte) []byte {
	b = append(b, byte(e.kind))
	switch e.kind {
	case defined:
		return appendText(appendUints(b, uint64(e.order)), e.text)
	case blocked, unblocked:
		return appendList(appendUints(b, uint64(e.class)), e.list)
	case placed:
		return e.appendPlaced(b)
	case served:
		return appendList(appendUints(b, uint64(e.order), uint64(e.term)), e.list)
	case confirmed, cancelled, expired:
		return appendUints(b, uint64(e.order))
	case extended:
		return appendUints(b, uint64(e.order), uint64(e.term))
	case refunded:
		return appendList(appendUints(b, uint64(e.order)), e.list)
	default:
		return b
	}
}

func (e *event) appendPlaced(b []byte) []byte {
	flags := flagIf(e.keyed, flagKeyed) | flagIf(e.waits, flagWaits) | flagIf(e.together, flagTogether)
	b = append(appendUints(b, uint64(e.order)), flags)
	b = appendUints(b, uint64(e.class), uint64(e.from), uint64(e.to), uint64(e.quantity), uint64(e.term), uint64(e.letters))
	b = appendText(b, e.text)
	if e.keyed {
		b = binary.BigEndian.AppendUint64(append(b, e.key[:]...), e.fingerprint)
	}
	return appendList(b, e.list)
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func appendUints(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.AppendUvarint(b, v)
	}
	return b
}

func appendText(b []byte, text string) []byte {
	return append(appendUints(b, uint64(len(text))), text...)
}

func appendList(b []byte, list []uint32) []byte {
	b = appendUints(b, uint64(len(list)))
	for _, item := range list {
		b = appendUints(b, uint64(item))
	}
	return b
}

// A decoder reads an entry. After its first error it reads only zeros.
type decoder struct {
	rest  []byte
	stamp int64
	err   error
}

func newDecoder(entry []byte) decoder {
	d := decoder{rest: entry}
	if version := d.byte(); version > FormatVersion {
		d.fail(fmt.Errorf("%w: version %d", ErrNewerFormat, version))
	} else if version == 0 {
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
	switch e.kind {
	case defined:
		e.order, e.text = uint32(d.uint(MaxSaleNumber)), d.text()
	case paused, resumed:
	case blocked, unblocked:
		e.class, e.list = uint16(d.uint(MaxClasses)), d.list()
	case placed:
		d.placed(e)
	case served:
		e.order, e.term, e.list = d.order(), d.term(), d.list()
	case confirmed, cancelled, expired:
		e.order = d.order()
	case extended:
		e.order, e.term = d.order(), d.term()
	case refunded:
		e.order, e.list = d.order(), d.list()
	default:
		d.fail(fmt.Errorf("unknown event kind %d", e.kind))
	}
	return d.err == nil
}

func (d *decoder) placed(e *event) {
	e.order = d.order()
	flags := d.byte()
	if flags > flagKeyed|flagWaits|flagTogether {
		d.fail(fmt.Errorf("unknown flags %#x", flags))
	}
	e.keyed, e.waits, e.together = flags&flagKeyed != 0, flags&flagWaits != 0, flags&flagTogether != 0
	e.class, e.from, e.to = uint16(d.uint(MaxClasses)), uint8(d.uint(MaxStops)), uint8(d.uint(MaxStops))
	e.quantity, e.term, e.letters = uint16(d.uint(MaxQuantity)), d.term(), letterSet(d.uint(uint64(allLetters)))
	e.text = d.text()
	if e.keyed {
		var raw [24]byte
		copy(raw[:], d.bytes(len(raw)))
		e.key, e.fingerprint = keyDigest(raw[:16]), binary.BigEndian.Uint64(raw[16:])
	}
	e.list = d.list()
}

var errTruncated = errors.New("the entry ends inside an event")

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

func (d *decoder) order() uint32 { return uint32(d.uint(maxSequence)) }
func (d *decoder) term() int64   { return int64(d.uint(uint64(lastInstant - d.stamp))) }
func (d *decoder) text() string  { return string(d.bytes(int(d.uint(math.MaxInt32)))) }

func (d *decoder) list() []uint32 {
	count := int(d.uint(MaxSeats))
	if count > len(d.rest) {
		d.fail(errTruncated)
		return nil
	}
	list := make([]uint32, count)
	for i := range list {
		list[i] = uint32(d.uint(MaxSeats))
	}
	return list
}
