package audit

import (
	"context"
	"fmt"

	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
)

// A Listing is a sale as the catalogue knows it.
type Listing struct {
	Name      string `json:"name"`
	Number    int64  `json:"number"`
	Archived  bool   `json:"archived"`
	Restoring bool   `json:"restoring"` // its ledger may be incomplete
	Deleted   bool   `json:"deleted"`   // a later sale may have its name

	archiving bool // it is Archived, but may yet return
}

// Ledger returns the name of the sale's ledger.
func (l Listing) Ledger() string { return fmt.Sprintf("sale/%08d/%s", l.Number, l.Name) }

// Served reports whether the sale's ledger is whole, and in the store.
func (l Listing) Served() bool { return !l.Archived && !l.Restoring && !l.Deleted }

// A CatalogueReport is the result of auditing the catalogue.
type CatalogueReport struct {
	Verdict
	Sales []Listing `json:"sales"` // in order of creation

	byName  map[string]int
	numbers map[int64]int
}

// Catalogue checks that no two sales share a name or a number, without which
// order numbers could repeat between sales. Its errors are those of Sale.
func Catalogue(ctx context.Context, store ledger.Store) (*CatalogueReport, error) {
	c := &CatalogueReport{byName: map[string]int{}, numbers: map[int64]int{}}
	if err := c.replay(ctx, store, "catalogue", nil, c.entry); err != nil {
		return nil, err
	}
	return c, nil
}

// Lookup returns the sale of that name.
func (c *CatalogueReport) Lookup(name string) (Listing, bool) {
	if i, ok := c.byName[name]; ok {
		return c.Sales[i], true
	}
	return Listing{}, false
}

func (c *CatalogueReport) byNumber(number int64) (Listing, bool) {
	if i, ok := c.numbers[number]; ok {
		return c.Sales[i], true
	}
	return Listing{}, false
}

func (c *CatalogueReport) entry(p *payload) {
	for c.listing(p); len(p.rest) > 0 && p.err == nil; {
		c.listing(p)
	}
}

func (c *CatalogueReport) listing(p *payload) {
	const named, archived, reserved, deleted, archiving, sealed = 1, 2, 3, 4, 5, 6
	kind := p.byte()
	sale := Listing{
		Number: p.uint(), Name: string(p.string()), Restoring: kind == reserved, Deleted: kind == deleted || kind == sealed,
		Archived: kind == archived || kind == archiving, archiving: kind == archiving,
	}
	if kind == sealed {
		p.uint()
	}
	was, known := c.Lookup(sale.Name)
	switch {
	case kind < named || kind > sealed:
		p.fail("it is of an unknown kind")
	case sale.Number < 1 || sale.Number > 99_999_999:
		c.find(BrokenLimit, "sale %q has the number %d", sale.Name, sale.Number)
	case was.Number == sale.Number && (kind == archived || kind == named && (was.Restoring || was.archiving) || (kind == reserved || kind == archiving) && was.Served()):
		c.Sales[c.byName[sale.Name]] = sale
	case was.Number == sale.Number && sale.Deleted && !was.Archived:
		c.Sales[c.byName[sale.Name]] = sale
		delete(c.byName, sale.Name)
	case sale.Archived:
		c.find(NoSuchThing, "sale %q with number %d is archived, and was never listed", sale.Name, sale.Number)
	default:
		if _, numbered := c.byNumber(sale.Number); known && !sale.Deleted || numbered {
			c.find(RepeatedNumber, "sale %q with number %d shares its name or number with an earlier one", sale.Name, sale.Number)
		}
		if c.numbers[sale.Number] = len(c.Sales); !sale.Deleted {
			c.byName[sale.Name] = len(c.Sales)
		}
		c.Sales = append(c.Sales, sale)
	}
}
