// Package console serves the web pages of a ticket counter and its operator, as
// docs/console.md describes. It has no rule of selling: it asks the office.
//
// A page is a GET, which the server renders whole. An action is a POST that names
// the outcome it wants, and so may be sent any number of times (handle.go). Two
// scripts build on that: live.js fetches the page again and patches the parts that
// are marked as live, and forms.js sends a form until its outcome is known.
package console

import (
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
	"github.com/ticketlock/ticketlock/internal/ticketd/demo"
	"github.com/ticketlock/ticketlock/internal/ticketd/ledger"
	"github.com/ticketlock/ticketlock/internal/ticketd/office"
)

// Root is the path under which a console must be mounted.
const Root = "/console/"

const (
	maxForm = 128 << 10 // well above a refund that names a thousand tickets
	// briefWait bounds a part of a page that the rest can do without.
	briefWait = time.Second
)

//go:embed static templates
var files embed.FS

// Options configure a Console.
type Options struct {
	Office *office.Office
	Store  ledger.Store // the office's, for audits
	Keys   *access.Ring
	// Log hears of each sign-in and each change. Default: nobody does.
	Log *slog.Logger
	// Demo, if set, makes [Console.Link] work, and offers to send crowds to its samples.
	Demo *demo.Demo
}

// A Console is the http.Handler of all that is under Root.
type Console struct {
	Options
	handler   http.Handler
	pages     *template.Template
	auditing  chan struct{} // has one slot, since an audit holds a second copy of a sale
	demoPass  string        // good for as long as the process runs
	histories histories
}

// New returns a console.
func New(options Options) *Console {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	c := &Console{Options: options, pages: parsePages(), auditing: make(chan struct{}, 1), demoPass: rand.Text()}
	// SameSite cookies alone would trust other ports and sibling hosts.
	c.handler = http.NewCrossOriginProtection().Handler(c.routes())
	return c
}

func (c *Console) routes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /console/static/{file}", http.StripPrefix("/console", http.FileServerFS(files)))
	mux.Handle("GET /console/sign-in", takes(c, access.Nobody, c.showSignIn))
	mux.Handle("POST /console/sign-in", takes(c, access.Nobody, c.signIn))
	mux.Handle("POST /console/sign-out", takes(c, access.Nobody, c.signOut))
	if c.Demo != nil {
		mux.Handle("GET /console/demo/{pass}/{sale}", takes(c, access.Nobody, c.enterDemo))
	}

	mux.Handle("GET /console/{$}", shows(c, "counter", c.counter))
	mux.Handle("GET /console/status", shows(c, "status", c.status))
	mux.Handle("POST /console/reset-clocks", acts(c, c.resetClocks))
	mux.Handle("GET /console/sales", shows(c, "sales", c.sales))

	mux.Handle("GET /console/sales/{sale}", shows(c, "sale", c.sale))
	mux.Handle("POST /console/sales/{sale}", acts(c, c.steerSale))
	mux.Handle("GET /console/sales/{sale}/audit", takes(c, access.Admin, c.showAudit))
	mux.Handle("GET /console/sales/{sale}/sell", shows(c, "sell", c.sell))
	mux.Handle("POST /console/sales/{sale}/sell", acts(c, c.hold))
	mux.Handle("POST /console/sales/{sale}/exchange", acts(c, c.exchange))
	mux.Handle("POST /console/sales/{sale}/seats", acts(c, c.changeSeats))
	mux.Handle("GET /console/sales/{sale}/withdraw", shows(c, "question", c.askToWithdraw))
	mux.Handle("POST /console/sales/{sale}/quota", acts(c, c.setQuota))
	mux.Handle("POST /console/sales/{sale}/crowd", acts(c, c.sendCrowd))
	mux.Handle("GET /console/sales/{sale}/cancel", shows(c, "question", c.askToCancelSale))
	mux.Handle("POST /console/sales/{sale}/cancel", acts(c, c.cancelSale))

	mux.Handle("GET /console/orders/{number}", shows(c, "order", c.order))
	mux.Handle("POST /console/orders/{number}", acts(c, c.steerOrder))
	mux.Handle("POST /console/orders/{number}/check-in", acts(c, c.checkIn))
	mux.Handle("GET /console/orders/{number}/cancel", shows(c, "question", c.askToCancelOrder))
	mux.Handle("GET /console/orders/{number}/refund", shows(c, "question", c.askToRefund))
	mux.Handle("POST /console/orders/{number}/refund", acts(c, c.refund))
	mux.Handle("GET /console/orders/{number}/exchange", takes(c, access.Reader, c.beginExchange))

	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		c.fail(w, r, trouble{Status: http.StatusNotFound, Text: "the console has no such page"})
	})
	return mux
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
		"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
	c.handler.ServeHTTP(w, r)
}

func salePath(name string) string { return Root + "sales/" + url.PathEscape(name) }

func orderPath(number string) string { return Root + "orders/" + url.PathEscape(number) }
