package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// ChangedHeader says whether the definition that was sent differed from the sale's.
const ChangedHeader = "Ticketd-Changed"

type salePath struct {
	Sale string `path:"sale" example:"g1304"`
}

type pageSize struct {
	Limit int `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

// Counts is what a sale has for one journey.
type Counts struct {
	Status    sale.Status         `json:"status" enum:"scheduled,open,paused,closed,cancelled" doc:"Whether this journey is on sale"`
	DepartsAt *time.Time          `json:"departs_at,omitempty" doc:"In a dated sale"`
	ArrivesAt *time.Time          `json:"arrives_at,omitempty"`
	Classes   []sale.Availability `json:"classes" nullable:"false"`
}

func (a *API) saleRoutes() {
	register(a, route{
		pattern: "PUT /v1/sales/{sale}", id: "define-sale", summary: "Create a sale, or change it to match", role: access.Admin,
		maxBody: largeBody, creates: true, headers: map[string]string{ChangedHeader: "false if the sale already had this definition"},
	}, a.define)
	register(a, route{pattern: "GET /v1/sales/{sale}", id: "get-sale", summary: "Show a sale", role: access.Reader}, a.showSale)
	register(a, route{pattern: "GET /v1/sales/{sale}/availability", id: "get-availability", summary: "Count the tickets for a journey", role: access.Reader}, a.availability)
	register(a, route{pattern: "POST /v1/sales/{sale}/pause", id: "pause-sale", summary: "Stop taking orders", role: access.Admin}, a.pause)
	register(a, route{pattern: "POST /v1/sales/{sale}/resume", id: "resume-sale", summary: "Take orders again", role: access.Admin}, a.resume)
	register(a, route{pattern: "POST /v1/sales/{sale}/reset-clock", id: "reset-clock", summary: "Bring a sale that is ahead back to the present", role: access.Admin}, a.resetClock)
}

func (a *API) define(c *call, in *struct {
	salePath
	Body sale.Definition
}) (sale.Summary, error) {
	outcome, err := a.office.Define(c.ctx, in.Sale, in.Body)
	if err != nil {
		return sale.Summary{}, err
	}
	if c.setHeader(ChangedHeader, strconv.FormatBool(outcome.Changed)); outcome.Created {
		c.status = http.StatusCreated
	}
	return a.office.Summary(a.reads.context(), in.Sale)
}

func (a *API) showSale(c *call, in *salePath) (sale.Summary, error) {
	return a.office.Summary(c.ctx, in.Sale)
}

func (a *API) availability(c *call, in *struct {
	salePath
	From string `query:"from" doc:"Default: the first stop"`
	To   string `query:"to" doc:"Default: the last stop"`
}) (Counts, error) {
	offer, err := a.office.Offer(c.ctx, in.Sale, in.From, in.To)
	counts := Counts{Status: offer.Status, Classes: offer.Classes}
	if !offer.DepartsAt.IsZero() {
		counts.DepartsAt, counts.ArrivesAt = new(offer.DepartsAt), new(offer.ArrivesAt)
	}
	return counts, err
}

func (a *API) pause(c *call, in *salePath) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, sale.Pause{})
}

func (a *API) resume(c *call, in *salePath) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, sale.Resume{})
}

func (a *API) resetClock(c *call, in *salePath) (sale.Summary, error) {
	return a.changeSale(c, in.Sale, sale.ResetClock{})
}

// changeSale carries out a command, and returns the sale as it then stands.
func (a *API) changeSale(c *call, name string, command sale.Command) (sale.Summary, error) {
	if _, err := a.office.Do(c.ctx, name, command); err != nil {
		return sale.Summary{}, err
	}
	return a.office.Summary(a.reads.context(), name)
}
