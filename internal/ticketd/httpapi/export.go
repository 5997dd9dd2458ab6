package httpapi

import (
	"bytes"
	"encoding/csv"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// The byte order mark is what makes Excel read the file as UTF-8.
const exportHeader = "\uFEFForder,ticket,state,buyer,class,car,seat,from,to,order_quantity,created_at_utc," +
	"passenger,reference,replaces,exchanged_for,used_at_utc,seat_withdrawn,reason\r\n"

func (a *API) exportRoute() {
	register(a, route{pattern: "GET /v1/sales/{sale}/export.csv", id: "export-sale", summary: "Download every ticket as CSV", role: access.Admin, media: "text/csv"}, a.export)
}

func (a *API) export(c *call, in *salePath) (nothing, error) {
	for page := (sale.Filter{Limit: 2000}); ; {
		orders, next, err := a.office.Orders(c.ctx, in.Sale, page)
		if err != nil {
			return nothing{}, err
		}
		var b bytes.Buffer
		if page.After == 0 {
			c.setHeader("Content-Type", "text/csv; charset=utf-8")
			c.setHeader("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": in.Sale + ".csv"}))
			b.WriteString(exportHeader)
		}
		writeRows(&b, orders)
		if err := c.write(b.Bytes()); err != nil || next == 0 {
			return nothing{}, err
		}
		page.After = next
	}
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
			var usedAt, withdrawn, reason string
			if t.ExchangedFor == "" { // an exchanged ticket did not end with the sale
				reason = o.Reason
			}
			if t.UsedAt != nil {
				usedAt = t.UsedAt.Format(time.DateTime)
			}
			if t.Withdrawn {
				withdrawn = "true"
			}
			_ = rows.Write([]string{ // a buffer takes every write
				"'" + o.Number, t.ID, string(o.StateOf(t)), asText(o.Buyer), asText(o.Class), asText(t.Car), t.Seat,
				asText(o.From), asText(o.To), strconv.Itoa(o.Quantity), o.CreatedAt.Format(time.DateTime),
				asText(t.Passenger), asText(o.Reference), asText(o.Replaces), asText(t.ExchangedFor), usedAt, withdrawn, asText(reason),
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
