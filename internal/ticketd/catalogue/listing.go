package catalogue

import (
	"encoding/binary"
	"errors"
	"fmt"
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

func encodeListing(l Listing) []byte {
	b := []byte{catalogueVersion, kindListed}
	switch {
	case l.Deleted:
		b[1] = kindDeleted
	case l.Archived:
		b[1] = kindArchived
	case l.Restoring:
		b[1] = kindRestoring
	}
	b = binary.AppendUvarint(binary.AppendUvarint(b, uint64(l.Number)), uint64(len(l.Name)))
	return append(b, l.Name...)
}

func decodeListing(b []byte) (Listing, error) {
	if len(b) > 0 && b[0] > catalogueVersion {
		return Listing{}, fmt.Errorf("%w: version %d", sale.ErrNewerFormat, b[0])
	}
	malformed := errors.New("the entry is malformed")
	if len(b) < 2 || b[0] != catalogueVersion || b[1] < kindListed || b[1] > kindDeleted {
		return Listing{}, malformed
	}
	number, n := binary.Uvarint(b[2:])
	if number < 1 || number > sale.MaxSaleNumber {
		return Listing{}, malformed
	}
	size, m := binary.Uvarint(b[2+n:])
	if size == 0 || size != uint64(len(b[2+n+m:])) {
		return Listing{}, malformed
	}
	return Listing{
		Name: string(b[2+n+m:]), Number: int(number),
		Archived: b[1] == kindArchived, Restoring: b[1] == kindRestoring, Deleted: b[1] == kindDeleted,
	}, nil
}
