package httpapi

import (
	"context"
	"net/http"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A SalePath names a sale. It is exported because huma reads only such embedded fields.
type SalePath struct {
	Sale string `path:"sale" example:"g1304"`
}

// A SalePage is one page of the list of sales.
type SalePage struct {
	Sales []office.Listing `json:"sales" nullable:"false"`
	Next  string           `json:"next,omitempty" doc:"Pass this as after for the next page. Absent on the last"`
}

// Counts is the availability of each class.
type Counts struct {
	Classes []sale.Availability `json:"classes" nullable:"false"`
}

// A SeatMap shows every seat on every leg.
type SeatMap struct {
	Cars []sale.CarMap `json:"cars" nullable:"false"`
}

func (a *API) saleRoutes() {
	const largeBody = 2 << 20
	register(a, route{pattern: "PUT /v1/sales/{sale}", id: "define-sale", summary: "Create a sale, or change it to match", role: access.Admin, maxBody: largeBody}, a.define)
	register(a, route{pattern: "GET /v1/sales", id: "list-sales", summary: "List sales by name", role: access.Shop}, a.listSales)
	register(a, route{pattern: "GET /v1/sales/{sale}", id: "get-sale", summary: "Show a sale", role: access.Shop}, a.showSale)
	register(a, route{pattern: "GET /v1/sales/{sale}/availability", id: "get-availability", summary: "Count the tickets for a journey", role: access.Shop, shortcut: a.availabilityShortcut}, a.availability)
	register(a, route{pattern: "GET /v1/sales/{sale}/seats", id: "get-seat-map", summary: "Show every seat on every leg", role: access.Shop}, a.seatMap)
	register(a, route{pattern: "POST /v1/sales/{sale}/pause", id: "pause-sale", summary: "Stop taking orders", role: access.Admin}, a.pause)
	register(a, route{pattern: "POST /v1/sales/{sale}/resume", id: "resume-sale", summary: "Take orders again", role: access.Admin}, a.resume)
	register(a, route{pattern: "POST /v1/sales/{sale}/block", id: "block-seats", summary: "Take seats out of the sale", role: access.Admin, maxBody: largeBody}, a.block)
	register(a, route{pattern: "POST /v1/sales/{sale}/unblock", id: "unblock-seats", summary: "Put blocked seats back on sale", role: access.Admin, maxBody: largeBody}, a.unblock)

	responses := a.huma.OpenAPI().Paths["/v1/sales/{sale}"].Put.Responses
	created := *responses["200"]
	created.Description = "Created"
	responses["201"] = &created
}

type defineOutput struct {
	Status  int
	Changed bool `header:"Ticketd-Changed" doc:"false if the sale already had this definition"`
	Body    sale.Summary
}

func (a *API) define(ctx context.Context, in *struct {
	SalePath
	Body sale.Definition
}) (*defineOutput, error) {
	outcome, err := a.office.Define(ctx, in.Sale, in.Body)
	if err != nil {
		return nil, err
	}
	out := &defineOutput{Status: http.StatusOK, Changed: outcome.Changed}
	if outcome.Created {
		out.Status = http.StatusCreated
	}
	out.Body, err = a.office.Summary(ctx, in.Sale)
	return out, err
}

func (a *API) listSales(ctx context.Context, in *struct {
	After string `query:"after" doc:"List the sales whose names sort after this"`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}) (*body[SalePage], error) {
	sales, err := a.office.Sales(ctx, in.After, in.Limit+1)
	if len(sales) > in.Limit {
		return reply(SalePage{Sales: sales[:in.Limit], Next: sales[in.Limit-1].Name}, nil)
	}
	return reply(SalePage{Sales: sales}, err)
}

func (a *API) showSale(ctx context.Context, in *SalePath) (*body[sale.Summary], error) {
	return reply(a.office.Summary(ctx, in.Sale))
}

func (a *API) availability(ctx context.Context, in *struct {
	SalePath
	From string `query:"from" doc:"Default: the first stop"`
	To   string `query:"to" doc:"Default: the last stop"`
}) (*body[Counts], error) {
	classes, err := a.office.Availability(ctx, in.Sale, in.From, in.To)
	return reply(Counts{classes}, err)
}

func (a *API) seatMap(ctx context.Context, in *struct {
	SalePath
	Class string `query:"class" doc:"Only this class"`
	Car   string `query:"car" doc:"Only this car"`
}) (*body[SeatMap], error) {
	seats, err := a.office.SeatMap(ctx, in.Sale, in.Class)
	return reply(SeatMap{seats.Cars(in.Car)}, err)
}

func (a *API) pause(ctx context.Context, in *SalePath) (*body[sale.Summary], error) {
	return a.changeSale(ctx, in.Sale, sale.Pause{})
}

func (a *API) resume(ctx context.Context, in *SalePath) (*body[sale.Summary], error) {
	return a.changeSale(ctx, in.Sale, sale.Resume{})
}

type selectionInput struct {
	SalePath
	Body sale.Selection
}

func (a *API) block(ctx context.Context, in *selectionInput) (*body[sale.Summary], error) {
	return a.changeSale(ctx, in.Sale, sale.Block(in.Body))
}

func (a *API) unblock(ctx context.Context, in *selectionInput) (*body[sale.Summary], error) {
	return a.changeSale(ctx, in.Sale, sale.Unblock(in.Body))
}

func (a *API) changeSale(ctx context.Context, name string, c sale.Command) (*body[sale.Summary], error) {
	if _, err := a.office.Do(ctx, name, c); err != nil {
		return nil, err
	}
	return reply(a.office.Summary(ctx, name))
}
