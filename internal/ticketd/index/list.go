package index

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The statuses of a sale that cannot be read, beside those of package sale.
const (
	StatusArchived    sale.Status = "archived"
	StatusUnavailable sale.Status = "unavailable" // it is damaged, being restored, or not yet defined
)

// A Filter chooses a page of sales. Only Limit is required.
type Filter struct {
	Date     string // the service date
	Train    string // its whole name, in any letter case
	Status   sale.Status
	Text     string // words that are each part of the name, the title or the train
	Archived bool   // list those too
	// The page follows the name After, or else ends just before the name Before.
	After, Before string
	Limit         int
}

// A Page is part of a list of sales, by name.
type Page struct {
	Sales    []Item `json:"sales" nullable:"false"`
	Totals   Totals `json:"totals" doc:"Of all the pages"`
	Next     string `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
	Previous string `json:"previous,omitempty" doc:"Pass this as before for the previous page. Absent on the first"`
}

// Totals count the sales that pass a filter.
type Totals struct {
	Sales    int                 `json:"sales"`
	Orders   int                 `json:"orders"`
	ByStatus map[sale.Status]int `json:"by_status"`
}

// An Item is one sale in a list.
type Item struct {
	catalogue.Listing
	Status sale.Status `json:"status" enum:"scheduled,open,paused,closed,cancelled,archived,unavailable"`
	Title  string      `json:"title,omitempty"`
	Train  string      `json:"train,omitempty"`
	Date   string      `json:"date,omitempty"`
	Orders int         `json:"orders" doc:"Orders ever placed"`
	// Availability is for the caller to fill in, since an index has no stock.
	Availability []sale.Availability `json:"availability,omitempty" doc:"For the whole line"`
}

// Readable reports whether the sale has stock to count.
func (i *Item) Readable() bool { return i.Status != StatusArchived && i.Status != StatusUnavailable }

// listed is every sale by name, as of one version.
type listed struct {
	version Version
	rows    []row
}

type row struct {
	catalogue.Listing
	card *Card // nil if the ledger is empty
}

// rows leaves out, unless they are wanted, the archived sales, which may be millions.
func (x *Index) rows(archived bool) []row {
	version, kept, list := x.Version(), &x.listed, x.catalogue.InStore
	if archived {
		kept, list = &x.listedWithArchived, func() []catalogue.Listing { return x.catalogue.Page("", math.MaxInt) }
	}
	if known := kept.Load(); known != nil && known.version == version {
		return known.rows
	}
	x.listedWithArchived.Store(nil) // it is outdated too, and large
	listings := list()
	rows := make([]row, len(listings))
	for i, listing := range listings {
		if rows[i].Listing = listing; listing.Archived && !listing.Archiving {
			continue
		}
		name := listing.Ledger()
		x.mu.RLock() // for each row, so that the log never waits for them all
		rows[i].card = x.cards[name]
		x.mu.RUnlock()
	}
	kept.Store(&listed{version, rows})
	return rows
}

func (r *row) item(now time.Time) Item {
	item := Item{Listing: r.Listing, Status: StatusUnavailable}
	if r.Archived {
		item.Status = StatusArchived
	} else if r.card != nil {
		if s := r.card.State(); s.Line != nil {
			item.Title, item.Train, item.Date, item.Orders = s.Line.Title, s.Line.Train, s.Date, s.Orders
			if !s.Unreadable && !r.Restoring {
				item.Status = s.Status(now)
			}
		}
	}
	return item
}

// List returns a page of the sales that pass a filter, or a sale.Refusal.
func (x *Index) List(f Filter, now time.Time) (Page, error) {
	passes, err := f.compile()
	if err != nil {
		return Page{}, err
	}
	page := Page{Sales: []Item{}, Totals: Totals{ByStatus: map[sale.Status]int{}}}
	var earlier, later bool
	rows := x.rows(f.Archived || f.Status == StatusArchived)
	walk := slices.All(rows)
	if f.Before != "" {
		walk = slices.Backward(rows)
	}
	for i := range walk {
		item := rows[i].item(now)
		if !passes(&item) {
			continue
		}
		page.Totals.Sales++
		page.Totals.Orders += item.Orders
		page.Totals.ByStatus[item.Status]++
		switch full := len(page.Sales) == f.Limit; {
		case f.Before != "" && item.Name >= f.Before, f.Before == "" && full:
			later = true
		case item.Name <= f.After, full:
			earlier = true
		default:
			page.Sales = append(page.Sales, item)
		}
	}
	slices.SortFunc(page.Sales, func(a, b Item) int { return cmp.Compare(a.Name, b.Name) })
	if n := len(page.Sales); n > 0 && later {
		page.Next = page.Sales[n-1].Name
	}
	if len(page.Sales) > 0 && earlier {
		page.Previous = page.Sales[0].Name
	}
	return page, nil
}

func (f Filter) compile() (passes func(*Item) bool, err error) {
	if f.After != "" && f.Before != "" {
		return nil, sale.Refusal{Code: sale.Invalid, Field: "before", Detail: "cannot be combined with after"}
	}
	if f.Date != "" {
		date, err := sale.ParseDate("date", fold(f.Date))
		if err != nil {
			return nil, err
		}
		f.Date = date.Format(time.DateOnly)
	}
	train, words := fold(f.Train), strings.Fields(fold(f.Text))
	if len(f.Text) > sale.MaxText || f.Text != "" && len(words) == 0 {
		return nil, sale.Refusal{Code: sale.Invalid, Field: "text", Detail: "must be a few words, of at most 255 bytes"}
	}
	folded := map[string]string{} // titles and trains repeat
	foldOnce := func(text string) string {
		if _, known := folded[text]; !known {
			folded[text] = fold(text)
		}
		return folded[text]
	}
	return func(item *Item) bool {
		switch {
		case item.Archived && !f.Archived && f.Status != StatusArchived,
			f.Status != "" && item.Status != f.Status,
			f.Date != "" && item.Date != f.Date,
			f.Train != "" && (item.Train == "" || foldOnce(item.Train) != train):
			return false
		case len(words) == 0:
			return true
		}
		text := fold(item.Name) + " " + foldOnce(item.Title) + " " + foldOnce(item.Train)
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	}, nil
}
