package sale

import (
	"strconv"
	"strings"
	"time"
)

// MaxSaleNumber is the highest number that a sale can have.
const MaxSaleNumber = 99_999_999

const (
	maxSequence  = 999_999_999
	lastPlaced   = 9999_12_31_23_59_59
	numberLength = 14 + 8 + 9
)

// A Number identifies an order. Sale and Sequence alone make it unique,
// whatever the clocks do.
type Number struct {
	Placed   int64 // yyyyMMddHHmmss in UTC, read as an integer
	Sale     int
	Sequence int
}

// ParseNumber reads an order number. It refuses anything but 31 digits with
// OrderNotFound.
func ParseNumber(text string) (Number, error) {
	if len(text) != numberLength || strings.Trim(text, "0123456789") != "" {
		return Number{}, refuse(OrderNotFound, "", "an order number has %d digits", numberLength)
	}
	// Runs of at most 14 digits always parse.
	placed, _ := strconv.ParseInt(text[:14], 10, 64)
	sale, _ := strconv.Atoi(text[14:22])
	sequence, _ := strconv.Atoi(text[22:])
	return Number{Placed: placed, Sale: sale, Sequence: sequence}, nil
}

// ParseTicket reads a ticket's id, and returns its order and its index there.
// It refuses anything else with UnknownTicket.
func ParseTicket(id string) (order Number, index int, err error) {
	number, suffix, _ := strings.Cut(id, "-")
	order, err = ParseNumber(number)
	n, _ := strconv.Atoi(suffix) // a failure gives a number that is refused below
	if err != nil || n < 1 || n > MaxQuantity || id != order.ticketID(n-1) {
		return Number{}, 0, refuse(UnknownTicket, "", "%.60q is not a ticket's id, which is an order number, a hyphen and a count from 1", id)
	}
	return order, n - 1, nil
}

func newNumber(stamp int64, sale int, seq uint32) Number {
	t := instant(stamp)
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	date := int64(year*1e4 + int(month)*100 + day)
	return Number{Placed: date*1e6 + int64(hour*1e4+minute*100+second), Sale: sale, Sequence: int(seq)}
}

func (n Number) String() string {
	digits := n.digits()
	return string(digits[:])
}

func (n Number) digits() (d [numberLength]byte) {
	putDigits(d[:14], n.Placed)
	putDigits(d[14:22], int64(n.Sale))
	putDigits(d[22:], int64(n.Sequence))
	return d
}

func (n Number) ticketID(index int) string {
	digits := n.digits()
	id := append(make([]byte, 0, numberLength+8), digits[:]...)
	return string(strconv.AppendInt(append(id, '-'), int64(index+1), 10))
}

func putDigits(field []byte, value int64) {
	for i := len(field) - 1; i >= 0; i-- {
		field[i] = byte('0' + value%10)
		value /= 10
	}
}

func instant(stamp int64) time.Time { return time.UnixMilli(stamp).UTC() }
