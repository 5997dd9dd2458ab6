package console

import (
	"bytes"
	"crypto/rand"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ticketlock/ticketlock/internal/ticketd/access"
)

func parsePages() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"count":     count,
		"count64":   humanize.Comma,
		"plural":    plural,
		"explain":   func(err error) string { return explain(err).Text },
		"salePath":  salePath,
		"orderPath": orderPath,
		"short":     shorten,
		"newKey":    rand.Text,
		"next":      func(i int) int { return i + 1 },
		"instant":   func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"parseTime": func(text string) (time.Time, error) { return time.Parse(time.RFC3339, text) },
		"clock":     func(t time.Time) string { return t.UTC().Format("Jan 2, 15:04:05 UTC") },
		"age":       func(d time.Duration) time.Duration { return d.Round(time.Millisecond) },
	}).ParseFS(files, "templates/*.html"))
}

func count(n int) string { return humanize.Comma(int64(n)) }

func plural(n int, noun string) string { return count(n) + " " + english.PluralWord(n, noun, "") }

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

// A frame is what every page has around it.
type frame struct {
	Heading         string
	Sought          string // in the search box
	SignedIn, Admin bool
	Concerns        int // that need an operator
	Every           int // milliseconds between refreshes, or 0 for none

	Path  string
	query url.Values
}

func (c *Console) frame(r *http.Request) frame {
	role := c.role(r)
	f := frame{SignedIn: role != access.Nobody, Admin: role == access.Admin, Every: 1000, Path: r.URL.EscapedPath(), query: r.URL.Query()}
	if f.SignedIn {
		f.Concerns = len(concernsOf(c.Office.Trouble()))
	}
	return f
}

func (f frame) titled(heading string) frame {
	f.Heading = heading
	return f
}

// still is titled, for a page that is not refreshed.
func (f frame) still(heading string) frame {
	f.Heading, f.Every = heading, 0
	return f
}

// With returns the page's address with pairs of names and values changed in its query.
func (f frame) With(pairs ...string) string { return address(f.Path, f.query, pairs...) }

// address joins a path and a query, in which it first sets pairs of names and
// values. An empty value removes the name.
func address(path string, base url.Values, pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, base)
	for i := 0; i < len(pairs); i += 2 {
		if query.Set(pairs[i], pairs[i+1]); pairs[i+1] == "" {
			query.Del(pairs[i])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// A question is the page that comes before an action that cannot be undone.
type question struct {
	frame
	Text        string
	Items       []string
	Yes         string     // the button's words
	Post        string     // where the form goes
	Fields      url.Values // and what it holds
	NeedsReason bool
	Back        string
}
