package catalogue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

const (
	catalogueVersion = 1

	kindListed    = 1
	kindArchived  = 2
	kindRestoring = 3
	kindDeleted   = 4
	kindArchiving = 5
	kindSealed    = 6 // deleted, and Listing.Seal follows
)

// Codes that the catalogue adds to those of a sale.Refusal.
const (
	SaleArchived  sale.Code = "sale_archived"
	SaleRestoring sale.Code = "sale_restoring"
	SaleExists    sale.Code = "sale_exists"
)

// A Listing is a sale's record in the catalogue.
type Listing struct {
	Name      string `json:"name"`
	Number    int    `json:"number"`
	Archived  bool   `json:"archived,omitempty"`
	Restoring bool   `json:"restoring,omitempty" doc:"A restore has reserved the name and number, and has not finished"`
	Deleted   bool   `json:"-"` // the name is free again, and only the number stays taken
	// Archiving goes with Archived while the ledger may still be in the store, and the sale may yet return.
	Archiving bool `json:"-"`
	// Seal is the position of a deleted sale's entry that did nothing but prepare the deletion, or 0.
	Seal int64 `json:"-"`
}

// Refusal says why the sale cannot be served, or returns nil.
func (l Listing) Refusal() error {
	switch {
	case l.Deleted:
		return sale.NotFound(l.Name)
	case l.Archived:
		return sale.Refusal{Code: SaleArchived, Detail: fmt.Sprintf("sale %q is archived", l.Name)}
	case l.Restoring:
		return sale.Refusal{Code: SaleRestoring, Detail: fmt.Sprintf("the restore of sale %q has not finished", l.Name)}
	}
	return nil
}

// Ledger returns the name of the sale's ledger.
func (l Listing) Ledger() string { return fmt.Sprintf("sale/%08d/%s", l.Number, l.Name) }

// SaleOfLedger is the inverse of Ledger. It returns false for a ledger that is not a sale's.
func SaleOfLedger(ledger string) (name string, ok bool) {
	return ledger[strings.LastIndexByte(ledger, '/')+1:], strings.HasPrefix(ledger, "sale/")
}

var saleName = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN._-]*$`)

const maxSaleName = 128

// CheckName refuses a name that no sale can have.
func CheckName(name string) error {
	if len(name) > maxSaleName || !saleName.MatchString(name) {
		return sale.Refusal{Code: sale.Invalid, Field: "sale", Detail: fmt.Sprintf(
			`a sale's name is up to %d bytes of letters, digits, ".", "_" and "-", and begins with a letter or digit`, maxSaleName)}
	}
	return nil
}

// encodeListings returns an entry. It has many listings, so that a catalogue of millions is quick to read.
func encodeListings(listings []Listing) []byte {
	b := []byte{catalogueVersion}
	for _, l := range listings {
		b = binary.AppendUvarint(binary.AppendUvarint(append(b, l.kind()), uint64(l.Number)), uint64(len(l.Name)))
		if b = append(b, l.Name...); l.kind() == kindSealed {
			b = binary.AppendUvarint(b, uint64(l.Seal))
		}
	}
	return b
}

func (l Listing) kind() byte {
	switch {
	case l.Deleted && l.Seal > 0:
		return kindSealed
	case l.Deleted:
		return kindDeleted
	case l.Archiving:
		return kindArchiving
	case l.Archived:
		return kindArchived
	case l.Restoring:
		return kindRestoring
	}
	return kindListed
}

var errMalformed = errors.New("the entry is malformed")

func decodeListings(b []byte) (listings []Listing, err error) {
	if len(b) > 0 && b[0] > catalogueVersion {
		return nil, fmt.Errorf("%w: version %d", sale.ErrNewerFormat, b[0])
	}
	if len(b) < 2 || b[0] != catalogueVersion {
		return nil, errMalformed
	}
	// upTo reads a number from 1 to a limit, or else returns 0.
	upTo := func(limit int64) int64 {
		v, n := binary.Uvarint(b)
		if v < 1 || v > uint64(limit) {
			err = errMalformed
			return 0
		}
		b = b[n:]
		return int64(v)
	}
	for b = b[1:]; len(b) > 0 && err == nil; {
		kind, number, size := upTo(kindSealed), upTo(sale.MaxSaleNumber), upTo(maxSaleName)
		if size > int64(len(b)) {
			return nil, errMalformed
		}
		l := Listing{
			Name: string(b[:size]), Number: int(number), Restoring: kind == kindRestoring, Deleted: kind == kindDeleted || kind == kindSealed,
			Archived: kind == kindArchived || kind == kindArchiving, Archiving: kind == kindArchiving,
		}
		if b = b[size:]; kind == kindSealed {
			l.Seal = upTo(math.MaxInt64)
		}
		listings = append(listings, l)
	}
	return listings, err
}
