package httpapi

import (
	"context"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A SaleName is the sale that an order number leads to.
type SaleName struct {
	Sale string `json:"sale"`
}

type saleNameOutput struct {
	Sale string `header:"Ticketd-Sale" doc:"As in the body, for a proxy that routes by sale"`
	Body SaleName
}

func (a *API) routingRoute() {
	register(a, route{pattern: "GET /v1/orders/{number}/sale", id: "get-order-sale", summary: "Name the sale of an order number, without loading it", role: access.Shop}, a.saleOfOrder)
}

func (a *API) saleOfOrder(ctx context.Context, in *OrderPath) (*saleNameOutput, error) {
	_, name, err := a.locate(ctx, in)
	return &saleNameOutput{name, SaleName{name}}, err
}

// locate returns an order's number, and the name of its sale.
func (a *API) locate(ctx context.Context, in *OrderPath) (number sale.Number, name string, err error) {
	if number, err = sale.ParseNumber(in.Number); err == nil {
		name, err = a.office.SaleOf(ctx, number)
	}
	return number, name, err
}
