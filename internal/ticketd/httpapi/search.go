package httpapi

import (
	"slices"
	"strconv"
	"sync"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/index"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// Journeys is the answer to a search.
type Journeys struct {
	Date     string           `json:"date,omitempty" doc:"The day that was searched, if the request gave none"`
	Journeys []office.Journey `json:"journeys" nullable:"false" doc:"By departure"`
}

// A StationPage is one page of the list of stations.
type StationPage struct {
	Stations []string `json:"stations" nullable:"false"`
	Next     string   `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
}

func (a *API) searchRoutes() {
	register(a, route{pattern: "GET /v1/journeys", id: "search-journeys", summary: "Find the trains between stations on a date", role: access.Reader}, a.search)
	register(a, route{pattern: "GET /v1/stations", id: "list-stations", summary: "List stations by name", role: access.Reader}, a.listStations)
	register(a, route{pattern: "GET /v1/sales", id: "list-sales", summary: "List sales by name", role: access.Reader}, a.listSales)
}

// searchBuffers hold answers of up to a few hundred trains.
var searchBuffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// search joins the journeys' own encodings, which searches share.
func (a *API) search(c *call, in *struct {
	From []string `query:"from" required:"true" doc:"Repeat it for several stations"`
	To   []string `query:"to" required:"true" doc:"Likewise"`
	Date string   `query:"date" example:"2027-01-15" doc:"The local day of leaving from. Default: today there"`
}) (_ Journeys, err error) {
	opening := `{"journeys":[`
	if in.Date == "" {
		if in.Date, err = a.office.Today(c.ctx, "from", in.From[0]); err != nil {
			return Journeys{}, err
		}
		opening = `{"date":"` + in.Date + `","journeys":[`
	}
	journeys, err := a.office.Search(c.ctx, office.Query{From: in.From, To: in.To, Date: in.Date})
	if err != nil {
		return Journeys{}, err
	}
	buffer, _ := searchBuffers.Get().(*[64 << 10]byte)
	defer searchBuffers.Put(buffer)
	text := buffer[:copy(buffer[:], opening)]
	for i, j := range journeys {
		text = append(appendComma(text, i), j.JSON()...)
	}
	text = append(text, "]}\n"...)
	c.w.Header()["Content-Length"] = []string{strconv.Itoa(len(text))}
	c.begun = true
	c.send(a.jsonType, text)
	return Journeys{}, nil
}

func (a *API) listStations(c *call, in *struct {
	Prefix string `query:"prefix" empty:"ok" doc:"Only names that begin with this, in any letter case"`
	After  string `query:"after" empty:"ok" doc:"List the names that sort after this"`
	pageSize
}) (StationPage, error) {
	names, err := a.office.Stations(c.ctx, in.Prefix)
	if names = slices.DeleteFunc(names, func(name string) bool { return name <= in.After }); len(names) > in.Limit {
		return StationPage{Stations: names[:in.Limit], Next: names[in.Limit-1]}, nil
	}
	return StationPage{Stations: names}, err
}

// A SalePage is one page of the list of sales.
type SalePage index.Page

func (a *API) listSales(c *call, in *struct {
	Date     string      `query:"date" doc:"Only sales of this service date"`
	Train    string      `query:"train" doc:"Only sales of this train, in any letter case"`
	Status   sale.Status `query:"status" enum:"scheduled,open,paused,closed,cancelled,archived,unavailable"`
	Text     string      `query:"text" doc:"Words that are each part of the name, title or train, in any letter case"`
	Archived bool        `query:"archived" doc:"List archived sales too"`
	Counts   bool        `query:"counts" default:"true" doc:"false leaves out availability, and so loads no sale"`
	After    string      `query:"after" empty:"ok" doc:"List the sales whose names sort after this"`
	Before   string      `query:"before" doc:"List the sales whose names sort just before this"`
	pageSize
}) (SalePage, error) {
	page, err := a.office.List(c.ctx, index.Filter{
		Date: in.Date, Train: in.Train, Status: in.Status, Text: in.Text, Archived: in.Archived, After: in.After, Before: in.Before, Limit: in.Limit,
	}, in.Counts)
	return SalePage(page), err
}
