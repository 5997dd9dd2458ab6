// Package console serves the operator's web pages, as docs/console.md describes.
//
// The server renders everything, and every action is a plain form. The one
// script fetches the page again, and patches the parts that are marked as live.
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
	handler  http.Handler
	pages    *template.Template
	auditing chan struct{} // has one slot, since an audit holds a second copy of a sale
	demoPass string        // good for as long as the process runs
}

// New returns a console.
func New(options Options) *Console {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	c := &Console{Options: options, pages: parsePages(), auditing: make(chan struct{}, 1), demoPass: rand.Text()}
	mux := http.NewServeMux()
	mux.Handle("GET /console/static/{file}", http.StripPrefix("/console", http.FileServerFS(files)))
	mux.HandleFunc("POST /console/sign-in", takes(c, c.signIn))
	mux.HandleFunc("POST /console/sign-out", takes(c, c.signOut))
	mux.Handle("GET /console/{$}", c.private(takes(c, c.showSales)))
	mux.Handle("GET /console/sales/{sale}", c.private(takes(c, c.showSale)))
	mux.Handle("POST /console/sales/{sale}", c.private(c.act))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		c.render(w, http.StatusNotFound, "trouble", trouble{Text: "The console has no such page."})
	})
	if options.Demo != nil {
		mux.HandleFunc("GET /console/demo/{pass}/{sale}", takes(c, c.enterDemo))
	}
	// SameSite cookies alone would trust other ports and sibling hosts.
	c.handler = http.NewCrossOriginProtection().Handler(mux)
	return c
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
