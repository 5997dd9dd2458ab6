package console

import (
	"bytes"
	"fmt"
	"html/template"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/ticketlock/ticketlock/internal/ticketd/office"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

func parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"count":     func(n int) string { return humanize.Comma(int64(n)) },
		"count64":   humanize.Comma,
		"explain":   func(err error) string { return explain(err).Text },
		"salePath":  salePath,
		"instant":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"parseTime": func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) },
		"clock":     func(t time.Time) string { return t.UTC().Format("Jan 2, 15:04:05 UTC") },
		"age":       func(d time.Duration) time.Duration { return d.Round(time.Millisecond) },
		"ending":    func(number string) string { return number[len(number)-6:] },
	}).ParseFS(files, "templates/*.html"))
}

func (c *Console) render(w http.ResponseWriter, status int, name string, page any) {
	var text bytes.Buffer
	if err := c.pages.ExecuteTemplate(&text, name, page); err != nil {
		c.Log.Error("a console page failed", "page", name, "error", err)
		http.Error(w, "The page failed. The replica's log has the cause.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // a browser that has gone cannot be told
}

// A trouble is an error as the operator sees it.
type trouble struct {
	Status int
	Text   string
}

func explain(err error) trouble {
	p := office.Classify(err)
	t := trouble{http.StatusServiceUnavailable, p.Detail}
	switch p.Kind {
	case office.NotFound:
		t.Status = http.StatusNotFound
	case office.Invalid, office.Gone, office.Conflict:
		t.Status = http.StatusConflict
	case office.Unavailable:
		if p.Code == office.OutcomeUnknown {
			t.Text = "the store did not say whether it kept the change; it is safe to send the same form again"
		}
	case office.Abandoned:
		t.Text = "still loading"
	case office.Internal: // the operator may see the cause, which a shop may not
		t.Text = err.Error()
	}
	return t
}

func (c *Console) renderError(w http.ResponseWriter, err error) {
	t := explain(err)
	c.render(w, t.Status, "trouble", t)
}

// A gauge is a bar that shows how much of some stock is taken.
type gauge sale.Usage

func (g *gauge) add(u sale.Usage) {
	g.Held, g.Sold, g.Blocked, g.Capacity = g.Held+u.Held, g.Sold+u.Sold, g.Blocked+u.Blocked, g.Capacity+u.Capacity
}

func totalOf(usage []sale.Usage) (total gauge) {
	for _, u := range usage {
		total.add(u)
	}
	return total
}

// Percent rounds down, so that 100 means that nothing is left.
func (g gauge) Percent() int64 { return 100 * (g.Held + g.Sold) / max(g.Capacity-g.Blocked, 1) }

// SoldEnd, HeldEnd and BlockedEnd say where the bar's colours end, out of 100.
func (g gauge) SoldEnd() string    { return g.share(g.Sold) }
func (g gauge) HeldEnd() string    { return g.share(g.Sold + g.Held) }
func (g gauge) BlockedEnd() string { return g.share(g.Sold + g.Held + g.Blocked) }

func (g gauge) share(n int64) string {
	return fmt.Sprintf("%.1f", 100*float64(n)/float64(max(g.Capacity, 1)))
}
