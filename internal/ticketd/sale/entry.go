package sale

import "encoding/binary"

// FormatVersion is the version of the ledger entries that this package writes.
// It reads every earlier one too.
const FormatVersion = 2

// The flags of a placed event. Format 1 has the first three.
const (
	flagKeyed = 1 << iota
	flagWaits
	flagTogether
	flagPatience
	flagReference
	flagPassengers

	flagsOfFormat1 = flagPatience - 1
	allFlags       = flagPassengers<<1 - 1
)

func appendHeader(b []byte, stamp int64) []byte {
	return appendUints(append(b, FormatVersion), uint64(stamp))
}

func (e *event) appendTo(b []byte) []byte {
	b = append(b, byte(e.kind))
	fields := kinds[e.kind].fields
	if fields&hasOrder != 0 {
		b = appendUints(b, uint64(e.order))
	}
	if e.kind == placed {
		return e.appendPlaced(b)
	}
	if fields&hasClass != 0 {
		b = appendUints(b, uint64(e.class))
	}
	if fields&hasTerm != 0 {
		b = appendUints(b, uint64(e.term))
	}
	if fields&hasText != 0 {
		b = appendText(b, e.text)
	}
	if fields&hasList != 0 {
		b = appendList(b, e.list)
	}
	if fields&hasOther != 0 {
		b = appendUints(b, uint64(e.other.Placed), uint64(e.other.Sale), uint64(e.other.Sequence))
	}
	if fields&hasDigest != 0 {
		b = binary.BigEndian.AppendUint64(b, e.digest)
	}
	if fields&hasPassengers != 0 {
		b = appendTexts(b, e.passengers)
	}
	return b
}

func (e *event) appendPlaced(b []byte) []byte {
	flags := flagIf(e.keyed, flagKeyed) | flagIf(e.waits, flagWaits) | flagIf(e.together, flagTogether) |
		flagIf(e.patience > 0, flagPatience) | flagIf(e.reference != "", flagReference) | flagIf(len(e.passengers) > 0, flagPassengers)
	b = append(b, flags)
	b = appendUints(b, uint64(e.class), uint64(e.from), uint64(e.to), uint64(e.quantity), uint64(e.term), uint64(e.letters))
	b = appendText(b, e.text)
	if e.keyed {
		b = binary.BigEndian.AppendUint64(append(b, e.key[:]...), e.digest)
	}
	b = appendList(b, e.list)
	if flags&flagPatience != 0 {
		b = appendUints(b, uint64(e.patience))
	}
	if flags&flagReference != 0 {
		b = appendText(b, e.reference)
	}
	if flags&flagPassengers != 0 {
		b = appendTexts(b, e.passengers)
	}
	return b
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

func appendTexts(b []byte, texts []string) []byte {
	b = appendUints(b, uint64(len(texts)))
	for _, text := range texts {
		b = appendText(b, text)
	}
	return b
}

func appendList(b []byte, list []uint32) []byte {
	b = appendUints(b, uint64(len(list)))
	for _, item := range list {
		b = appendUints(b, uint64(item))
	}
	return b
}
