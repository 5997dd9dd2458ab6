package httpapi

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/segmentio/encoding/json"

	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// A scratch holds what would otherwise be allocated for each request.
type scratch struct {
	buffer   [2048]byte
	purchase sale.Purchase
	order    sale.Order
	counts   Counts
	problem  Problem
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

func borrow() *scratch {
	s, _ := scratches.Get().(*scratch)
	return s
}

func (a *API) purchaseShortcut(w http.ResponseWriter, r *http.Request) bool {
	s := borrow()
	defer scratches.Put(s)
	if r.URL.RawQuery != "" || !s.readPurchase(r) {
		return false
	}
	s.purchase.Key = header(r, "Idempotency-Key")
	outcome, err := a.office.Do(r.Context(), r.PathValue("sale"), &s.purchase)
	if err != nil {
		a.sendProblem(w, s, a.problem(err))
		return true
	}
	if !outcome.Changed {
		w.Header().Set(replayedHeader, "true")
	}
	s.order = outcome.Order
	s.send(w, http.StatusCreated, a.jsonType, &s.order)
	return true
}

// readPurchase reads a small, well-formed body. Any other it leaves to be read again.
func (s *scratch) readPurchase(r *http.Request) bool {
	if r.ContentLength < 0 || r.ContentLength > int64(len(s.buffer)) {
		return false
	}
	if s.purchase = (sale.Purchase{}); r.ContentLength == 0 {
		return true
	}
	n, err := io.ReadFull(r.Body, s.buffer[:r.ContentLength])
	if err == nil && s.buffer[0] == '{' {
		if rest, err := json.Parse(s.buffer[:n], &s.purchase, json.DisallowUnknownFields); err == nil && len(rest) == 0 {
			return true
		}
	}
	// A body that was cut short must not pass for an empty one.
	text := bytes.Clone(s.buffer[:n])
	if err != nil {
		text = []byte("{")
	}
	r.Body = io.NopCloser(bytes.NewReader(text))
	return false
}

func (a *API) availabilityShortcut(w http.ResponseWriter, r *http.Request) bool {
	from, to, ok := parseJourney(r.URL.RawQuery)
	if !ok {
		return false
	}
	classes, err := a.office.Availability(r.Context(), r.PathValue("sale"), from, to)
	s := borrow()
	defer scratches.Put(s)
	if err != nil {
		a.sendProblem(w, s, a.problem(err))
		return true
	}
	s.counts.Classes = classes
	s.send(w, http.StatusOK, a.jsonType, &s.counts)
	return true
}

func parseJourney(query string) (from, to string, ok bool) {
	for query != "" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		name, escaped, _ := strings.Cut(pair, "=")
		switch value, err := url.QueryUnescape(escaped); {
		case err == nil && name == "from" && from == "":
			from = value
		case err == nil && name == "to" && to == "":
			to = value
		default:
			return "", "", false
		}
	}
	return from, to, true
}

func (a *API) writeProblem(w http.ResponseWriter, p Problem) {
	s := borrow()
	defer scratches.Put(s)
	a.sendProblem(w, s, p)
}

func (a *API) sendProblem(w http.ResponseWriter, s *scratch, p Problem) {
	s.problem = p
	maps.Copy(w.Header(), s.problem.GetHeaders())
	s.send(w, p.Status, a.problemType, &s.problem)
}

func (s *scratch) send(w http.ResponseWriter, status int, contentType []string, value any) {
	text, err := json.Append(s.buffer[:0], value, 0)
	if err != nil {
		panic(err) // the types that reach here always encode
	}
	w.Header()["Content-Type"] = contentType
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // a client that has gone cannot be told
}
