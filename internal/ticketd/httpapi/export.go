package httpapi

import (
	"bytes"
	"context"
	"encoding/csv"
	"mime"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The byte order mark is what makes Excel read the file as UTF-8.
const exportHeader = "\uFEFForder,ticket,state,buyer,class,car,seat,from,to,order_quantity,created_at_utc\r\n"

func (a *API) exportRoute() {
	register(a, route{pattern: "GET /v1/sales/{sale}/export.csv", id: "export-sale", summary: "Download every ticket as CSV", role: access.Admin, streams: "text/csv"}, a.export)
}

func (a *API) export(ctx context.Context, in *SalePath) (*huma.StreamResponse, error) {
	page := sale.Filter{Limit: 2000}
	orders, next, err := a.office.Orders(ctx, in.Sale, page)
	return &huma.StreamResponse{Body: func(c huma.Context) {
		_, w := humago.Unwrap(c)
		w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.Sale + ".csv"}))
		for b := bytes.NewBufferString(exportHeader); err == nil; b.Reset() {
			writeRows(b, orders)
			if page.After = next; writePiece(w, b.Bytes()) != nil || next == 0 {
				return
			}
			orders, next, err = a.office.Orders(ctx, in.Sale, page)
		}
		panic(http.ErrAbortHandler) // breaks the connection, so that part of a file cannot pass for all of it
	}}, err
}

// writeRows writes a row for each ticket, and one for an order that has none.
func writeRows(b *bytes.Buffer, orders []sale.Order) {
	rows := csv.NewWriter(b)
	rows.UseCRLF = true
	for _, o := range orders {
		tickets := o.Tickets
		if len(tickets) == 0 {
			tickets = []sale.Ticket{{}}
		}
		for _, t := range tickets {
			state := o.State
			if t.Refunded {
				state = sale.Refunded
			}
			_ = rows.Write([]string{ // a buffer takes every write
				"'" + o.Number, t.ID, string(state), asText(o.Buyer), asText(o.Class), asText(t.Car), t.Seat,
				asText(o.From), asText(o.To), strconv.Itoa(o.Quantity), o.CreatedAt.Format(time.DateTime),
			})
		}
	}
	rows.Flush()
}

var (
	// Spreadsheets that split at semicolons begin a cell after each one.
	formulaStart = regexp.MustCompile(`(^|;)([\s\pZ"]*[-=+@'＝＋－＠])`)
	numberLike   = regexp.MustCompile(`^[\d\s.,:/%()$eE+-]*\d[\d\s.,:/%()eE+-]*$`)
	safeInteger  = regexp.MustCompile(`^[1-9]\d{0,10}$`)
)

// asText puts an apostrophe where a spreadsheet would run a formula, or would
// alter the text by reading it as a number or a date.
func asText(text string) string {
	if strings.ContainsAny(text, "-=+@'＝＋－＠") {
		text = formulaStart.ReplaceAllString(text, "$1'$2")
	}
	if numberLike.MatchString(text) && !safeInteger.MatchString(text) {
		return "'" + text
	}
	return text
}
