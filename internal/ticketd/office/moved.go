package office

import (
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// Listing has moved to package catalogue.
type Listing = catalogue.Listing

// These have moved to package catalogue.
const (
	SaleArchived  = catalogue.SaleArchived
	SaleRestoring = catalogue.SaleRestoring
	SaleExists    = catalogue.SaleExists
)

// CheckSaleName has moved to package catalogue.
var CheckSaleName = catalogue.CheckName

// Catalogue has moved to package catalogue.
type Catalogue struct{ *catalogue.Catalogue }

// OpenCatalogue has moved to package catalogue.
func OpenCatalogue(store ledger.Store) *Catalogue { return &Catalogue{catalogue.Open(store)} }

// Close does nothing.
func (*Catalogue) Close() {}
