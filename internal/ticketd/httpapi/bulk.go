package httpapi

import (
	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/catalogue"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// MaxDefineBody is the most bytes in a DefineRequest.
const MaxDefineBody = 8 << 20

// A DefineRequest creates up to 1,000 sales, or changes them to match.
type DefineRequest struct {
	Sales []office.Series `json:"sales"`
}

// DefineResults has a result for each sale, in the order of the request.
type DefineResults struct {
	Sales []office.Defined `json:"sales" nullable:"false"`
}

func (a *API) bulkRoutes() {
	register(a, route{
		pattern: "POST /v1/sales", id: "define-sales", summary: "Create many sales, or change them to match", role: access.Admin, maxBody: MaxDefineBody,
	}, a.defineAll)
	register(a, route{pattern: "DELETE /v1/sales/{sale}", id: "delete-sale", summary: "Delete a sale that has no live order, and free its name", role: access.Admin}, a.deleteSale)
}

func (a *API) defineAll(c *call, in *struct{ Body DefineRequest }) (DefineResults, error) {
	results, err := a.office.DefineAll(c.ctx, in.Body.Sales)
	return DefineResults{results}, err
}

func (a *API) deleteSale(c *call, in *salePath) (catalogue.Listing, error) {
	return a.office.Delete(c.ctx, in.Sale)
}
